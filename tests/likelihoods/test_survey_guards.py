"""What the two survey likelihoods refuse, because a fit would take it for cosmology."""

import re

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from scipy import stats

from oracles import mocks
from support import SHARED, calibration, needs_shared
from support.models import SPT, SPT_SZ, build, free, info, ln_like, survey, write_csv

RELATION = {
    "signal_amplitude": 4.1,
    "signal_slope": 1.68,
    "signal_evolution": 0.65,
    "signal_scatter": 0.18,
}


def masses(options):
    return ln_like(build("ExtremeClusters", options))


def detections(catalogue, **changes):
    return {
        "catalogue": catalogue,
        "area_deg2": 2500,
        "z_edges": [0.25, 2],
        "threshold": 5,
    } | changes


def signals(options):
    return ln_like(build("ExtremeDetections", options, **RELATION))


@needs_shared
@pytest.mark.parametrize("top", [343, 200])
def test_a_list_that_thins_out_at_or_just_past_its_end_is_refused(top):
    columns = {"name": "SPT_ID", "mass": "M500", "mass_err": ["M500_uerr", "M500_lerr"]}
    options = survey(SHARED / "catalogues/SPT2500d.fits", columns=columns, select="xi > 5")
    options |= {"mass_unit": "1e14 Msun/h70", "eddington_corrected": True, "area_deg2": 2459.39}
    assert np.isfinite(masses(options | {"top": 60}))
    with pytest.raises(LoggedError, match=r"safe top is (\d+).*ExtremeDetections") as refusal:
        masses(options | {"top": top})
    safe = int(re.search(r"safe top is (\d+)", str(refusal.value))[1])
    assert np.isfinite(masses(options | {"top": safe}))


def test_the_safe_top_of_a_thinning_list_is_nearly_complete():
    assert calibration.completeness_at_safe_top(12, 0).mean() > 0.98


def test_complete_lists_are_hardly_ever_refused():
    assert calibration.complete_lists_refused(90, 0) <= 1


def test_a_list_cut_on_corrected_masses_is_complete_only_well_above_the_cut(tmp_path):
    sky = calibration._sky(1e14)
    z, observed = sky.draw(np.random.default_rng(0), 0.2)
    corrected = sky.eddington_corrected(z, observed, 0.2)
    kept = corrected > 5e14
    table = write_csv(
        tmp_path / "c.csv", z=z[kept], mass=corrected[kept], mass_err=0.2 * corrected[kept]
    )
    options = survey(table, eddington_corrected=True)
    # The whole list also shows its thinning, which is checked first.
    with pytest.raises(LoggedError, match="The largest safe top") as refusal:
        masses(options | {"top": int(kept.sum())})
    safe = int(re.search(r"safe top is (\d+)", str(refusal.value))[1])
    assert np.isfinite(masses(options | {"top": safe}))
    with pytest.raises(LoggedError, match="complete only above") as refusal:
        masses(options | {"threshold": 1.01 * observed[kept].min()})
    advised = 1.001 * float(re.search(r"only above (\S+)", str(refusal.value))[1])
    assert np.isfinite(masses(options | {"threshold": advised}))
    assert kept[observed > advised].mean() > 0.96 > kept[observed > observed[kept].min()].mean()


def test_a_window_may_be_empty_but_not_because_the_catalogue_stops_short(tmp_path):
    table = write_csv(tmp_path / "c.csv", z=[0.3, 0.4], mass=[1.5e15, 1.3e15], mass_err=1.5e14)
    options = survey(table, z_edges=[0.25, 0.8, 2], top=[2, None])
    assert np.isfinite(masses(options | {"threshold": [None, 9e14]}))
    with pytest.raises(LoggedError, match="has 0 clusters where about"):
        masses(options | {"threshold": [None, 3e14]})


def test_rounded_signals_do_not_hide_a_threshold_that_is_too_low(tmp_path):
    rng = np.random.default_rng(0)
    signal = (4.95 * (1 + rng.pareto(2.5, 3000))).round(1)
    table = write_csv(tmp_path / "found.csv", signal=signal, z=rng.uniform(0.3, 1, 3000))
    assert np.isfinite(signals(detections(table, threshold=4.95)))
    with pytest.raises(LoggedError, match="below the catalogue's own"):
        signals(detections(table, threshold=4.5))


