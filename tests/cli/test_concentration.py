"""Each option of `cmemu concentration`, against CAMB and closed forms."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

from cobaya_cmemu import concentration

from oracles import brute_force, concentrations
from support import EXOTIC, FIDUCIAL


def neto(mass, h=0.7):
    return 4.67 * (mass * h / 1e14) ** -0.11


@pytest.fixture
def tabulated(cmemu):
    def call(options, parameters=FIDUCIAL):
        cosmology = " ".join(f"--{name} {value}" for name, value in parameters.items())
        assert not cmemu(f"concentration {options} -o c.csv {cosmology}")
        return Table.read("c.csv", format="ascii.csv")

    return call


@pytest.mark.parametrize("parameters", [FIDUCIAL, EXOTIC])
def test_masses_redshifts_and_cosmology_against_brute_force(tabulated, parameters):
    table = tabulated("--model stacked --mass 1e15 1e14 --z 0 0.8 --compare", parameters)
    mass, z = np.array([1e14, 1e15, 1e14, 1e15]), np.array([0, 0, 0.8, 0.8])
    c = concentrations.stacked(brute_force.universe(**parameters), mass, z)
    assert table.colnames == ["z", "mass", "c", "scatter", "error"]
    assert_allclose([table["mass"], table["z"]], [mass, z])
    assert_allclose([table["c"], table["scatter"]], [c, c / 3], rtol=3e-3)


def test_another_definition_against_bisection(tabulated, cosmo):
    ratio = brute_force.nfw_mass_ratio(neto(3e14), 500 / 200)
    (row,) = tabulated(f"--model neto07 --mdef 500c --mass {3e14 * ratio} --compare neto07")
    c = neto(3e14) * np.cbrt(ratio * 200 / 500)
    # The nominal error, baryons at 3e14 Msun, projection, and the spread between models.
    share = np.linalg.norm([0.1, 0.07, 0.09, 0.08 * (1.686 / cosmo.sigma(3e14) - 2)])
    assert_allclose([row["c"], row["neto07"], row["error"]], [c, c, share * c], rtol=1e-4)
    error = concentration.relation(cosmo, "neto07").error(3e14 * ratio, 0, "500c")
    assert error == pytest.approx(share * c, rel=1e-4)


def test_the_default_masses_are_those_that_the_model_covers(tabulated):
    mass = np.logspace(12, 15.5, 15)
    covered = mass[(0.7 * mass > 1e12) & (0.7 * mass < 1e15)]
    table = tabulated("--model neto07 --compare")
    assert_allclose([table["mass"], table["c"]], [covered, neto(covered)])


def test_a_model_for_comparison_is_blank_outside_its_range(tabulated):
    table = tabulated("--mass 1e14 --z 0 1 --compare neto07 coyote")
    assert table["neto07"].tolist() == [pytest.approx(neto(1e14)), None]
    assert table["coyote"].tolist() == [None, None]


def test_a_file_is_overwritten_only_when_asked(tabulated, refusal):
    Path("c.csv").write_text("mine")
    assert "--force" in refusal("concentration -o c.csv")
    assert len(tabulated("--mass 1e14 --compare --force")) == 1


def test_the_plot_shows_the_table(cmemu, monkeypatch):
    drawn = []
    monkeypatch.setattr("cobaya_cmemu.cli.concentration.write_picture", lambda *x: drawn.append(x))
    cmemu("concentration --model neto07 --mass 1e13 1e14 --H0 70 --compare duffy08 --plot c.png")
    ours, theirs = drawn[0][0].axes[0].lines
    mass = np.array([1e13, 1e14])
    assert_allclose(ours.get_data(), [mass, neto(mass)])
    assert_allclose(theirs.get_ydata(), 5.71 * (mass * 0.7 / 2e12) ** -0.084)
