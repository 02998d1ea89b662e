"""`cmemu train` on what simulators have, against means that are worked out here."""

import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from cobaya_cmemu import Cosmology, concentration
from cobaya_cmemu.cli import main
from cobaya_cmemu.emulator import Emulator
from cobaya_cmemu.io import formats

from support import EXOTIC, ROOT
from support.models import build, ln_like, write_csv

FIXED = "--fixed H0=70 ombh2=0.022 omch2=0.125 ns=0.96"
OUT = "-o mine.npz --force --no-leave-one-out"
MASS = np.geomspace(2e13, 5e14, 4)
SIGMA8 = np.linspace(0.6, 1, 5)
# Written by `cmemu train` from `haloes(20000)` at z = 0 and 1. It must never be regenerated.
FORMAT_2 = ROOT / "tests/emulator_format_2.npz"


def truth(mass, z=0.0, sigma8=0.8):
    return 6 * sigma8 * (mass / 1e14) ** -0.1 / (1 + z) ** 0.6


def haloes(size, z=0.0, sigma8=0.8, scatter=0.25, seed=0):
    """Gaussian about `truth`, so that the mean of ln c is 3% low."""
    rng = np.random.default_rng(seed)
    mass = 10 ** rng.uniform(13, 15, size)
    return mass, truth(mass, z, sigma8) * (1 + scatter * rng.normal(size=size).clip(-3.5, 3.5))


def by_the_paper(mass, c):
    """Eqs. 5 to 7 and the power law through them, at `MASS`."""
    bins = [np.floor(4 * np.log10(mass)) == each for each in range(52, 60)]
    mean_c = [np.average(c[each], weights=mass[each]) for each in bins]
    mean_mass, weights = [mass[each].mean() for each in bins], np.sqrt(np.sum(bins, axis=1))
    return np.exp(
        np.polyval(np.polyfit(np.log(mean_mass), np.log(mean_c), 1, w=weights), np.log(MASS))
    )


def rockstar(path, scale, mass, c, h=0.7, **more):
    """Its columns x, y and z are positions."""
    columns = {"ID": np.arange(len(c)), "Mvir": mass * h, "Rvir": 900.0, "Rs": 900 / c}
    columns |= {"X": 1.0, "Y": 2.0, "Z": np.linspace(0, 2, len(c))} | more
    Path(path).parent.mkdir(exist_ok=True)
    header = (
        f"{' '.join(columns)}\na = {scale:.6f}\nOm = 0.300000; Ol = 0.700000; h = {h:.6f}\n"
        "Units: Masses in Msun / h\nUnits: Radii in kpc / h (comoving)"
    )
    rows = np.column_stack(np.broadcast_arrays(*columns.values()))
    np.savetxt(path, rows, "%.12g", header=header, comments="#")


@pytest.fixture
def trained(cmemu, cosmo):
    def call(line):
        cmemu(f"train {line} {OUT}")
        return concentration.relation(cosmo, "mine.npz")

    return call


@pytest.fixture
def refusal(in_tmp, capsys):
    """Runs a command that must fail, and returns what it said, which may begin with its log."""

    def call(line):
        assert main(shlex.split(line)) == 1
        return capsys.readouterr().err

    return call


@pytest.mark.parametrize("kind", ["", "--kind haloes"])
def test_single_haloes_give_the_mean_of_the_paper_and_their_scatter(trained, monkeypatch, kind):
    monkeypatch.setattr(formats, "_CHARACTERS", 50_000)
    mass, c = haloes(8000)
    write_csv(Path("t.csv"), z=0, mass=mass, c=c)
    relation = trained(f"t.csv --mass-unit Msun {kind}")
    assert_allclose(relation.mean(MASS, 0), by_the_paper(mass, c), rtol=1e-9)
    assert_allclose(relation.scatter(MASS, 0), 0.25 * truth(MASS), rtol=0.04)
    # Eq. 7 gives each halo an error of c, and 1e14 Msun is the middle of the sample.
    assert relation.error(1e14, 0) == pytest.approx(truth(1e14) / np.sqrt(8000), rel=0.03)


