from functools import cache

import numpy as np
import pytest
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.theory import Theory
from numpy.testing import assert_allclose
from scipy import stats

from support import SHARED, needs_shared
from support.models import CAMB, FAST, SPT, build, info

POINT = {
    "ombh2": 0.0224,
    "omch2": 0.119,
    "ns": 0.966,
    "As": 2.1e-9,
    "cosmomc_theta": 0.01041,
    "w": -0.96,
}
DERIVED = ["H0", "sigma8", "rdrag", "omegam", "S8", "thetastar"]
PRODUCTS = [
    "Hubble",
    "angular_diameter_distance",
    "comoving_radial_distance",
    "sigma8_z",
    "fsigma8",
]
Z = [1.2, 0.3, 0.0, 0.3, 2.5]


class Wants(Likelihood):
    needs = None

    def get_requirements(self):
        return self.needs

    def logp(self, **params):
        return 0.0


def wanting(theory, *needs, params=POINT, likelihood=()):
    users = {f"user{i}": {"external": Wants, "needs": each} for i, each in enumerate(needs)}
    blocks = {"theory": theory, "likelihood": users | dict.fromkeys(likelihood), "params": params}
    return get_model(blocks, packages_path=str(SHARED / "cobaya_packages"))


@cache
def both():
    """Two likelihoods pool their redshifts, and no derived parameter is listed."""
    needs = [{name: {"z": z} for name in PRODUCTS} for z in (Z[:2], Z[2:])]
    external = ["bao.desi_dr2", "sn.union3"] if SHARED.is_dir() else []
    likelihood = ["cmemu_likelihoods.Planck2018Prior", *external]
    models = [
        wanting(each, *needs, dict.fromkeys(DERIVED), likelihood=likelihood)
        for each in (FAST, CAMB)
    ]
    return [(model.provider, model.loglikes({}, as_dict=True)[0]) for model in models]


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize("z", [Z, 0.3])
def test_products_have_the_values_units_order_and_shape_of_cambs(product, z):
    ours, theirs = (getattr(provider, f"get_{product}")(z) for provider, _ in both())
    assert ours.shape == theirs.shape
    assert_allclose(ours, theirs, rtol=2e-3 if "sigma8" in product else 1e-4)


def test_hubble_in_inverse_mpc_and_away_from_the_pool():
    (ours, _), (theirs, _) = both()
    assert_allclose(
        ours.get_Hubble(Z, units="1/Mpc"), theirs.get_Hubble(Z, units="1/Mpc"), rtol=1e-4
    )
    assert_allclose(ours.get_Hubble(0.77), theirs.get_CAMBdata().hubble_parameter(0.77), rtol=1e-4)
    with pytest.raises(LoggedError, match="km/s/Mpc, 1/Mpc"):
        ours.get_Hubble(Z, units="km/s")


@pytest.mark.parametrize("name", DERIVED)
def test_parameters_that_are_required_but_not_listed_are_cambs(name):
    ours, theirs = (provider.get_param(name) for provider, _ in both())
    assert ours == pytest.approx(theirs, rel=1e-3 if "8" in name else 1e-4)


@needs_shared
def test_desi_and_union3_run_unchanged():
    (_, ours), (_, theirs) = both()
    for name in ("bao.desi_dr2", "sn.union3"):
        assert -2 * ours[name] == pytest.approx(-2 * theirs[name], abs=0.1)


def test_the_cmb_prior_is_the_published_gaussian_however_the_cosmology_is_given():
    sd = np.array([0.000148, 0.00136, 0.000316, 0.0162, 0.00433])
    lower = np.zeros((5, 5))
    lower[np.tril_indices(5, -1)] = (
        -0.578,
        0.381,
        -0.364,
        0.142,
        -0.043,
        0.077,
        0.448,
        -0.717,
        0.358,
        0.08,
    )
    mean = [0.02236, 0.1202, 1.0409, 3.045, 0.9649]
    gaussian = stats.multivariate_normal(mean / sd, lower + lower.T + np.eye(5))
    point = np.array([0.0224, 0.119, 1.041, np.log(21), 0.966])
    expected, name = (
        gaussian.logpdf(point / sd) - gaussian.logpdf(mean / sd),
        "cmemu_likelihoods.Planck2018Prior",
    )
    assert [ln_like[name] for _, ln_like in both()] == pytest.approx([expected] * 2)
    late = {key: POINT[key] for key in ("ombh2", "omch2", "ns", "w")}
    late |= {key: both()[0][0].get_param(key) for key in ("H0", "sigma8")}
    for theory, tolerance in ((FAST, 1e-4), (CAMB, 0.03)):
        assert wanting(theory, params=late, likelihood=[name]).loglike({})[0] == pytest.approx(
            expected, abs=tolerance
        )


class StandInForClassy(Theory):
    def get_allow_agnostic(self):
        return True

    def get_Pk_grid(self):
        raise NotImplementedError


@pytest.mark.parametrize("other", [{"camb": None}, {"classy": StandInForClassy}])
def test_beside_a_boltzmann_code_it_is_refused_with_the_remedy(other):
    # Cobaya itself refuses a classy that is left with no parameter.
    with pytest.raises(
        LoggedError, match=r"replaces camb.*CambCosmology beside camb|'classy' seems"
    ):
        get_model(info("ExtremeClusters", SPT, cosmology=other | FAST, omegam=None))


def test_other_refusals():
    with pytest.raises(LoggedError, match="Remove omk, or fix it to 0") as refusal:
        build(omk=0.01)
    assert "CambCosmology" not in str(refusal.value)
    with pytest.raises(LoggedError, match="sigma8 and As set the same"):
        build(As=2e-9)
    with pytest.raises(LoggedError, match="fsigma8 is required at z = 21"):
        wanting(FAST, {"fsigma8": {"z": [1, 21]}})
