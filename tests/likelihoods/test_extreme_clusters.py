import logging
from functools import partial

import numpy as np
import pytest
from astropy.table import Table
from cobaya.log import LoggedError
from cobaya.model import get_model
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import simpson

from cobaya_cmemu import Catalogue, Cosmology, MassConventions, concentration, extremes
from cobaya_cmemu.io.catalogue import read_catalogue

from oracles import brute_force, concentrations
from support import DATASETS, EXOTIC, FIDUCIAL, PAPER, SHARED, calibration, needs_shared
from support.models import (
    CAMB,
    EXACT,
    SPT,
    build,
    free,
    info,
    ln_like,
    survey,
    the_likelihood,
    write_csv,
)

LISTED = Table.read(DATASETS / "spt_sz_2500d.csv", comment="#")
Z, MASS = np.array(LISTED["z"]), 1e14 * np.array(LISTED["mass"])
WIDTH = np.array((LISTED["mass_err_plus"] + LISTED["mass_err_minus"]) / 2 / LISTED["mass"])
SPT_FITS = {
    "catalogue": str(SHARED / "catalogues/SPT2500d.fits"),
    "columns": {"name": "SPT_ID", "mass": "M500", "mass_err": ["M500_uerr", "M500_lerr"]},
}


@pytest.fixture
def table(tmp_path):
    return write_csv(
        tmp_path / "spt.csv", name=np.array(LISTED["name"]), z=Z, mass=MASS, mass_err=WIDTH * MASS
    )


def score(options, **params):
    return ln_like(build("ExtremeClusters", options, **params))


def oracle(world=None, **changes):
    clusters = {
        "mass": MASS,
        "z": Z,
        "width": WIDTH,
        "z_edges": (0.25, 2.0),
        "area_deg2": 2500,
        "mdef": "500c",
    }
    world = world or brute_force.universe(**FIDUCIAL)
    return brute_force.extremes_ln_likelihood(
        world,
        partial(concentrations.extended, world),
        **clusters | changes,
    )


@pytest.mark.parametrize("parameters", [FIDUCIAL, EXOTIC | {"sigma8": 0.74}])
@pytest.mark.parametrize("choices", [{}, PAPER])
def test_against_brute_force_on_the_same_spectrum(table, parameters, choices):
    theory = CAMB | {"camb": {"extra_args": {"dark_energy_model": "ppf"}}}
    model = build(
        "ExtremeClusters",
        survey(table, top=10),
        cosmology=theory,
        mass_function=choices,
        **parameters,
        **free("f_NL", "mass_bias"),
    )
    extreme = () if choices else ((-900, 0.9), (1000, 1.2))
    for f_NL, mass_bias in ((0, 1), (300, 0.8), (-100, 1.1), (-160, 1.0), *extreme):
        ours, (expected, _) = model.loglike({"f_NL": f_NL, "mass_bias": mass_bias})
        world = brute_force.Universe(model.provider.get_CAMBdata())
        theirs = oracle(world, f_NL=f_NL, mass_bias=mass_bias, **choices)
        assert ours == pytest.approx(theirs[0], abs=0.01)
        assert expected == pytest.approx(theirs[1], rel=1e-3)


@pytest.mark.parametrize(
    ("mdef", "z_edges", "width", "scale"),
    [
        ("vir", (0, 3), 0.02, 1.5),
        ("200m", (0.25, 1), 0.45, 2),
        ("200c", (1, 2), 0.2, 0.7),
        ("2500c", (0.1, 1.5), 0.1, 0.02),
    ],
)
def test_other_surveys_against_brute_force(cosmo, tmp_path, mdef, z_edges, width, scale):
    z, mass = z_edges[0] + 0.5 * Z[:4], scale * MASS[:4]
    area = 2500 if scale > 0.1 else 0.5
    options = survey(
        write_csv(tmp_path / "c.csv", z=z, mass=mass, mass_err=width * mass),
        mdef=mdef,
        z_edges=z_edges,
        top=4,
        area_deg2=area,
    )
    model = build("ExtremeClusters", options, cosmology=CAMB, f_NL=50)
    ours = ln_like(model)
    world = brute_force.Universe(model.provider.get_CAMBdata())
    theirs = oracle(
        world,
        mass=mass,
        z=z,
        width=[width] * 4,
        z_edges=z_edges,
        mdef=mdef,
        f_NL=50,
        area_deg2=area,
    )[0]
    assert ours == pytest.approx(theirs, abs=0.01)


