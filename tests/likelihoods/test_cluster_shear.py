import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from numpy.testing import assert_allclose
from scipy import stats

from cmemu_likelihoods import ClusterShear, SptMegacam
from cobaya_cmemu import Cosmology, concentration, mass_function, nfw
from cobaya_cmemu.lensing.goodness import summarise

from oracles import ccl
from support import FIDUCIAL, calibration, needs_shared
from support.models import DES, MEGACAM, build, free, info, ln_like, the_likelihood, write_csv

ARCMIN, Z, Z_SOURCE = np.geomspace(1.5, 14, 7), 0.35, 1.2
ANGLE = np.radians(ARCMIN / 60)
COSMO = Cosmology.emulated(**FIDUCIAL)
# tests/lensing checks this function against CCL.
TRUE_SHEAR = nfw.reduced_shear(
    ANGLE * COSMO.angular_diameter_distance(Z), 8e14, 4.5, Z, COSMO, Z_SOURCE
)
NOISE = np.random.default_rng(3).normal(size=7)
ONE_POINT = {"name": ["A 1"], "radius": 2, "shear": 0.1, "shear_err": 0.02}
LISTED = {"mass": 7e14, "mass_err": 1.4e14}


def lens(tmp_path, error=0.015, catalogue=LISTED, profile=None, **changes):
    columns = {
        "name": "A 1",
        "radius": ARCMIN,
        "shear": TRUE_SHEAR + error * NOISE,
        "shear_err": error,
    }
    return {
        "catalogue": write_csv(tmp_path / "c.csv", **{"name": ["A 1"], "z": Z} | catalogue),
        "profiles": write_csv(tmp_path / "p.csv", **profile or columns),
        "radius_unit": "arcmin",
        "z_source": Z_SOURCE,
        "mdef": "200c",
        "comoving": False,
        # The oracles take the relation as exact. test_stacks.py integrates over its error.
        "concentration_error": False,
        "mass_unit": "Msun",
        "eddington_corrected": True,
        "catalogue_masses": "mass" in catalogue,
        **changes,
    }


def score(options, **params):
    return ln_like(build("ClusterShear", options, **params))


def posteriors(options, **params):
    model = build("ClusterShear", options, **params)
    ln_like(model)
    return the_likelihood(model).mass_posteriors()


@pytest.mark.parametrize(
    ("error", "catalogue"), [(0.015, LISTED), (0.0007, LISTED), (0.04, {}), (0.002, {})]
)
def test_against_a_dense_grid(cosmo, tmp_path, error, catalogue):
    span = (1e12, 3e16) if error > 0.01 else (4e14, 1.6e15)
    mass, c = np.geomspace(*span, 900)[:, None], np.linspace(0.01, 16, 800)
    model = nfw.reduced_shear(
        ANGLE * cosmo.angular_diameter_distance(Z), mass[..., None], c[:, None], Z, cosmo, Z_SOURCE
    )
    likelihood = np.exp(stats.norm.logpdf(TRUE_SHEAR + error * NOISE, model, error).sum(axis=-1))
    mean = concentration.relation(cosmo).mean(mass, Z)
    by_mass = np.trapezoid(likelihood * stats.norm.pdf(c, mean, mean / 3) / stats.norm.cdf(3), c)
    ln_mass = np.log(mass[:, 0])
    by_mass *= stats.norm.pdf(ln_mass, np.log(7e14 / 0.9), 0.2) if catalogue else mass[:, 0] / 1e17
    options = lens(tmp_path, error, catalogue)
    assert score(options, mass_bias=0.9) == pytest.approx(
        np.log(np.trapezoid(by_mass, ln_mass)), abs=0.005
    )
    centre = np.average(ln_mass, weights=by_mass)
    width = np.average((ln_mass - centre) ** 2, weights=by_mass) ** 0.5
    ours = np.multiply(posteriors(options, mass_bias=0.9)["A 1"], np.log(10))
    assert_allclose(ours, [centre, width], atol=0.02 * width, rtol=0)


