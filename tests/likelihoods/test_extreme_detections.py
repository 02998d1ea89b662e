from functools import partial

import numpy as np
import pytest
from astropy.table import Table
from cobaya.log import LoggedError
from numpy.testing import assert_allclose
from scipy import stats

from cobaya_cmemu import Detections, extremes

from oracles import brute_force, concentrations
from support import DATASETS, FIDUCIAL, SHARED, calibration, needs_shared
from support.models import CAMB, EXACT, SPT_SZ, build, free, ln_like, the_likelihood, write_csv

NAMES = ("signal_amplitude", "signal_slope", "signal_evolution", "signal_scatter")
RELATION = dict(zip(NAMES, (4.1, 1.68, 0.65, 0.18), strict=True))
FIELDS = [(30, 1.3, 17, 4.6), (20, 0.8, 25, 4.0)]
ROWS = [
    (31.0, 0.35, 0, 0, 0),
    (12.0, 0.9, 0.04, 0, 1),
    (7.5, 0.27, 0.02, 0, 0),
    (6.1, 1.4, 0.15, 0, 0),
    (5.6, 0, 0, 1.3, 1),
    (5.2, 0.5, 0.008, 0, 1),
    (5.05, 0, 0, 1.3, 0),
]


@pytest.fixture
def options(tmp_path):
    signal, z, z_err, z_limit, field = map(np.array, zip(*ROWS, strict=True))
    names = np.array(["deep", "shallow"])
    columns = {"signal": signal, "z": z, "z_err": z_err, "z_limit": z_limit, "field": names[field]}
    fields = dict(zip(("area_deg2", "depth", "alpha", "beta"), np.array(FIELDS).T, strict=True))
    return {
        "catalogue": write_csv(tmp_path / "found.csv", name=np.array(list("abcdefg")), **columns),
        "fields": write_csv(tmp_path / "fields.csv", field=names, **fields),
        "z_edges": [0.25, 2.0],
        "threshold": 5,
        "z_scatter": 0.04,
    }


def score(options, **params):
    return build("ExtremeDetections", options, **RELATION | params).loglike({})


def brute(world, relation, rows, fields, threshold, f_NL=0, **redshifts):
    c200c = partial(concentrations.extended, world)
    per_ln_mass = partial(world.per_ln_mass, mdef="500c", c200c=c200c, f_NL=f_NL)
    return brute_force.detections_ln_likelihood(
        world, per_ln_mass, relation, rows, fields, threshold, (0.25, 2.0), **redshifts
    )


@pytest.mark.parametrize(
    ("relation", "f_NL"),
    [((4.1, 1.68, 0.65, 0.18), 0), ((6, 1.3, -0.5, 0.45), 600), ((3, 2.2, 1.5, 0.02), -400)],
)
def test_against_brute_force_on_the_same_spectrum(options, relation, f_NL):
    params = dict(zip(NAMES, relation, strict=True))
    model = build("ExtremeDetections", options, cosmology=CAMB, f_NL=f_NL, **params)
    ours, (expected, _) = model.loglike({})
    world = brute_force.Universe(model.provider.get_CAMBdata())
    theirs = brute(world, relation, ROWS, FIELDS, 5, f_NL, z_scatter=0.04, z_limit=1.3)
    assert ours == pytest.approx(theirs[0], abs=0.02)
    assert expected == pytest.approx(theirs[1], rel=2e-3)


@needs_shared
def test_the_spt_survey_against_brute_force_on_the_same_spectrum():
    options = SPT_SZ | {"z_scatter": 0.02}
    model = build("ExtremeDetections", options, cosmology=CAMB, f_NL=100, **RELATION)
    ours, (expected, _) = model.loglike({})
    fields = Table.read(DATASETS / "spt_sz_fields.csv", comment="#")
    listed = Table.read(SHARED / "catalogues/SPT2500d.fits")
    z, strong = listed["redshift"], listed[listed["xi"] >= 5]
    # A confirmed cluster shows only that its own limit lay beyond it.
    limits = strong["redshift_lim"][strong["redshift"] == 0]
    beyond = strong["redshift"][strong["redshift"] > 0]
    beyond[(beyond > 1.5) & (beyond < 1.6)] = 1.499
    confirmed = stats.ecdf(stats.CensoredData(limits, right=beyond)).sf.evaluate
    listed = listed[(listed["xi"] >= 5) & ((z == 0) | ((z >= 0.25) & (z <= 2)))]
    rows = [
        (*row["xi", "redshift", "redshift_err", "redshift_lim"], list(fields["field"]).index(name))
        for row, name in zip(listed, np.char.strip(listed["field"].astype(str)), strict=True)
    ]
    assert len(rows) == len(the_likelihood(model).likelihood.windows[0].clusters) == 376
    world = brute_force.Universe(model.provider.get_CAMBdata())
    fields = [tuple(row)[1:] for row in fields]
    theirs = brute(
        world, RELATION.values(), rows, fields, 5, 100, z_scatter=0.02, confirmed=confirmed
    )
    assert ours == pytest.approx(theirs[0], abs=0.02)
    assert expected == pytest.approx(theirs[1], rel=1e-3)