def test_intrinsic_scatter_and_a_given_scatter(cosmo, table):
    theirs = oracle(width=np.hypot(WIDTH, 0.2), scatter=0.21)[0]
    options = survey(table, top=10, intrinsic_scatter=0.2)
    assert score(options | {"scatter": 0.21}) == pytest.approx(theirs, abs=0.01)
    with pytest.raises(LoggedError, match="less than intrinsic_scatter, which it includes"):
        score(options | {"scatter": 0.15})


@pytest.mark.parametrize(("area", "error"), [(2e-3, 0.1), (41253, 0.1), (41253, 0.0)])
def test_the_density_of_the_largest_integrates_to_one(cosmo, tmp_path, area, error):
    """Over redshift by quadrature, and over mass through mass_bias, which only shifts ln M."""
    nodes, weights = np.polynomial.legendre.leggauss(5)
    largest = extremes.on_light_cone(cosmo, 0.5, 0.9, area)
    mass = largest.median()
    ln_bias = np.linspace(
        *np.log(mass / np.array([largest.isf(1e-7) * 1.3, largest.ppf(1e-9) / 1.1])), 121
    )
    total = 0
    for z, weight in zip(0.7 + 0.2 * nodes, 0.2 * weights, strict=True):
        table = write_csv(tmp_path / "one.csv", z=[z], mass=mass, mass_err=error * mass)
        model = build(
            "ExtremeClusters",
            survey(table, mdef="vir", area_deg2=area, z_edges=[0.5, 0.9]),
            **free("mass_bias"),
        )
        total += weight * simpson(
            np.exp([ln_like(model, mass_bias=b) for b in np.exp(ln_bias)]), x=ln_bias
        )
    assert total == pytest.approx(1, abs=1e-3)


def test_windows_are_independent(table):
    parts = [score(survey(table, top=2, z_edges=edges)) for edges in ([0.25, 0.5], [0.5, 2.0])]
    both, derived = build(
        "ExtremeClusters", survey(table, top=2, z_edges=[0.25, 0.5, 2.0])
    ).loglike({})
    assert both == pytest.approx(sum(parts), abs=1e-5)
    assert_allclose(derived[1::2], stats.poisson.sf(1, derived[::2]), rtol=1e-6)


@settings(max_examples=10)
@given(
    st.permutations(range(10)),
    st.sampled_from([("Msun/h", 0.65), ("1e14 Msun", 1e-14), ("10^15 Msun/h70", 0.65 / 0.7e15)]),
)
def test_units_and_row_order_do_not_matter(tmp_path_factory, order, unit):
    folder, order = tmp_path_factory.mktemp("units"), list(order)
    plain = write_csv(folder / "a.csv", z=Z, mass=MASS, mass_err=WIDTH * MASS)
    other = write_csv(
        folder / "b.csv",
        mass_err=(WIDTH * MASS * unit[1])[order],
        mass=(MASS * unit[1])[order],
        z=Z[order],
    )
    assert score(survey(other, top=6, mass_unit=unit[0]), H0=65) == pytest.approx(
        score(survey(plain, top=6), H0=65), abs=1e-6
    )


def test_ln_l_is_smooth_in_the_mass_bias():
    model = build("ExtremeClusters", SPT, **free("mass_bias"))
    values = [ln_like(model, mass_bias=b) for b in np.exp(np.linspace(-0.15, 0.15, 151))]
    assert np.abs(np.diff(values, 3)).max() < 1e-4


def test_a_b_a_and_every_parameter_arrives():
    start = FIDUCIAL | {"w": -1, "wa": 0, "mnu": 0.06, "f_NL": 10, "mass_bias": 1}
    model = build("ExtremeClusters", SPT, **free(*start))
    first = ln_like(model, **start)
    for name, value in start.items():
        assert (
            abs(ln_like(model, **start | {name: value * 1.05 + 0.05 * (not value)}) - first) > 1e-5
        )
        assert ln_like(model, **start) == first