def test_each_field_of_the_catalogue_is_in_the_table_and_none_is_selected_away(tmp_path):
    table = write_csv(tmp_path / "found.csv", signal=[9, 6], z=0.5, field=["north", "south"])
    one = write_csv(tmp_path / "one.csv", field=["north"], area_deg2=10)
    both = write_csv(tmp_path / "both.csv", field=["north", "south"], area_deg2=10)
    options = detections(table, area_deg2=None)
    with pytest.raises(LoggedError, match="'south' is outside every field"):
        signals(options | {"fields": one})
    with pytest.raises(LoggedError, match="leaves no detection in the field south"):
        signals(options | {"fields": both, "select": "field == north"})
    with_empty = write_csv(tmp_path / "empty.csv", field=["north", "east"], area_deg2=10)
    assert np.isfinite(signals(options | {"fields": with_empty, "select": "field != south"}))
    alone = write_csv(tmp_path / "alone.csv", signal=[9], z=0.5)
    assert signals(options | {"fields": one, "select": "field == north"}) == pytest.approx(
        signals(detections(alone, area_deg2=10))
    )


def test_false_detections_count_towards_the_tail_probability(tmp_path):
    """Ten false detections are expected, and hardly a real one."""
    fields = write_csv(tmp_path / "f.csv", field=["a"], area_deg2=0.01, alpha=2.5e6, beta=4)
    table = write_csv(tmp_path / "c.csv", signal=np.linspace(5.01, 5.5, 10), z=0, z_limit=1.9)
    model = build("ExtremeDetections", detections(table, area_deg2=None, fields=fields), **RELATION)
    assert model.loglike({})[1][1] == pytest.approx(stats.poisson.sf(9, 10), abs=0.01)


def two_surveys(folder, first, second, **options):
    tables = [write_csv(folder / f"{n}.csv", **x) for n, x in (("a", first), ("b", second))]
    blocks = info("ExtremeDetections", detections(tables[0]), **RELATION)
    blocks["likelihood"]["b"] = {"class": "cmemu_likelihoods.ExtremeDetections"}
    blocks["likelihood"]["b"] |= detections(tables[1]) | options
    return get_model(blocks)


@pytest.mark.parametrize("pattern", ["{}", "cl{}", "cluster_{:04}", "cl{}000", None])
def test_serial_numbers_and_tied_values_identify_nothing_but_positions_do(tmp_path, pattern):
    rng, lists = np.random.default_rng(0), []
    for hemisphere in (1, -1):
        signal, z = 5 * (1 + rng.pareto(2.5, 300)), rng.uniform(0.3, 1, 300)
        names = {"name": [pattern.format(i + 1) for i in range(300)]} if pattern else {}
        place = {"RAdeg": rng.uniform(0, 90, 300), "DEdeg": hemisphere * rng.uniform(5, 40, 300)}
        lists.append({"signal": signal.round(1), "z": z.round(1)} | names | place)
    assert np.isfinite(ln_like(two_surveys(tmp_path, *lists)))
    for column in ("RAdeg", "DEdeg", "z"):
        lists[1][column][7] = lists[0][column][40] + 0.01
    lists[1]["RAdeg"][0] = np.nan
    with pytest.raises(LoggedError, match="would count twice"):
        two_surveys(tmp_path, *lists)
    vouched = two_surveys(tmp_path, *lists, independent_of="cmemu_likelihoods.ExtremeDetections")
    assert np.isfinite(ln_like(vouched))


@pytest.mark.parametrize(
    "other",
    [
        {"name": "SPT-CL J0102-4915"},
        {"name": "ACT-CL J0102.9-4915"},
        {"name": "PSZ2 G297.97-67.74"},
        {"name": "x", "ra": "01:02:55", "dec": "-49:15:30"},
        {"name": "x", "ra [rad]": 0.27452, "dec [rad]": -0.85968},
    ],
)
def test_one_cluster_is_found_by_the_position_in_its_name_or_columns(tmp_path, other):
    first = {"name": ["SPT-CLJ0102-4915", "a"], "signal": [39.9, 8.2], "z": [0.87, 0.41]}
    with pytest.raises(LoggedError, match=r"J0102-4915 is also scored|is also scored by cmemu"):
        two_surveys(tmp_path, first, other | {"signal": [9], "z": 0.86})
    assert np.isfinite(ln_like(two_surveys(tmp_path, first, other | {"signal": [9], "z": 0.5})))