@needs_shared
def test_against_the_spt_code():
    """It stops counting at a signal of 47, so our ln L also holds the chance of none above that."""
    reference = Table.read(SHARED / "spt_reference.csv")
    names = [*reference.colnames[:7], *NAMES]
    options = {"mass_function": {"model": "tinker08"}, **free(*names)}
    whole, top = (build("ExtremeDetections", SPT_SZ | {"threshold": x}, **options) for x in (5, 47))
    points = [dict(zip(names, row, strict=False)) for row in reference]
    assert_allclose([whole.loglike(p)[1][0] for p in points], reference["expected"], rtol=0.01)
    ours = [ln_like(whole, **p) - ln_like(top, **p) for p in points]
    assert np.ptp(ours - reference["ln_L"]) < 0.3


def test_top_is_a_threshold_at_the_last_detection(options):
    by_rank = score(options | {"threshold": None, "top": 4})
    assert by_rank[0] == pytest.approx(score(options | {"threshold": 6.1})[0], abs=1e-9)


def test_an_empty_survey_scores_the_chance_of_finding_nothing(options):
    ours, (expected, _) = score(options | {"threshold": 40})
    theirs = brute(
        brute_force.universe(**FIDUCIAL), RELATION.values(), [], FIELDS, 40, z_scatter=0.04
    )[1]
    assert (ours, expected) == pytest.approx((-theirs, theirs), rel=5e-3)


def test_the_library_object_needs_no_file_or_sampler(cosmo):
    found = Detections.from_arrays([9, 6, 5.5], [0.4, 0.8, 0.6], 30)
    ours = extremes.DetectionsLikelihood(found, (0.25, 2), 5, None, EXACT, False).ln_likelihood(
        cosmo, **RELATION
    )
    rows = [(9, 0.4, 0, 0, 0), (6, 0.8, 0, 0, 0), (5.5, 0.6, 0, 0, 0)]
    theirs = brute(brute_force.universe(**FIDUCIAL), RELATION.values(), rows, [(30, 1, 0, 1)], 5)
    assert ours == pytest.approx(theirs[0], abs=0.02)


def test_the_pivots_only_rename_the_amplitude(options, cosmo):
    factor = 2 ** RELATION["signal_slope"] * (cosmo.hubble(1.0) / cosmo.hubble(0.6)) ** 0.65
    moved = score(options | {"pivot_mass": 6e14, "pivot_z": 1.0}, signal_amplitude=4.1 * factor)
    assert moved[0] == pytest.approx(score(options)[0], abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.0,0.0,deep", "0.0,0.0,north", r"row 1 \(a\): field = 'north' is outside every field"),
        ("signal", "snr", "has no column signal"),
        (",field", ",patch", "has no column field"),
        ("z_limit", "other", "is a candidate, which needs a z_limit"),
        ("c,7.5", "a,7.5", "listed twice in one field"),
    ],
)
def test_a_bad_table_is_explained(options, tmp_path, old, new, message):
    path = tmp_path / "found.csv"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(LoggedError, match=message):
        score(options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"top": 3}, "either threshold"),
        ({"threshold": None, "top": 30}, "fewer than top = 30"),
        ({"area_deg2": 100}, "either a table of fields"),
        ({"threshold": 2}, "inside the noise"),
    ],
)
def test_bad_options_are_explained(options, changes, message):
    with pytest.raises(LoggedError, match=message):
        score(options | changes)


def test_a_users_relation_has_no_default(options):
    with pytest.raises(LoggedError, match="Give signal_slope a value or a prior"):
        score(options, signal_slope="absent")


@needs_shared
def test_a_threshold_below_the_catalogues_own_is_refused():
    assert np.isfinite(score(SPT_SZ | {"threshold": 4.5})[0])
    with pytest.raises(LoggedError, match=r"below the catalogue's own.* nothing under 4\.5"):
        score(SPT_SZ | {"threshold": 4.3})


@pytest.mark.parametrize("name", ["f_NL", "w", "signal_amplitude"])
def test_intervals_cover_on_independent_mocks(name):
    assert stats.kstest(calibration.detection_ranks(name, 60, 0), "uniform").pvalue > 0.01


@needs_shared
@pytest.mark.parametrize("name", ["w", "sigma8", "f_NL", *NAMES])
def test_small_steps_give_the_curvature_that_large_ones_do(name):
    centre = RELATION | {"w": -1.0, "sigma8": 0.78, "f_NL": 100.0}
    model, scale = build("ExtremeDetections", SPT_SZ, **free(*centre)), abs(centre[name])

    def curvature(step):
        low, middle, high = (
            ln_like(model, **centre | {name: centre[name] + k * step * scale}) for k in (-1, 0, 1)
        )
        return (low - 2 * middle + high) / step**2

    assert_allclose([curvature(3e-3), curvature(5e-4)], curvature(0.02), rtol=0.1)


def test_namesakes_are_both_scored_and_a_weak_candidate_needs_no_limit(tmp_path):
    def with_rows(**columns):
        table = write_csv(tmp_path / "found.csv", **columns)
        return score({"catalogue": table, "area_deg2": 20, "z_edges": [0.25, 2], "threshold": 5})[0]

    plain = with_rows(name=["a", "b"], signal=[8, 6], z=[0.3, 0.7])
    assert with_rows(name=["J01+02", "J01+02"], signal=[8, 6], z=[0.3, 0.7]) == plain
    assert with_rows(name=["a", "b", "c"], signal=[8, 6, 4.5], z=["0.3", "0.7", ""]) == plain
    with pytest.raises(LoggedError, match="needs a z_limit"):
        with_rows(name=["a", "b", "c"], signal=[8, 6, 5.5], z=["0.3", "0.7", ""])
    with pytest.raises(LoggedError, match="listed twice"):
        with_rows(name=["J01+02", "J01+02"], signal=[8, 6], z=[0.3, 0.31])