@pytest.mark.parametrize(
    ("fitted", "slope_of"), [({}, {}), ({"model": "tinker08"}, {}), (PAPER, PAPER)]
)
def test_the_eddington_correction_is_undone_once_at_the_fiducial_cosmology(
    tmp_path, table, cosmo, fitted, slope_of
):
    world, relation = brute_force.universe(**FIDUCIAL), concentration.relation(cosmo).mean
    slopes = [
        np.diff(
            np.log(
                world.per_ln_mass(
                    np.log(m) + np.array([-0.01, 0.01]), z, "500c", relation, **slope_of
                )
            )
        )[0]
        / 0.02
        for m, z in zip(MASS, Z, strict=True)
    ]
    observed = MASS * np.exp(-(WIDTH**2) * slopes)
    undone = write_csv(tmp_path / "undone.csv", z=Z, mass=observed, mass_err=WIDTH * observed)
    trial = {"sigma8": 0.75, "f_NL": 100, "mass_function": fitted}
    assert score(survey(table, top=10, eddington_corrected=True), **trial) == pytest.approx(
        score(survey(undone, top=10), **trial), abs=2e-3
    )


@needs_shared
def test_undoing_the_correction_recovers_acts_own_uncorrected_masses(cosmo):
    def read(column):
        columns = {"mass": column, "mass_err": [f"{column}_errPlus", f"{column}_errMinus"]}
        return read_catalogue(
            SHARED / "catalogues/E-D56Clusters.fits",
            mdef="500c",
            mass_unit="1e14 Msun",
            columns=columns,
        )

    corrected, uncorrected = read("M500cUPP"), read("M500cUnc")
    theirs = np.log(uncorrected.mass(0.7) / corrected.mass(0.7))
    ours = np.log(MassConventions(True).observed(corrected).mass(0.7) / corrected.mass(0.7))
    assert np.median(ours / theirs) == pytest.approx(1, abs=0.2)


def test_the_library_object_needs_no_file_or_sampler(cosmo):
    clusters = Catalogue.from_arrays(Z, MASS, WIDTH * MASS, "500c")
    likelihood = extremes.ExtremesLikelihood(
        clusters,
        extremes.Survey(2500, [0.25, 2], top=10, sample_variance=False),
        MassConventions(False),
        EXACT,
    )
    theirs = oracle(f_NL=200, mass_bias=0.9)[0]
    assert likelihood.ln_likelihood(cosmo, 200, 0.9) == pytest.approx(theirs, abs=0.01)


def test_a_data_set_is_a_subclass_too():
    blocks = info("ExtremeClusters", SPT)
    blocks["likelihood"] = {"cmemu_likelihoods.SptSz2500d": {"sample_variance": False}}
    assert ln_like(get_model(blocks)) == score(SPT)
    with pytest.raises(LoggedError, match="mdef cannot be changed for spt_sz_2500d"):
        build("ExtremeClusters", SPT | {"mdef": "200m"})


def test_lower_limits_against_the_light_cone_distribution(cosmo):
    ours, derived = build(
        "ExtremeClusters", {"dataset": "famous_high_z", "area_deg2": 500}, f_NL=50
    ).loglike({})
    clusters = [
        (0.5, 1.0, 21.6, 3.2, "200m"),
        (1.0, 1.25, 12.7, 2.1, "200m"),
        (1.25, 3.0, 7.3, 1.3, "200c"),
    ]
    theirs = [
        extremes.on_light_cone(cosmo, low, high, 500, 50, mdef=mdef, scatter=error / mass).logsf(
            mass * 1e14
        )
        for low, high, mass, error, mdef in clusters
    ]
    assert ours == pytest.approx(sum(theirs), abs=3e-3)
    assert_allclose(np.log(derived[1::2]), theirs, atol=2e-3)


