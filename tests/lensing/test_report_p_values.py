"""The p-values that `cmemu report` writes for lensing, against independent calculations."""

import csv
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import optimize, special
from scipy.interpolate import CubicSpline

from cobaya_cmemu.cli import main

from oracles import brute_force, ccl, concentrations
from support import FIDUCIAL
from support.models import info, write_csv


def report(likelihood, options, **params):
    """From the name of each test to what was seen, what was expected, and the p-value."""
    options |= {"mdef": "200c", "mass_unit": "Msun"}
    Path("run.yaml").write_text(yaml.safe_dump(info(likelihood, options, **params)), "utf-8")
    assert main(["report", "run.yaml", "-o", "report"]) == 0
    rows = csv.DictReader(Path("report.csv").read_text("utf-8").splitlines())
    return {row["test"]: [float(row[x]) for x in ("seen", "expected", "p-value")] for row in rows}


def test_shear(in_tmp):
    arcmin, error, listed, width = np.geomspace(2, 14, 7), 0.005, 5e14, 0.15

    def model(mass):
        return ccl.reduced_shear(
            ccl.cosmology(**FIDUCIAL), np.radians(arcmin / 60), mass, 4, 0.3, 1
        )

    shear = model(7e14) + error * np.array([1.5, -1.8, 0.4, 1.6, -1.2, -1.1, 0.9])
    options = {
        "catalogue": write_csv(
            in_tmp / "lenses.csv", name=["a"], z=0.3, mass=listed, mass_err=width * listed
        ),
        "profiles": write_csv(
            in_tmp / "shear.csv", name="a", radius=arcmin, shear=shear, shear_err=error
        ),
        "radius_unit": "arcmin",
        "z_source": 1,
        "eddington_corrected": True,
        "fixed_concentration": 4,
    }
    found = report("ClusterShear", options)

    coarse, x = np.linspace(-1, 1.5, 26), np.linspace(-1, 1.5, 2501)
    models = CubicSpline(coarse, [model(listed * np.exp(each)) for each in coarse])(x)
    chi2 = (((models - shear) / error) ** 2).sum(axis=1)
    p_value = special.gammaincc(6 / 2, chi2.min() / 2)
    assert p_value < 0.2
    assert found["chi2 of the profiles"] == pytest.approx([chi2.min(), 6, p_value], rel=5e-3)

    def deviance(ln_ratio):
        return -2 * special.logsumexp(-chi2 / 2 - ((x - ln_ratio) / width) ** 2 / 2)

    best = optimize.minimize_scalar(deviance, bounds=(-1, 1))
    expected = np.exp(best.x), 1, special.erfc(np.sqrt((deviance(0) - best.fun) / 2))
    assert found["lensing over predicted mass"] == pytest.approx(expected, rel=0.01)


def test_concentrations(in_tmp):
    z, mass = np.array([0.2, 0.35, 0.5, 0.7]), np.array([8e14, 1e15, 2e14, 3e14])
    c, error = np.array([6.4, 2.9, 6.6, 4.4]), np.array([0.8, 0.6, 0.9, 0.5])
    table = write_csv(in_tmp / "c.csv", z=z, mass=mass, mass_err=0.1 * mass, c=c, c_err=error)
    found = report("ClusterConcentrations", {"catalogue": table}, c_bias=1.1, c_scatter=0.2)

    world = brute_force.universe(**FIDUCIAL)
    mean, shared = (
        np.array([float(function(world, *halo)) for halo in zip(mass, z, strict=True)])
        for function in (concentrations.extended, concentrations.extended_error)
    )
    mean = 1.1 * mean
    own = np.hypot(error, 0.2 * mean)
    covariance = np.diag(own**2) + np.outer(shared * mean, shared * mean)
    chi2 = (c - mean) @ np.linalg.solve(covariance, c - mean)
    p_value = special.gammaincc(4 / 2, chi2 / 2)
    assert p_value < 0.2
    assert found["chi2 about the relation"] == pytest.approx([chi2, 4, p_value], rel=0.02)

    pulls = (c - mean) / own
    offset = pulls.sum() / np.sqrt((1 / own) @ covariance @ (1 / own))
    expected = pulls.mean(), 0, special.erfc(abs(offset) / np.sqrt(2))
    assert found["mean residual [sd]"] == pytest.approx(expected, rel=0.02)