def test_a_scatter_that_changes_with_mass_and_redshift_reaches_a_chain(cmemu):
    rng, z = np.random.default_rng(1), np.repeat([0, 1], 30000)
    mass = 10 ** rng.uniform(13, 15, len(z))

    def width(mass, z):
        return (0.15 + 0.05 * z) * (mass / 1e14) ** -0.1

    c = truth(mass, z) * (1 + width(mass, z) * rng.normal(size=len(z)).clip(-3.9, 3.9))
    Table({"z": z, "mass": mass, "c": c}).write("t.fits")
    assert "The scatter of c is" in cmemu(f"train t.fits --mass-unit Msun {OUT}")
    ln_like(model := build(concentration={"model": "mine.npz"}))
    for each in (0, 1):
        expected = width(MASS, each) * truth(MASS, each)
        assert_allclose(model.provider.get_concentration_scatter(MASS, each), expected, rtol=0.03)
    row = cmemu("concentration --model mine.npz --mass 1e14 --compare").splitlines()[1]
    assert float(row.split()[3]) == pytest.approx(0.15 * 4.8, rel=0.03)


def test_one_simulation_is_served_at_any_cosmology(trained):
    write_csv(Path("t.csv"), z=0, mass=MASS, c=truth(MASS))
    trained(f"t.csv {FIXED} sigma8=0.8")
    relation = concentration.relation(Cosmology.emulated(**EXOTIC), "mine.npz")
    assert_allclose(relation.mean(MASS, 0), truth(MASS))
    assert_allclose(relation.scatter(MASS, 0), truth(MASS) / 3)
    assert (relation.error(MASS, 0) < 1e-4).all()


def test_a_file_of_format_2_still_opens(cosmo):
    relation = concentration.relation(cosmo, FORMAT_2)
    assert_allclose(relation.mean(MASS, 1), truth(MASS, 1), rtol=0.01)
    assert_allclose(relation.scatter(MASS, 1), 0.25 * truth(MASS, 1), rtol=0.03)


def test_rockstar_lists_without_their_subhaloes(trained, refusal, caplog):
    mass, c = haloes(3000)
    # Halo 0 is a parent too.
    parent = np.where(np.arange(3000) % 3, -1, np.arange(3000) % 2)
    rockstar("out_0.list", 0.5, mass, np.where(parent < 0, c / 2, 30), PID=parent)
    rockstar("out_1.list", 1.0003, mass, np.where(parent < 0, c, 30), PID=parent)
    relation = trained("out_0.list out_1.list --column parent=PID")
    expected = by_the_paper(mass[parent < 0], c[parent < 0])
    assert_allclose(relation.mean(MASS, [[0], [1]], "vir"), [expected, expected / 2], rtol=1e-8)
    assert "1000 subhaloes" in caplog.text
    trained("out_1.list")
    assert "subhaloes count too" in caplog.text
    for options, message in (
        ("--mass-unit Msun", "in 'Msun / h', but would be read in 'Msun'"),
        ("--mdef 200c", "Mvir would be read as 200c"),
        ("--fixed H0=60", "has h = 0.7"),
        ("--redshift 0.5", "is at z = 0"),
        ("out_1.list", "given twice"),
    ):
        assert message in refusal(f"train out_1.list {options} {OUT}")


def test_lists_of_two_cosmologies_are_not_merged(refusal):
    rockstar("a.list", 1, *haloes(50))
    rockstar("b.list", 1, *haloes(50), h=0.6)
    assert "another cosmology" in refusal(f"train a.list b.list {OUT}")


def test_a_position_is_no_redshift_and_a_failed_fit_no_halo(trained, caplog):
    mass, c = haloes(600)
    listed = np.r_[np.nan, -2.5, 0, c[3:]]
    write_csv(Path("t.csv"), model="A", scale=0.5, x=1, y=2, z=c / 9, mass=mass, c=listed)
    assert_allclose(
        trained("t.csv --mass-unit Msun").mean(MASS, 1), by_the_paper(mass[3:], c[3:]), rtol=1e-9
    )
    assert "3 haloes that have no mass or no concentration" in caplog.text