def test_lower_limits_rank_mixed_definitions_on_one_scale(tmp_path):
    table = write_csv(
        tmp_path / "c.csv",
        name=["a", "b"],
        z=0.5,
        mass=[1e15, 0.9e15],
        mass_err=1e14,
        mdef=["200m", "500c"],
    )
    assert the_likelihood(
        build("ExtremeClusters", survey(table, statistic="lower_limit"))
    ).likelihood.windows[0].clusters.rows.names == ["b"]
    with pytest.raises(LoggedError, match="mixes mass definitions"):
        build("ExtremeClusters", survey(table))


def test_a_lower_limit_below_1e_300_is_finite(tmp_path):
    table = write_csv(tmp_path / "c.csv", z=[2.9], mass=7e16, mass_err=1e13)
    assert (
        -5000
        < score(survey(table, mdef="vir", z_edges=[2.8, 3], statistic="lower_limit"), sigma8=0.55)
        < np.log(1e-300)
    )


def test_masses_scale_with_the_trial_cosmology(tmp_path):
    trial = {"w": -0.6, "H0": 62}
    fiducial, other = Cosmology.emulated(**FIDUCIAL), Cosmology.emulated(**FIDUCIAL | trial)
    factor = (
        other.angular_diameter_distance(0.5) / fiducial.angular_diameter_distance(0.5)
    ) ** 1.1 * (other.hubble(0.5) / fiducial.hubble(0.5)) ** -0.4
    options = survey(
        write_csv(tmp_path / "c.csv", z=[0.5], mass=5e14, mass_err=5e13),
        z_edges=[0.499, 0.501],
        mass_unit="Msun/h70",
    )
    declared = score(options | {"distance_exponent": 1.1, "hubble_exponent": -0.4}, **trial)
    assert declared == pytest.approx(
        score(options | {"mass_unit": "Msun"}, mass_bias=1 / factor, **trial), abs=1e-4
    )


@pytest.mark.parametrize("ranks", [calibration.f_NL_ranks, calibration.w_ranks])
def test_intervals_cover_on_mock_surveys(tmp_path, ranks):
    found = ranks(tmp_path, 80, seed=0)
    assert stats.kstest(found, "uniform").pvalue > 0.01
    for covered, level in zip(calibration.coverage(found), (0.68, 0.95), strict=True):
        assert stats.binomtest(covered, 80, level).pvalue > 0.01


def test_300_clusters_each_at_its_own_redshift(tmp_path):
    rng = np.random.default_rng(0)
    table = write_csv(
        tmp_path / "c.csv",
        z=rng.uniform(0.3, 1.5, 300),
        mass=rng.uniform(4e14, 9e14, 300),
        mass_err=5e13,
    )
    options = survey(table, top=300, check_completeness=False)
    assert np.isfinite(ln_like(build("ExtremeClusters", options, cosmology=CAMB)))


@needs_shared
def test_the_spt_file_as_it_is_gives_the_shipped_data_set():
    options = (
        survey("", top=10, mass_unit="1e14 Msun/h70", eddington_corrected=True, area_deg2=2459.39)
        | SPT_FITS
    )
    assert score(options) == pytest.approx(score(SPT), abs=0.03)


def test_two_surveys_in_one_run_must_share_no_cluster_and_no_label():
    def beside_spt(options):
        both = info("ExtremeClusters", SPT)
        both["likelihood"]["other"] = {"class": "cmemu_likelihoods.ExtremeClusters", **options}
        return get_model(both)

    distant = {"dataset": "famous_high_z", "z_edges": [1.25, 3.0]}
    assert ln_like(beside_spt(distant)) == pytest.approx(score(SPT) + score(distant))
    # SPT calls El Gordo SPT-CLJ0102-4915.
    with pytest.raises(LoggedError, match=r"ACT-CL J0102-4915 is also scored by .* count twice"):
        beside_spt({"dataset": "famous_high_z"})
    with pytest.raises(LoggedError, match="another `label`"):
        beside_spt(SPT | {"z_edges": [1.2, 2.0], "top": 1})


@pytest.mark.parametrize(
    ("f_NL", "finite", "told"), [(-900, False, True), (-110, True, True), (-20, True, False)]
)
def test_the_floor_of_lmsv_is_never_silent(caplog, f_NL, finite, told):
    model = build("ExtremeClusters", SPT, mass_function=PAPER, f_NL=f_NL)
    with caplog.at_level(logging.WARNING):
        assert np.isfinite(ln_like(model)) == finite
    assert ("The floor of lmsv" in caplog.text) == told