def test_a_sampled_mass_integrates_to_the_marginalised_one(tmp_path):
    options, calibrated = lens(tmp_path), {"lensing_bias": 0.9, "lensing_scatter": 0.15}
    model, grid = (
        build("ClusterShear", options, **calibrated, **free("log10M_A_1")),
        np.linspace(14.3, 15.4, 80),
    )
    weights = np.exp([ln_like(model, log10M_A_1=value) for value in grid])
    evidence = np.trapezoid(weights, grid * np.log(10)) / (0.2 * np.sqrt(2 * np.pi))
    marginal, derived = build(
        "ClusterShear", options, **calibrated, log10M_A_1=None, log10M_A_1_err=None
    ).loglike({})
    assert marginal == pytest.approx(np.log(evidence), abs=0.002)
    assert_allclose(
        derived,
        [np.average(grid, weights=weights), np.cov(grid, aweights=weights, ddof=0) ** 0.5],
        atol=5e-4,
    )


def test_mock_clusters_are_recovered_and_intervals_cover(cosmo, tmp_path):
    ranks, pulls = calibration.mass_bias_ranks(tmp_path, 40, 0)
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    assert abs(pulls.mean()) < 3 / np.sqrt(len(pulls))
    assert pulls.std() == pytest.approx(1, abs=0.08)


def test_100_clusters_add_no_sampled_parameters(cosmo, tmp_path):
    options = calibration.mock_lenses(tmp_path, np.random.default_rng(0), 100)[0]
    assert not build("ClusterShear", options).parameterization.sampled_params()
    assert len(posteriors(options)) == 100


def test_a_full_covariance_with_a_cut_in_radius(cosmo, tmp_path):
    covariance = 0.015**2 * 0.6 ** np.abs(np.subtract.outer(range(7), range(7)))
    np.savetxt(tmp_path / "cov_A 1.txt", covariance)
    options = lens(
        tmp_path,
        covariance=str(tmp_path / "cov_{name}.txt"),
        radius_min=2,
        fixed_concentration=4.5,
        catalogue_masses=False,
    )
    expected = stats.multivariate_normal(cov=covariance[1:, 1:]).logpdf(0.015 * NOISE[1:])
    assert score(options, log10M_A_1=np.log10(8e14)) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("trial", [{}, {"H0": 60.0, "w": -0.6}])
def test_delta_sigma_against_radius_follows_the_trial_cosmology_like_shear_against_angle(
    cosmo, tmp_path, trial
):
    by_angle = posteriors(lens(tmp_path, catalogue={}), **trial)["A 1"]
    critical, radius = (
        1 / ccl.inverse_critical_density(ccl.cosmology(**FIDUCIAL), Z, Z_SOURCE),
        ANGLE * cosmo.angular_diameter_distance(Z),
    )
    for length, density, units in (
        (1, 1, {"radius_unit": "Mpc"}),
        (
            700 * (1 + Z),
            1 / 0.7 / (1 + Z) ** 2,
            {"radius_unit": "kpc/h", "delta_sigma_unit": "h Msun/pc^2", "comoving": True},
        ),
    ):
        scale = critical * density
        profile = {
            "name": "A 1",
            "radius": radius * length,
            "delta_sigma": (TRUE_SHEAR + 0.015 * NOISE) * scale,
            "delta_sigma_err": 0.015 * scale,
        }
        options = lens(
            tmp_path,
            catalogue={"sigma_crit_inv": 1 / critical},
            profile=profile,
            observable="delta_sigma",
            z_source=None,
            **units,
        )
        assert_allclose(posteriors(options, **trial)["A 1"], by_angle, atol=3e-4, rtol=0)


def test_distances_follow_the_trial_cosmology(tmp_path):
    trial = FIDUCIAL | {"H0": 58.0, "w": -0.7}
    shear = ccl.reduced_shear(ccl.cosmology(**trial), ANGLE, 8e14, 4.5, Z, Z_SOURCE)
    profile = {"name": "A 1", "radius": ARCMIN, "shear": shear, "shear_err": 1e-4}
    assert 10 ** posteriors(lens(tmp_path, catalogue={}, profile=profile), **trial)["A 1"][
        0
    ] == pytest.approx(8e14, rel=1e-3)


