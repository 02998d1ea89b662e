"""Our c(M, z) inside CCL and halomod."""

import subprocess
import sys

import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from numpy.testing import assert_allclose

from cobaya_cmemu import Cosmology, InputError, concentration

from support import EXOTIC

MASS, H = np.array([1e12, 1e14, 2e15]), EXOTIC["H0"] / 100
OMEGA_B, OMEGA_C = EXOTIC["ombh2"] / H**2, EXOTIC["omch2"] / H**2
IN_CCL = {"Omega_c": OMEGA_C, "Omega_b": OMEGA_B, "h": H, "n_s": 0.99, "w0": -0.8, "wa": -0.6}


@pytest.fixture(scope="module")
def ours():
    return Cosmology.emulated(**EXOTIC)


@pytest.fixture
def ccl():
    return pytest.importorskip("pyccl")


@pytest.mark.parametrize("mdef", ["200c", "500c", "200m", "vir"])
@pytest.mark.parametrize("model", ["extended", "stacked"])
def test_ccl_gets_our_c_at_its_own_cosmology(ccl, ours, mdef, model):
    from cobaya_cmemu.adapters.ccl import Concentration

    c, expected = Concentration(mass_def=mdef, model=model), concentration.relation(ours, model)
    for amplitude in ({"sigma8": 0.86}, {"A_s": ours.As}):
        host = ccl.Cosmology(**IN_CCL, m_nu=0.3, **amplitude)
        assert_allclose(c(host, MASS, 0.5), expected.mean(MASS, 1, mdef), rtol=1e-9)
    assert c(host, 1e8, 0.01) == pytest.approx(expected.mean(1e11, 3, mdef))
    duffy = Concentration(model="duffy08")
    assert duffy(host, 1e13, 0.01) == duffy(host, 1e13, 1 / 3) < duffy(host, 1e13, 0.4)
    with pytest.raises(InputError, match=r"Omega_k = 0\.05"):
        c(ccl.Cosmology(**IN_CCL, sigma8=0.8, Omega_k=0.05), MASS, 1)


@pytest.mark.parametrize("model", ["extended", "coyote"])
def test_the_default_halo_model_of_ccl_runs(ccl, model):
    from cobaya_cmemu.adapters.ccl import Concentration

    host = ccl.Cosmology(
        Omega_c=0.215,
        Omega_b=0.045,
        h=0.7106,
        n_s=0.97,
        sigma8=0.8,
        transfer_function="eisenstein_hu",
    )
    fits = {"mass_function": "Tinker10", "halo_bias": "Tinker10", "mass_def": "200c"}
    k, spectra = np.array([0.1, 1, 5]), []
    for c in (Concentration(model=model), ccl.halos.ConcentrationDiemer15()):
        profile = ccl.halos.HaloProfileNFW(mass_def="200c", concentration=c)
        spectra.append(
            ccl.halos.halomod_Pk2D(host, ccl.halos.HMCalculator(**fits), profile)(k, 0.8)
        )
    assert_allclose(*spectra, rtol=0.12)


@pytest.mark.filterwarnings("ignore")
def test_halomod_gets_our_c_at_its_own_cosmology_and_runs(ours):
    halomod = pytest.importorskip("halomod")
    from cobaya_cmemu.adapters.halomod import Concentration

    options = {
        "sigma_8": 0.86,
        "n": 0.99,
        "transfer_model": "EH",
        "z": 0.5,
        "dlnk": 0.2,
        "rnum": 10,
        "dr_table": 0.2,
    }
    host = halomod.DMHaloModel(halo_concentration_model=Concentration, **options)
    # The host's own growth for w0-wa takes half a minute, so that cosmology is passed by hand.
    neutrinos = {"Tcmb0": 2.7255, "Neff": 3.044, "m_nu": [0.3, 0, 0]}
    cosmo = Flatw0waCDM(64, OMEGA_B + OMEGA_C, w0=-0.8, wa=-0.6, Ob0=OMEGA_B, **neutrinos)
    own = host.halo_concentration
    parts = {"filter0": own.filter, "growth": own.growth, "mdef": own.mdef}
    exotic = Concentration(cosmo=type(own.cosmo)(cosmo_model=cosmo), **parts)
    expected = concentration.relation(ours).mean(MASS, 0.5, "200m")
    assert_allclose(exotic.cm(MASS * H, 0.5), expected, rtol=2e-3)
    assert (host.power_auto_matter > 0).all()
    host.update(sigma_8=0.7)
    assert host.halo_concentration.cm(1e12, 0.5) < 0.95 * own.cm(1e12, 0.5)


def test_the_package_imports_neither_host():
    code = "import sys, cobaya_cmemu.adapters; sys.exit(bool({'pyccl', 'hmf'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_colossus_model_holds_wherever_colossus_says(ours):
    from colossus.cosmology import cosmology
    from colossus.halo.concentration import concentration as theirs

    options = {"H0": 64, "Om0": ours.omegam, "Ob0": OMEGA_B, "sigma8": 0.86, "ns": 0.99}
    cosmology.setCosmology(
        "host", flat=True, de_model="w0wa", w0=-0.8, wa=-0.6, persistence="", **options
    )
    for mass, z in ((1e8, 0), (1e12, 4), (1e6, 12)):
        expected = theirs(mass * H, "200c", z, "diemer19", statistic="mean")
        assert concentration.relation(ours, "diemer19").mean(mass, z) == pytest.approx(
            expected, rel=1e-6
        )


def test_single_haloes_are_never_less_concentrated_than_their_stack(ours):
    mass, z = np.geomspace(1e11, 1e16, 40), np.linspace(0, 3, 13)[:, None]
    single, stack = (concentration.relation(ours, x) for x in ("extended", "stacked"))
    assert (single.mean(mass, z) > (1 - 1e-4) * stack.mean(mass, z)).all()
    mean, error = single.mean_and_error([2e13, 3e14, 1.4e15], 0.34)
    assert (error / mean > [0.18, 0.12, 0.15]).all()