def test_c200c_from_virial_radii(trained):
    mass, c = haloes(300, scatter=0.15)

    def inside(x):
        return np.log1p(x) - x / (1 + x)

    # Bryan & Norman's overdensity at a density of 0.3.
    ratio = (18 * np.pi**2 - 82 * 0.7 - 39 * 0.49) / 200
    cvir = np.array(
        [brentq(lambda x, y=y: inside(x) / x**3 - ratio * inside(y) / y**3, 0.1, 99) for y in c]
    )
    rockstar("t.list", 1, mass * inside(cvir) / inside(c), cvir, M200c=0.7 * mass)
    relation = trained("t.list --column mass=M200c")
    assert_allclose(relation.mean(MASS, 0, "200c"), by_the_paper(mass, c), rtol=1e-4)


def test_a_folder_for_each_model_whose_snapshots_differ_a_little(trained):
    write_csv(Path("design.csv"), model=list("ABCDE"), sigma8=SIGMA8)
    for model, sigma8, shift in zip("ABCDE", SIGMA8, [0.02, -0.02, 0.03, 0, -0.03], strict=True):
        for number, z in enumerate([0, 0.5 + shift, 1 - shift]):
            rockstar(f"{model}/out_{number}.list", 1 / (1 + z), *haloes(400, z, sigma8, 0))
    files = " ".join(map(str, Path().glob("*/*.list")))
    relation = trained(f"{files} --cosmologies design.csv {FIXED}")
    assert Emulator.load("mine.npz").metadata["z"] == [0, 0.5, 1.03]
    z = np.array([[0], [0.5], [1.03]])
    assert_allclose(relation.mean(MASS, z, "vir"), truth(MASS, z), rtol=3e-3)


def test_an_hdf5_group_with_its_own_names_and_units(trained, refusal):
    mass, c = haloes(2000)
    with h5py.File("t.hdf5", "w") as file:
        file["Group/M_Crit"], file["Group/R"] = np.float32(mass * 0.7e-10), np.full(2000, 2.0)
        file["Group/Rs"], file["Group/Pos"] = 2 / c, np.zeros((2000, 3))
        file["Group/Len"], file["Subhalo/Len"] = np.arange(2000), np.arange(5)
        file["Group/M_Crit"].attrs["unit"] = "1e10 Msun/h"
    line = "t.hdf5[Group] --column mass=M_Crit radius=R --select 'Len >= 500'"
    assert "--redshift" in refusal(f"train {line} {OUT}")
    assert "have an h" in refusal(f"train {line} --redshift 0.3 {OUT}")
    relation = trained(f"{line} --redshift 0.3 --fixed h=0.7")
    assert_allclose(relation.mean(MASS, 0.3), by_the_paper(mass[500:], c[500:]), rtol=1e-6)


def binned(name="t.csv", **changes):
    sigma8, mass = SIGMA8.repeat(4), np.tile(MASS, 5)
    columns = {"model": np.repeat(list("ABCDE"), 4), "sigma8": sigma8, "z": 0, "mass": mass}
    write_csv(Path(name), **columns | {"c": truth(mass, 0, sigma8)} | changes)