def test_a_stack_with_everything(cosmo, tmp_path):
    edges = np.geomspace(0.2, 25, 11)
    fine = np.sqrt(
        edges[:-1, None] ** 2 + np.diff(edges**2)[:, None] * (np.arange(200) + 0.5) / 200
    )
    c = concentration.relation(cosmo, "stacked").mean(3e14, Z, "200m")
    signal = nfw.delta_sigma(
        fine, 3e14, c, Z, cosmo, "200m", miscentring=nfw.Miscentring(0.25, 0.2), two_halo=True
    ).mean(axis=1)
    boost = 1 + 0.05 / edges[:-1]
    profile = {
        "name": "A 1",
        "radius": edges[1:],
        "radius_low": edges[:-1],
        "radius_high": edges[1:],
        "boost": boost,
    }
    profile |= {"delta_sigma": 1.02 * signal / boost, "delta_sigma_err": 0.01 * signal}
    options = lens(
        tmp_path,
        catalogue={"calibration": 1.02, "miscentring_scale": 0.1},
        profile=profile,
        observable="true_delta_sigma",
        z_source=None,
    )
    options |= {"radius_unit": "Mpc", "mdef": "200m", "stacked": True, "two_halo": True}
    assert 10 ** posteriors(options, miscentred_fraction=0.25, miscentring_factor=2)["A 1"][
        0
    ] == pytest.approx(3e14, rel=1e-3)


def test_a_source_distribution_and_profiles_of_different_lengths(cosmo, tmp_path):
    z_source, counts, names = (
        np.array([0.2, 0.8, 1.5]),
        np.array([2, 5, 3]),
        np.repeat(["A 1", "b"], [7, 4]),
    )
    shear = nfw.reduced_shear(
        ANGLE * cosmo.angular_diameter_distance(Z),
        8e14,
        4.5,
        Z,
        cosmo,
        nfw.Sources(z_source, counts),
    )
    profile = {
        "name": names,
        "radius": np.r_[ARCMIN, ARCMIN[:4]],
        "shear": np.r_[shear, TRUE_SHEAR[:4]],
        "shear_err": 1e-4,
    }
    sources = write_csv(
        tmp_path / "nz.csv", name=["a1"] * 3 + ["B"], z=[*z_source, Z_SOURCE], counts=[*counts, 7]
    )
    found = posteriors(
        lens(
            tmp_path,
            catalogue={"name": ["b", "A 1", "unused"]},
            profile=profile,
            sources=sources,
            z_source=None,
        )
    )
    assert {name: 10**mean for name, (mean, _) in found.items()} == pytest.approx(
        {"A 1": 8e14, "b": 8e14}, rel=2e-3
    )


def test_a_corrected_mass_is_not_corrected_again(tmp_path):
    assert 10 ** posteriors(uninformative(tmp_path))["A 1"][0] == pytest.approx(7e14, rel=1e-3)


def uninformative(tmp_path, **changes):
    return lens(tmp_path, profile=ONE_POINT | {"shear_err": 50}, **changes)


@pytest.mark.parametrize("mass_bias", [0.7, 1, 1.3])
def test_an_uncorrected_mass_is_weighted_by_the_mass_function(cosmo, tmp_path, mass_bias):
    mass = np.geomspace(1e14, 4e15, 500)
    weights = mass_function.dn_dlnM(cosmo, mass, Z, "200c") * stats.norm.pdf(
        np.log(mass * mass_bias / 7e14), 0, 0.2
    )
    exact = (
        np.average(np.log10(mass), weights=weights),
        np.cov(np.log10(mass), aweights=weights) ** 0.5,
    )
    assert_allclose(
        posteriors(uninformative(tmp_path, eddington_corrected=False), mass_bias=mass_bias)["A 1"],
        exact,
        atol=0.002,
    )


def test_columns_set_the_definition_and_unit_of_a_mass(cosmo, tmp_path):
    listed = {"mass": 4.9, "mass_err": 1, "mdef": "500c", "mass_unit": "1e14 Msun/h"}
    expected = concentration.relation(cosmo).convert_mass(7e14, Z, "500c", "200c")
    assert 10 ** posteriors(uninformative(tmp_path, catalogue=listed))["A 1"][0] == pytest.approx(
        expected, rel=1e-3
    )


@needs_shared
def test_two_samples_with_their_own_parameters(tmp_path):
    both = info("ClusterShear", MEGACAM, my_mass_bias=0.8)
    both["likelihood"]["mine"] = lens(tmp_path, parameter_prefix="my_") | {
        "class": "cmemu_likelihoods.ClusterShear"
    }
    assert ln_like(get_model(both)) == pytest.approx(
        score(MEGACAM) + score(lens(tmp_path), mass_bias=0.8)
    )


