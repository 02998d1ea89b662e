import json
from importlib.util import find_spec

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

from cobaya_cmemu import concentration
from cobaya_cmemu.concentration.stacked import INDIVIDUAL_FILE, QUADRATIC_FILE
from cobaya_cmemu.cosmology import Cosmology, camb_interface
from cobaya_cmemu.cosmology.parameters import PARAMETER_NAMES
from cobaya_cmemu.training import camb_runs, dark_quest, stacked

from support import dark_quest_profiles, spectra

MEASURED = Table.read(stacked.MEASUREMENTS_FILE, comment="#")


def test_the_shipped_fit_follows_from_the_shipped_measurements(tmp_path):
    stacked.write_individual_over_stacked(
        stacked.write_quadratic(MEASURED, tmp_path / "q.json"), tmp_path / "r.npz"
    )
    new, shipped = (json.loads(path.read_text()) for path in (tmp_path / "q.json", QUADRATIC_FILE))
    assert new["cross_validated_rms"] < 0.02
    assert_allclose(new["quadratic"]["square"], shipped["quadratic"]["square"], atol=1e-6)
    with np.load(tmp_path / "r.npz") as one, np.load(INDIVIDUAL_FILE) as other:
        assert_allclose(one["ln_ratio"], other["ln_ratio"], atol=1e-3)


def test_a_correlation_made_from_an_nfw_halo_gives_it_back(cosmo):
    separation, z, mass, c = np.geomspace(0.01, 100, 66), 0.8, 2e14, 4.2
    scale = np.cbrt(3 * mass / (800 * np.pi * cosmo.critical_density(z))) / c
    y = separation / (0.7 * (1 + z)) / scale
    density = mass / (4 * np.pi * scale**3 * (np.log(1 + c) - c / (1 + c)) * y * (1 + y) ** 2)
    fit = dark_quest.fit_correlation(
        separation, density / (cosmo.rho_cb * (1 + z) ** 3) - 1, cosmo, z
    )
    assert_allclose([fit.mass, fit.concentration], [mass, c], rtol=1e-3)


@pytest.mark.skipif(not find_spec("dark_emulator"), reason="needs dark_emulator")
def test_dark_quest_at_its_fiducial_cosmology(tmp_path):
    cosmo, separation, correlation = dark_quest_profiles.fiducial(tmp_path)
    for mass, expected in ((1e13, 5.08), (1e14, 3.93), (1e15, 3.33)):
        fit = dark_quest.fit_correlation(separation, correlation(mass, 0), cosmo, 0)
        assert fit.concentration == pytest.approx(expected, rel=0.005)


def test_stacked_is_calibrated_to_the_measurements():
    rows = MEASURED[MEASURED["model"] == 17]
    relation = concentration.relation(
        Cosmology.emulated(**{name: rows[name][0] for name in PARAMETER_NAMES}), "stacked"
    )
    assert_allclose(relation.mean(rows["M200c"], rows["z"]), rows["c200c"], rtol=0.06)


def test_unseen_cosmologies_and_a_resumed_run(tmp_path, monkeypatch):
    cosmologies = spectra.random_cosmologies(3, seed=99)
    errors = spectra.errors(cosmologies, tmp_path)
    assert 0 < np.abs(errors["sigma, 1e13 to 1e16 Msun, z to 2"]).max() < 3e-4
    assert np.abs(errors["distance, z to 5"]).max() < 2e-4
    monkeypatch.delattr(camb_interface, "run")
    assert len(camb_runs.run_all(cosmologies, tmp_path)) == 3