def test_the_columns_mdef_and_mass_unit(trained, refusal):
    binned(mass=np.tile(MASS, 5) * 0.7, mdef="500c", mass_unit="Msun/h")
    assert_allclose(trained(f"t.csv {FIXED}").mean(MASS, 0, "500c"), truth(MASS), rtol=1e-3)
    binned(mdef=["500c"] * 16 + ["200c"] * 4)
    assert "mix 200c and 500c" in refusal(f"train t.csv {FIXED} {OUT}")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"w": np.linspace(-1.2, -0.8, 5).repeat(4)}, "has w = -1.2 for the model A"),
        ({"sigma8": 0.7}, "has sigma8 = 0.7 for the model A"),
        ({"feedback": np.arange(5).repeat(4)}, "feedback changes from model to model"),
    ],
)
def test_the_measurements_must_not_know_more_than_the_cosmologies(refusal, changes, message):
    write_csv(Path("design.csv"), model=list("ABCDE"), sigma8=SIGMA8)
    binned(**changes)
    assert message in refusal(f"train t.csv --cosmologies design.csv {FIXED} {OUT}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--degree 0", "--degree"),
        ("--components 0", "--components"),
        ("--seed -1", "--seed"),
        ("--systematic-error -1", "--systematic-error"),
        ("--mass-range 13 15", "--mass-range"),
        ("--bin-width 0", "bin_width"),
        ("--mdef 500", "mass definition"),
        ("--mass-unit kpc", "mass_unit"),
        ("--fixed sigma_8=1", "Did you mean sigma8"),
        ("--range s=0:1", "Unknown parameter"),
        ("--column m=M", "key in columns"),
    ],
)
def test_a_bad_option_is_refused_before_the_table_is_opened(refusal, options, message):
    assert message in refusal(f"train absent.csv {OUT} {options}")


def test_no_halo_is_fitted_before_the_last_row_and_the_design_are_checked(refusal, monkeypatch):
    monkeypatch.setattr("cobaya_cmemu.training.nfw_fit.fit_haloes", None)
    sigma8, radius = np.meshgrid([0.7, 0.8], np.geomspace(0.05, 3, 30), indexing="ij")
    columns = {"sigma8": sigma8.ravel(), "z": 0, "halo": 1, "radius": radius.ravel()}
    for last, message in ((-5, "row 60"), (1e13, "There are 2 models")):
        write_csv(Path("t.csv"), **columns, shell_mass=[1e13] * 59 + [last], particle_mass=1e9)
        assert message in refusal(f"train t.csv --kind profiles {FIXED} {OUT}")


def test_failed_fits_are_left_out_and_an_axis_ratio_is_no_concentration(trained, refusal, caplog):
    mass, c = haloes(3000)
    failed = np.arange(3000) < 3
    write_csv(Path("box.csv"), mass=mass, c=np.where(failed, 90, c))
    relation = trained("box.csv --mass-unit Msun --kind haloes --redshift 0")
    assert_allclose(relation.mean(MASS, 0), by_the_paper(mass[3:], c[3:]), rtol=1e-8)
    assert "3 haloes that have no mass or no concentration, or whose fit failed" in caplog.text
    write_csv(Path("box.csv"), mass=mass[:40], c=c[:40] / 10)
    assert "an axis ratio" in refusal(f"train box.csv --kind haloes --redshift 0 {OUT}")


def test_the_unit_in_the_header_of_a_merger_tree_is_read_or_asked_for(trained, refusal):
    mass, c = haloes(500)
    rows = "".join(f"1.0 {0.7 * m} {300 * x} 300\n" for m, x in zip(mass, c, strict=True))
    header = (
        "#scale(0) mvir(1) rvir(2) rs(3)\n#Omega_M = 0.300000; Omega_L = 0.700000; h0 = 0.700000\n"
    )
    Path("hlist.list").write_text(f"{header}#Mvir: Halo mass (Msun/h).\n{rows}")
    assert_allclose(trained("hlist.list").mean(MASS, 0, "vir"), by_the_paper(mass, c), rtol=1e-8)
    trees = "".join(f"#tree {number}\n{row}\n" for number, row in enumerate(rows.splitlines()))
    Path("tree.dat").write_text(f"{header}500\n{trees}")
    assert "Give one of those as --mass-unit" in refusal(f"train tree.dat {OUT}")
    relation = trained("tree.dat --mass-unit Msun/h")
    assert_allclose(relation.mean(MASS, 0, "vir"), by_the_paper(mass, c), rtol=1e-8)