@pytest.mark.parametrize("listed", [True, False])
def test_tinker_in_500c_owes_nothing_to_the_concentration_model(listed):
    blocks = info(
        "ExtremeClusters",
        SPT,
        mass_function={"model": "tinker08"},
        concentration={"model": "coyote"},
        w=-1.8,
    )
    if not listed:
        del blocks["theory"]["cobaya_cmemu.Concentration"]
    assert np.isfinite(ln_like(get_model(blocks)))


def test_a_conversion_without_a_concentration_model_is_refused():
    blocks = info("ExtremeClusters", SPT)
    del blocks["theory"]["cobaya_cmemu.Concentration"]
    with pytest.raises(LoggedError, match=r"convert masses, cobaya_cmemu\.Concentration"):
        get_model(blocks)


@pytest.mark.parametrize("outside", ["error", "reject"])
@pytest.mark.parametrize(
    ("dataset", "block", "model", "message"),
    [
        ("famous_high_z", "mass_function", "bocquet16", r"z = 3 .* bocquet16"),
        ("spt_sz_2500d", "concentration", "coyote", r"z = 2 .* coyote"),
        ("spt_sz_2500d", "concentration", "duffy08", r"500c.* duffy08"),
    ],
)
def test_what_is_wrong_at_every_point_is_refused_at_start_up(
    dataset, block, model, message, outside
):
    with pytest.raises(LoggedError, match=message) as refusal:
        build(
            "ExtremeClusters",
            {"dataset": dataset, "outside": outside},
            **{block: {"model": model, "outside": outside}},
        )
    assert "reject" not in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"catalogue": "nowhere.csv"}, r"no catalogue at /.*nowhere\.csv.*working directory"),
        ({"mdef": "M500"}, "Unknown mass definition"),
        ({"mdef": None}, "mdef has no default"),
        ({"mass_unit": "kg"}, "Unknown mass_unit 'kg'"),
        ({"mass_unit": "1e14 Msun"}, "Check mass_unit"),
        ({"eddington_corrected": None}, "eddington_corrected must be set"),
        ({"eddington_corrected": "no"}, "true or false"),
        ({"top": 11}, "10 clusters .* fewer than top = 11"),
        ({"fiducial_H0": [70]}, "fiducial_H0 must be"),
        ({"top": 0}, "top must be"),
        ({"z_edges": [0.25, 1.5, 2]}, "0 clusters in the window from z = 1.5 to 2"),
        ({"z_edges": [2, 1]}, "ascending"),
        ({"z_edges": 2}, "two or more"),
        ({"area_deg2": 5e4}, "no larger than the sky"),
        ({"statistic": "upper"}, "lower_limit"),
        ({"scatter": -0.1}, "scatter must be"),
        ({"dataset": "spt_sz_2500d"}, "not both"),
        ({"outside": "ignore"}, "error, reject"),
    ],
)
def test_bad_options_stop_the_run_at_start_up(table, changes, message):
    with pytest.raises(LoggedError, match=message):
        build("ExtremeClusters", survey(table) | changes)


def test_other_refusals(table, tmp_path):
    poor = write_csv(
        tmp_path / "poor.csv", z=[0.3, 1.1], mass=[15e14, 3e14], mass_err=[1.6e14, 2e14]
    )
    with pytest.raises(LoggedError, match=r"row 2.*more than doubles"):
        build("ExtremeClusters", survey(poor, eddington_corrected=True))
    without = info("ExtremeClusters", SPT)
    del without["theory"]["cobaya_cmemu.MassFunction"]
    with pytest.raises(LoggedError, match=r"needs cobaya_cmemu\.MassFunction"):
        get_model(without)
    with pytest.raises(LoggedError, match="Did you mean spt_sz_2500d"):
        build("ExtremeClusters", {"dataset": "spt_sz_2500"})
    with pytest.raises(LoggedError, match=r"covers z = 0\.25 to 2"):
        build("ExtremeClusters", SPT | {"z_edges": [0, 2]})
    with pytest.raises(LoggedError, match="mvj diverges"):
        build("ExtremeClusters", SPT, mass_function={"non_gaussianity": "mvj"})
    with pytest.raises(LoggedError, match="too small to hold 10"):
        score(survey(table, top=10, area_deg2=1e-6))
    with pytest.raises(LoggedError, match="outside the range of the models"):
        ln_like(
            build("ExtremeClusters", SPT, concentration={"model": "duffy08"}, **free("mass_bias")),
            mass_bias=1,
        )
    with pytest.raises(LoggedError, match="mass_bias = 0 is outside"):
        score(SPT, mass_bias=0)


