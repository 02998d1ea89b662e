"""Photometric redshifts and candidates, on mocks that share no code with the packages."""

from dataclasses import replace

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from scipy import stats

from cobaya_cmemu import Detections, extremes
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.observables.matching import Listing, best_matches
from cobaya_cmemu.observables.redshifts import Confirmation
from cobaya_cmemu.observables.rows import Rows
from cobaya_cmemu.observables.signals import SignalParameters
from cobaya_cmemu.observables.true_masses import SurveyPoint
from cobaya_cmemu.surveys.goodness import check_window

from support import calibration, redshifts
from support.models import EXACT, build, info, ln_like, the_likelihood, write_csv

NAMES = ("signal_amplitude", "signal_slope", "signal_evolution", "signal_scatter")
RELATION = dict(zip(NAMES, redshifts.TRUTH[2:].tolist(), strict=True))


@pytest.mark.parametrize("case", redshifts.CASES.values(), ids=redshifts.CASES)
def test_f_NL_and_w_are_unbiased(tmp_path, case):
    assert np.abs(redshifts.noise_free_pulls(tmp_path, *case)).max() < 0.3


@pytest.mark.parametrize("share", redshifts.SPECTRA.values(), ids=redshifts.SPECTRA)
def test_they_are_unbiased_if_the_share_of_spectra_changes_with_redshift(tmp_path, share):
    assert np.abs(redshifts.pulls_with_spectra(tmp_path, share)).max() < 0.3


def test_limits_that_confirmed_clusters_pass_are_not_believed():
    """Half of the clusters beyond the limit have a redshift all the same."""
    z = np.concatenate(
        [np.linspace(0.2, 0.79, 800), np.linspace(0.81, 1.5, 100), np.full(100, np.nan)]
    )
    assert Confirmation.like(z, np.zeros(1000), np.full(1000, 0.8))(np.array(1.0)) == 0.5


def test_a_very_narrow_window_may_have_small_errors(cosmo):
    found = Detections.from_arrays([9, 6], [0.5005, 0.501], 3000, 1e-4)
    exact = replace(found, z_error=np.zeros(2))
    ours, theirs = (
        extremes.DetectionsLikelihood(each, (0.5, 0.502), 5).ln_likelihood(cosmo, **RELATION)
        for each in (found, exact)
    )
    assert ours == pytest.approx(theirs, abs=0.02)


def test_a_namesake_elsewhere_on_the_sky_is_another_cluster():
    def listing(names, ra_dec, z):
        return Listing(replace(Rows.counting(len(z), names), ra_dec=np.array(ra_dec)), z, 0 * z)

    lens = listing(["cl1"], [[50, -20]], np.array([0.5]))
    found = listing(["cl1", "cl7"], [[200, 30], [50, -20]], np.array([0.45, 0.5]))
    assert best_matches(lens, found, np.ones(2)) == [1]


def test_the_report_accepts_true_models_at_its_stated_rate(tmp_path, cosmo):
    point = SurveyPoint(HaloAbundance(cosmo, EXACT), SignalParameters(**RELATION))
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        survey = redshifts.noisy_survey(tmp_path, rng, area=5000)
        (window,) = extremes.DetectionsLikelihood(
            survey, (0.3, 1.35), 5, sample_variance=False
        ).windows
        p_values = check_window(window, [point]).p_values
        found.append(
            [p_values[name] for name in ("counts", "N(z)", "candidates", "rarest cluster")]
        )
    assert min(stats.kstest(each, "uniform").pvalue for each in np.transpose(found)) > 0.003


def test_options_stand_for_the_columns_of_errors_and_limits(tmp_path):
    signal, z = 5 + np.arange(12) / 3, np.append(np.linspace(0.3, 1, 11), 0)
    options = {"area_deg2": 60, "z_edges": [0.25, 1.2], "threshold": 5}
    columns = {"z_err": 0.05 * (1 + z), "z_limit": 1.1}
    full = write_csv(tmp_path / "full.csv", signal=signal, z=z, **columns)
    bare = write_csv(tmp_path / "bare.csv", signal=signal, z=z)
    by_columns, by_options = (
        ln_like(build("ExtremeDetections", options | each, **RELATION))
        for each in ({"catalogue": full}, {"catalogue": bare, "z_scatter": 0.05, "z_limit": 1.1})
    )
    assert by_options == pytest.approx(by_columns, abs=1e-6)


def test_a_fit_that_ends_early_is_refused_only_if_many_clusters_lie_beyond(tmp_path):
    table = write_csv(tmp_path / "found.csv", signal=[9, 6], z=[0.5, 0], z_limit=1)
    options = {"catalogue": table, "area_deg2": 20000, "z_edges": [0.25, 2], "threshold": 5}
    fit = {"mass_function": {"model": "bocquet16"}}
    assert np.isfinite(ln_like(build("ExtremeDetections", options, **fit, **RELATION)))
    deep = RELATION | {"signal_amplitude": 30, "signal_evolution": 2}
    with pytest.raises(LoggedError, match="The models end at z = 2"):
        ln_like(build("ExtremeDetections", options, **fit, **deep))


def lenses_among(folder, lens_names, lens_z, **detections):
    """The signals that some lenses are given, beside these detections."""
    haloes = np.array(lens_z), np.full(len(lens_z), 8e14), np.full(len(lens_z), 8e14)
    lenses = calibration.mock_lenses(folder, np.random.default_rng(0), len(lens_z), haloes=haloes)[
        0
    ]
    for path in (folder / "lenses.csv", folder / "shear.csv"):
        for number, name in enumerate(lens_names):
            path.write_text(path.read_text().replace(f"lens{number:04}", name))
    fields = write_csv(folder / "fields.csv", field=["north", "south"], area_deg2=10)
    table = write_csv(folder / "found.csv", **{"field": "north"} | detections)
    survey = {"catalogue": table, "fields": fields, "z_edges": [0.25, 2], "threshold": 5}
    blocks = info("ClusterShear", lenses | {"mdef": "500c"}, **RELATION)
    blocks["theory"]["cobaya_cmemu.MassFunction"] = None
    blocks["likelihood"]["cmemu_likelihoods.ExtremeDetections"] = survey
    return the_likelihood(get_model(blocks)).likelihood.detections.value.tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_a_lens_takes_its_best_match_in_any_order_of_the_rows(tmp_path, order):
    rows = [
        ("J0426-5455", 8.15, 0.64, 0, "north"),
        ("J0426-5455", 8.85, 0.64, 0, "south"),
        ("X J0100.9+0013", 6, 0.41, 0, "north"),
        ("X J0100.5+0010", 12, 0.4, 0, "north"),
        ("Abell 2744", 20, 0.42, 0.04, "north"),
    ]
    names = ("name", "signal", "z", "z_err", "field")
    columns = dict(zip(names, map(np.array, zip(*rows[::order], strict=True)), strict=True))
    lenses = ["Abell 2744", "J0426-5455", "Y J0100+0010"]
    assert lenses_among(tmp_path, lenses, [0.3, 0.64, 0.4], **columns) == [20, 8.85, 12]


def test_two_lenses_may_not_share_a_detection(tmp_path):
    with pytest.raises(LoggedError, match="both match row 1"):
        lenses_among(
            tmp_path,
            ["A J0100+0010", "B J0100+0011"],
            [0.4, 0.4],
            name=["J0100+0010"],
            signal=9,
            z=0.4,
        )