@needs_shared
def test_the_spt_profiles_fit_as_their_notes_say():
    options = MEGACAM | {"catalogue_masses": False, "fixed_concentration": 2.6, "mass_noise": 0}
    model = build("ClusterShear", options)
    ln_like(model)
    likelihood, point = the_likelihood(model).likelihood, the_likelihood(model).current_point()
    rows = summarise(likelihood, [point]).clusters
    assert sum(row["dof"] for row in rows) == 133
    assert sum(row["chi2"] for row in rows) == pytest.approx(120, abs=3)


@needs_shared
def test_a_users_subclass_keeps_the_data_sets_calibration():
    class Mine(ClusterShear):
        dataset = "spt_megacam"

    class Recalibrated(SptMegacam):
        params = {"lensing_scatter": 0.1}  # noqa: RUF012

    for subclass, scatter in ((Mine, 0.214), (SptMegacam, 0.214), (Recalibrated, 0.1)):
        blocks = info("ClusterShear")
        blocks["likelihood"] = {"mine": {"external": subclass, "path": MEGACAM["path"]}}
        fixed = get_model(blocks).parameterization.constant_params()
        assert (fixed["lensing_bias"], fixed["lensing_scatter"]) == (0.938, scatter)


@needs_shared
def test_a_b_a_on_real_data():
    for options in (MEGACAM, DES):
        model = build("ClusterShear", options, **free("w"))
        first, other, again = (ln_like(model, w=w) for w in (-1, -0.7, -1))
        assert first == again != other


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((7, 7)), r"cov\.txt: .* not symmetric and positive definite"),
        (np.eye(7) + np.eye(7, k=1) / 4, r"cov\.txt: .* not symmetric"),
        (np.full((7, 7), np.nan), r"no positive variance in .*cov\.txt"),
        (np.eye(6), r"cov\.txt has the wrong size, 6 x 6: A 1 has 7"),
    ],
)
def test_a_bad_covariance_is_named(tmp_path, matrix, message):
    np.savetxt(tmp_path / "cov.txt", matrix)
    with pytest.raises(LoggedError, match=message):
        build("ClusterShear", lens(tmp_path, covariance=str(tmp_path / "cov.txt")))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"radius_unit": None}, r"p\.csv have no unit. Set radius_unit"),
        ({"radius_unit": "pixels"}, "Unknown radius_unit"),
        (
            {
                "radius_unit": "Mpc/h",
                "observable": "delta_sigma",
                "profile_columns": {"delta_sigma": "shear", "delta_sigma_err": "shear_err"},
            },
            "delta_sigma_unit",
        ),
        ({"z_source": None}, "needs source redshifts"),
        ({"z_source": 0.3}, "no source lies behind A 1"),
        ({"radius_min": 50}, "no radius of A 1"),
        ({"profiles": "gone.csv"}, r"gone\.csv"),
        ({"eddington_corrected": None}, "eddington_corrected must be set"),
        ({"catalogue": {"name": ["B"]}}, "no row for A 1"),
        ({"catalogue": {"name": ["A 1", "a1"], "z": [0.3, 0.6]}}, "same name"),
        ({"catalogue": {"M500": 7e14}, "catalogue_masses": True}, "needs the columns mass"),
        ({"catalogue": {"mass": 7e14, "mass_err": 7e28}}, "orders of magnitude apart"),
        ({"catalogue": {"z_source": 0.9}}, "given twice"),
        ({"miscentring_scale": 0.5}, "does nothing"),
        ({"comoving": "no"}, "true or false"),
        ({"profile": ONE_POINT | {"shear": -99}}, "no radius of A 1 has data"),
        ({"profile": ONE_POINT | {"shear": 4.5}}, "too large for a shear"),
        ({"profile": ONE_POINT | {"radius_low": 1}}, "needs both"),
        ({"profile": ONE_POINT | {"radius_low": 0.1, "radius_high": 0.2}}, "must lie between"),
        ({"error": 0.0}, "error of zero"),
        ({"mass_range": [1e15]}, "two ascending"),
    ],
)
def test_bad_input_is_named(tmp_path, changes, message):
    with pytest.raises(LoggedError, match=message):
        build("ClusterShear", lens(tmp_path, **changes))


def test_sources_wholly_in_front_are_named(tmp_path):
    sources = write_csv(tmp_path / "nz.csv", z=[0.1, 0.3, 0.9], counts=[1, 2, 0])
    with pytest.raises(LoggedError, match=r"nz\.csv: no source lies behind A 1"):
        build("ClusterShear", lens(tmp_path, sources=sources, z_source=None))