@pytest.mark.parametrize("name", ["El Gordo", "Abell 1689"])
def test_one_cluster_is_found_by_its_full_name(tmp_path, name):
    first = {"name": [name, "cl1"], "signal": [39.9, 8.2], "z": [0.87, 0.41]}
    second = {"name": ["cl1", name.upper()], "signal": [9, 7], "z": [0.41, 0.9]}
    with pytest.raises(LoggedError, match=f"(?i){name} is also scored"):
        two_surveys(tmp_path, first, second)


def test_one_table_may_not_be_scored_twice_even_without_names(tmp_path):
    table = {"signal": [39.9, 8.2], "z": [0.87, 0.41]}
    with pytest.raises(LoggedError, match="row 1 is also scored"):
        two_surveys(tmp_path, table, table, catalogue=str(tmp_path / "a.csv"), label="b")


@needs_shared
@pytest.mark.parametrize("split", [0.6, 0.95])
def test_two_windows_of_spt_add_up_to_the_whole(split):
    exact = SPT_SZ | {"sample_variance": False}
    blocks = info(
        "ExtremeDetections", exact | {"z_edges": [0.25, split]}, **RELATION, **free("f_NL")
    )
    blocks["likelihood"]["far"] = {"class": "cmemu_likelihoods.ExtremeDetections", **exact}
    blocks["likelihood"]["far"] |= {"z_edges": [split, 2], "label": "far"}
    halves, whole = get_model(blocks), build("ExtremeDetections", exact, **RELATION, **free("f_NL"))
    for f_NL in (-300, 400):
        assert ln_like(halves, f_NL=f_NL) == pytest.approx(ln_like(whole, f_NL=f_NL), abs=0.02)


@pytest.mark.parametrize("label", ["redshift_err", "e_z", "sigma_photoz", "dz"])
def test_errors_of_redshifts_under_any_name_are_asked_about(tmp_path, label):
    columns = {"signal": [9, 6, 7], "z": [0.4, 0.8, 0.5], "RA": [10, 20, 30], "M500": [5, 3, 4]}
    errors = [0, 0.08, 0.06]
    with pytest.raises(LoggedError, match="could be the error of the redshift"):
        signals(
            detections(write_csv(tmp_path / "n.csv", **columns, **{label: ["spec", 0.08, "nan"]}))
        )
    plain = signals(detections(write_csv(tmp_path / "plain.csv", **columns)))
    known = signals(detections(write_csv(tmp_path / "known.csv", **columns, z_err=errors)))
    table = write_csv(tmp_path / "found.csv", **columns, **{label: errors})
    with pytest.raises(LoggedError, match=f"{label} could be the error of the redshift"):
        signals(detections(table))
    assert signals(detections(table, columns={"z_err": label})) == known != plain
    assert signals(detections(table, columns={"z_err": None})) == plain


@pytest.mark.parametrize(("label", "values"), [("noise", [18, 25]), ("gamma", [1.3, 0.9])])
def test_the_depth_of_a_field_under_any_name_is_asked_about(tmp_path, label, values):
    table = write_csv(tmp_path / "found.csv", signal=[9, 6], z=0.5, field=["north", "south"])
    columns = {"field": ["north", "south"], "area_deg2": 10, "ra": [10, 50], "notes": "wide"}
    options = detections(table, area_deg2=None)
    plain = signals(options | {"fields": write_csv(tmp_path / "plain.csv", **columns)})
    options["fields"] = write_csv(tmp_path / "fields.csv", **columns, **{label: values})
    with pytest.raises(LoggedError, match=f"{label} could be the depth"):
        signals(options)
    assert signals(options | {"field_columns": {"depth": None}}) == plain