def test_the_slope_evolution_and_scatter_of_the_bias(table):
    """A change of variable turns these masses into ones that the brute force can score."""
    assert score(survey(table, top=10), mass_scatter=0.2) == pytest.approx(
        oracle(width=np.hypot(WIDTH, 0.2))[0], abs=0.01
    )
    unbiased = 5e14 * (MASS / 0.8 / 5e14) ** (1 / 1.2)
    theirs = oracle(mass=unbiased, width=WIDTH / 1.2)[0] - 10 * np.log(1.2)
    ours = score(survey(table, top=10), mass_bias=0.8, mass_bias_slope=0.2)
    assert ours == pytest.approx(theirs, abs=0.02)
    thin = survey(table, z_edges=[Z[0] - 1e-3, Z[0] + 1e-3])
    assert score(thin, mass_bias_evolution=-0.7) == pytest.approx(
        score(thin, mass_bias=((1 + Z[0]) / 1.5) ** -0.7), abs=1e-4
    )


def test_each_window_has_its_own_top_or_threshold_and_may_be_empty(cosmo, table):
    options = survey(table, z_edges=[0.25, 0.5, 1.5, 2.0], scatter=0.1)
    cuts = {"top": [3, 1, None], "threshold": [None, None, 4e14]}
    ours = score(options | cuts, f_NL=400)
    filled = [options | {"z_edges": z, "top": k} for z, k in (([0.25, 0.5], 3), ([0.5, 1.5], 1))]
    distant = extremes.on_light_cone(cosmo, 1.5, 2, 2500, 400, mdef="500c", scatter=0.1)
    assert distant.logcdf(4e14) < -0.5
    assert ours == pytest.approx(
        sum(score(each, f_NL=400) for each in filled) + distant.logcdf(4e14), abs=5e-3
    )


def test_a_threshold_at_the_smallest_scored_mass_is_top(table):
    threshold = np.sort(MASS)[-6] * (1 - 1e-9)
    by_mass = score(survey(table, threshold=threshold))
    assert by_mass == pytest.approx(score(survey(table, top=6)), abs=1e-6)
    with pytest.raises(LoggedError, match="below the catalogue's own"):
        score(survey(table, threshold=2e14))
    with pytest.raises(LoggedError, match="3 entries, but z_edges makes 1"):
        score(survey(table, top=[1, 2, 3]))


def test_a_selection_may_not_cut_into_the_windows(table):
    with pytest.raises(LoggedError, match="z_edges"):
        score(survey(table, select="z < 0.5"))
    assert score(survey(table, select="z < 0.5", z_edges=[0.25, 0.5])) == score(
        survey(table, z_edges=[0.25, 0.5])
    )


def test_masses_need_no_errors_if_they_have_an_intrinsic_scatter(tmp_path):
    bare = write_csv(tmp_path / "bare.csv", z=Z, mass=MASS)
    theirs = oracle(width=np.full(10, 0.2))[0]
    assert score(survey(bare, top=10, intrinsic_scatter=0.2)) == pytest.approx(theirs, abs=0.01)


def test_a_survey_that_found_nothing(cosmo, tmp_path):
    (tmp_path / "none.csv").write_text("name,z,mass,mass_err\n")
    ours = score(survey(tmp_path / "none.csv", threshold=1.5e15, scatter=0.1))
    largest = extremes.on_light_cone(cosmo, 0.25, 2, 2500, mdef="500c", scatter=0.1)
    assert ours == pytest.approx(largest.logcdf(1.5e15), rel=3e-3)
