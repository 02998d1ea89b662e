"""Units and names in the tables of a set of lenses."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from cobaya_cmemu import InputError
from cobaya_cmemu.io.lenses import LensCatalogue
from cobaya_cmemu.io.profile_files import ProfileFiles
from cobaya_cmemu.observables.conventions import MassConventions

FILES = {
    "lenses.csv": "name,z,mass,mass_err\nP 1,0.3,6,1.5\nP 2,0.4,8,2\n",
    "shear.csv": "name,radius,shear,shear_err\nP 1,3,0.05,0.01\nP 2,6,0.03,0.02\n",
    "nz.csv": "name,z,counts\nP 1,0.9,1\nP 2,0.9,1\nP 2,1.3,3\n",
}


@pytest.fixture
def read(in_tmp, cosmo):
    def call(file="", old="", new="", select=None, scatter=0.0, columns=None, **options):
        for name, text in FILES.items():
            Path(name).write_text(text.replace(old, new) if name == file else text)
        options = {"radius_unit": "arcmin", "sources": "nz.csv"} | options
        files = ProfileFiles("shear.csv", cosmo, **options)
        catalogue = LensCatalogue("lenses.csv", "500c", columns, select, mass_unit="1e14 Msun")
        tables = files.read_tables(catalogue.names)
        conventions = MassConventions(False, intrinsic_scatter=scatter)
        lenses, masses = catalogue.read(tables, conventions)
        return files.read(lenses, tables), files.miscentring_angle(lenses), masses

    return call


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("shear.csv", "radius", "radius [arcsec]", "in 'arcsec', but would be read in 'arcmin'"),
        ("shear.csv", "shear_err", "shear_err [%]", "as a plain number"),
        ("shear.csv", "P 2", "--", "name = '--' is missing"),
        ("nz.csv", "counts", "counts [dex]", "is in 'dex'"),
        ("nz.csv", "P 2,1.3", ",1.3", "name = '' is no lens"),
        ("nz.csv", "P 2,1.3", "Q 2,1.3", "name = 'Q 2' is no lens"),
        ("lenses.csv", "mass,", "mass [1e14 Msun/h],", "in '1e14 Msun/h'"),
        ("lenses.csv", "8,2", "8,2e-14", "orders of magnitude apart"),
        ("lenses.csv", "mass_err", "other", "other could be the error of the mass"),
        ("lenses.csv", "mass,", "other,", "needs the columns mass and mass_err"),
    ],
)
def test_the_cause_is_named(read, file, old, new, message):
    with pytest.raises(InputError, match=message):
        read(file, old, new)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("shear.csv", "radius", "radius (arcminutes)"),
        ("nz.csv", "counts", "counts [arcmin-2]"),
        ("lenses.csv", "mass,", "mass [10^14 Msol],"),
    ],
)
def test_a_unit_that_agrees_changes_nothing(read, file, old, new):
    profile = read(file, old, new)[0][1]
    assert_allclose(profile.angle, [0.1 * 3.14159265 / 180])
    assert profile.sources.counts.tolist() == [1, 3]


def test_the_unit_of_delta_sigma(read):
    change = "shear.csv", "shear,shear_err", "delta_sigma [h Msun/pc^2],delta_sigma_err"
    read(*change, observable="delta_sigma", delta_sigma_unit="h Msun/pc^2")
    with pytest.raises(InputError, match=r"would be read in 'Msun/pc\^2'"):
        read(*change, observable="delta_sigma", delta_sigma_unit="Msun/pc^2")


@pytest.mark.parametrize("column", ["miscentring_scale [Mpc]", "sigma_crit_inv [Mpc^2/Msun]"])
def test_the_units_of_the_lenses_own_columns(read, column):
    text = f"name,z,mass,mass_err,{column}\nP 1,0.3,6,1.5,1e-4\nP 2,0.4,8,2,1e-4\n"
    with pytest.raises(InputError, match="is in 'Mpc"):
        read(
            "lenses.csv",
            FILES["lenses.csv"],
            text,
            sources=None,
            z_source=1.0 if "scale" in column else None,
        )


def test_a_selection_hides_no_misspelt_lens(read):
    assert [each.name for each in read(select="z < 0.35")[0]] == ["P 1"]
    with pytest.raises(InputError, match="no row for Q2"):
        read("shear.csv", "P 2", "Q2", select="z < 1")


def test_an_intrinsic_scatter_stands_in_for_errors(read):
    assert (
        len(
            read("lenses.csv", "mass_err", "other", scatter=0.2, columns={"mass_err": None})[
                2
            ].lenses
        )
        == 2
    )