def test_errors_of_masses_under_another_name_are_asked_about(tmp_path):
    table = write_csv(tmp_path / "c.csv", z=[0.3, 0.4], mass=[1.5e15, 1.3e15], e_M=1.5e14)
    with pytest.raises(LoggedError, match="e_M could be the error of the mass"):
        masses(survey(table, intrinsic_scatter=0.1))


def three_fields(folder, rng, depths, kept=1.0):
    """A survey of 2,500 deg2 in each field, of which the last lists only a share."""
    parts = []
    for number, depth in enumerate(depths):
        z, mass = calibration._sky(7e13).draw(rng, 0, share=kept if number == 2 else 1)
        signal = mocks.detect(rng, z, mass, RELATION.values(), depth)
        parts.append(np.array([signal, z, number + 0 * z])[:, signal > 5])
    signal, z, field = np.concatenate(parts, axis=1)
    table = write_csv(folder / "found.csv", signal=signal, z=z, field=field.astype(int))
    fields = write_csv(folder / "fields.csv", field=[0, 1, 2], area_deg2=2500, depth=depths)
    return detections(table, area_deg2=None, fields=fields)


@pytest.mark.parametrize("depths", [(1, 1, 1), (2.5, 1.5, 0.7), (0.6, 1, 2)])
def test_a_field_with_far_too_few_detections_is_refused(tmp_path, depths):
    rng = np.random.default_rng(0)
    assert np.isfinite(signals(three_fields(tmp_path, rng, depths)))
    for kept in (0, 0.15):
        with pytest.raises(LoggedError, match=r"The field 2 holds \d+ of the scored detections"):
            signals(three_fields(tmp_path, rng, depths, kept))


@needs_shared
@pytest.mark.parametrize(
    ("select", "message"),
    [
        ("DEC < -50", "cuts this data set on DEC"),
        ("M500 > 4", "cuts this data set on M500"),
        ("redshift > 0.2", "drops the candidates"),
    ],
)
def test_a_data_set_is_not_cut_on_what_the_model_cannot_know(select, message):
    with pytest.raises(LoggedError, match=message):
        signals(SPT_SZ | {"select": select})
    assert signals(SPT_SZ | {"select": "xi > 4.9"}) == signals(SPT_SZ)


def test_a_selection_may_drop_another_survey_but_not_just_the_candidates(tmp_path):
    columns = {"signal": [9, 6, 7, 8, 6.5], "z": [0.4, 0.8, 0.5, 0.6, 0], "z_limit": 1}
    table = write_csv(tmp_path / "c.csv", **columns, sure=[1, 1, 1, 1, 0], survey=list("aabbb"))
    assert np.isfinite(signals(detections(table, select="survey == a")))
    with pytest.raises(LoggedError, match="drops the candidates"):
        signals(detections(table, select="sure"))


def test_a_shipped_list_of_masses_is_cut_only_by_name():
    assert np.isfinite(masses(SPT | {"select": "name != SPT-CL J0658-5556", "top": 9}))
    with pytest.raises(LoggedError, match="cuts this data set on mass_err_plus"):
        masses(SPT | {"select": "mass_err_plus < 1.4", "top": 5})


def test_a_complete_list_is_accepted_however_low_its_masses_are_biased(tmp_path):
    z, mass = calibration._sky(1e14).draw(np.random.default_rng(0), 0.12)
    z, mass = (each[0.55 * mass > 3e14] for each in (z, 0.55 * mass))
    table = write_csv(tmp_path / "c.csv", z=z, mass=mass, mass_err=0.12 * mass)
    assert np.isfinite(masses(survey(table, threshold=3e14)))


def test_a_selection_may_cut_off_the_smallest_clusters_but_not_the_largest(tmp_path):
    table = write_csv(
        tmp_path / "c.csv", z=0.5, M=[2e15, 9e14, 3e14], mass_err=1e14, signal=[30, 9, 6]
    )
    options = survey(table, columns={"mass": "M"})
    assert masses(options | {"select": "M > 5e14"}) == masses(options)
    with pytest.raises(LoggedError, match=r"every mass above 1e\+15"):
        masses(options | {"select": "M > 5e14 and M < 1e15"})
    with pytest.raises(LoggedError, match="every signal above 20"):
        signals(detections(table, select="not signal > 20"))
