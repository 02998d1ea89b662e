"""Each option of `cmemu rareness`, against halo counts straight from CAMB."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from colossus.cosmology.cosmology import cosmologies
from scipy import stats
from scipy.integrate import simpson

from cobaya_cmemu.cli import main

from oracles import brute_force
from support import EXOTIC, FIDUCIAL
from support.models import write_csv

ONE = "--mass 2e15 --mass-err 3e14 --z 0.6 --mdef vir"
TABLE = "t.csv --mdef vir --mass-unit Msun --no-eddington-corrected"


def expected_count(
    mass=2e15, z=0.6, scatter=0.15, sky=1.0, search=(0, 3), parameters=FIDUCIAL, **models
):
    """The search's volume, times the density of haloes observed above `mass` at `z`."""
    world = brute_force.universe(**parameters)
    near, far = (world.results.comoving_radial_distance(each) for each in search)
    true = np.geomspace(mass / 20, 3e16, 2000)
    if models.get("model") == "tinker08":
        f = brute_force.tinker(world.sigma(true, z), z, 500 / world.omega(z))
        density = -world.rho / true * world.slope(true, z) * f
    else:
        density = world.dn_dlnM(true, z, **models)
    above = simpson(density * stats.norm.cdf(np.log(true / mass) / scatter), x=np.log(true))
    return sky * 4 * np.pi / 3 * (far**3 - near**3) * above


@pytest.fixture
def scored(cmemu):
    def call(options, parameters=FIDUCIAL):
        cosmology = " ".join(f"--{name} {value}" for name, value in parameters.items())
        return json.loads(cmemu(f"rareness {options} --json {cosmology}"))["clusters"]

    return call


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ("", {}),
        ("--no-eddington-corrected", {}),
        ("--mass 3e15", {"mass": 3e15, "scatter": 0.1}),
        ("--mass-err 5e14", {"scatter": 0.25}),
        ("--z 0.9", {"z": 0.9}),
        ("--mass 14 --mass-err 2.1 --mass-unit '1e14 Msun/h'", {}),
        ("--mass-bias 0.8", {"mass": 2.5e15}),
        ("--intrinsic-scatter 0.2", {"scatter": 0.25}),
        ("--area 2500", {"sky": 2500 / 41252.96}),
        ("--z-min 0.5 --z-max 0.8", {"search": (0.5, 0.8)}),
        ("--z-max 5", {"search": (0, 5)}),
        (
            "--z-max 5 --z 3.1 --mass 2e14 --mass-err 3e13",
            {"search": (0, 5), "z": 3.1, "mass": 2e14},
        ),
        ("--f-nl 300", {"f_NL": 300}),
        ("--f_NL -200", {"f_NL": -200}),
        ("--f-nl 500 --non-gaussianity lmsv", {"f_NL": 500, "non_gaussianity": "lmsv"}),
        ("--mass-function sheth_tormen", {"model": "sheth_tormen"}),
        ("--mass-function tinker08 --mdef 500c", {"model": "tinker08"}),
    ],
)
def test_each_option_against_brute_force(scored, options, change):
    (row,) = scored(f"{ONE} {options}")
    assert row["expected"] == pytest.approx(expected_count(**change), rel=0.02)
    assert row["observed_mass"] == pytest.approx(change.get("mass", 2e15))
    assert row["scatter"] == pytest.approx(change.get("scatter", 0.15))


@pytest.mark.parametrize(("z", "z_max"), [(0.6, 0.7), (0.6, 3), (1.2, 3)])
def test_every_cosmological_parameter_arrives(scored, z, z_max):
    """At z = 0.6 the effects of wa nearly cancel, so a second redshift is needed."""
    (row,) = scored(f"{ONE} --z {z} --z-max {z_max}", EXOTIC)
    expected = expected_count(z=z, search=(0, z_max), parameters=EXOTIC)
    assert row["expected"] == pytest.approx(expected, rel=0.02)


def test_the_default_cosmology_is_planck_2018(cmemu):
    ours, theirs = (
        json.loads(cmemu(f"rareness {ONE} --json"))["cosmology"],
        cosmologies["planck18-only"],
    )
    h2 = (ours["H0"] / 100) ** 2
    ours |= {
        "Ob0": ours["ombh2"] / h2,
        "Om0": (ours["ombh2"] + ours["omch2"] + ours["mnu"] / 93) / h2,
    }
    for name in ("H0", "Om0", "Ob0", "sigma8", "ns"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-3)


def test_the_p_value_and_sigma_follow_from_the_count(scored):
    (row,) = scored(f"{ONE} --area 20 --name 'El Gordo'")
    p_value = -np.expm1(-expected_count(sky=20 / 41252.96))
    assert row["name"] == "El Gordo"
    assert row["p_value"] == pytest.approx(p_value, rel=0.02)
    assert row["ln_p_value"] == pytest.approx(np.log(p_value), abs=0.02)
    assert row["sigma"] == pytest.approx(stats.norm.isf(p_value), abs=0.02)


@pytest.mark.parametrize("model", ["castro23", "sheth_tormen"])
def test_the_eddington_correction_is_undone(scored, model):
    world = brute_force.universe(**FIDUCIAL)
    below, above = np.log(world.dn_dlnM(2e15 * np.exp([-0.01, 0.01]), 0.6, model=model))
    observed = 2e15 * np.exp(-(0.15**2) * (above - below) / 0.02)
    (row,) = scored(f"{ONE} --eddington-corrected --mass-function {model}")
    assert observed > 2.2e15
    assert row["observed_mass"] == pytest.approx(observed, rel=1e-3)
    assert row["expected"] == pytest.approx(expected_count(observed, model=model), rel=0.02)


@pytest.fixture
def table(in_tmp):
    columns = {"name": ["near", "far", "middle"], "z": [0.2, 1.0, 0.6], "mass": 2e15}
    write_csv(Path("t.csv"), **columns, mass_err=3e14, UP=6e14, LOW=4e14, snr=[9, 4, 7])


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("", ["far", "middle", "near"]),
        ("--top 2", ["far", "middle"]),
        ("--select 'snr > 5'", ["middle", "near"]),
    ],
)
def test_rows_are_chosen_and_ranked(scored, options, names):
    assert [row["name"] for row in scored(f"{TABLE} {options}")] == names


@pytest.mark.usefixtures("table")
def test_two_columns_make_an_error(scored):
    (row,) = scored(f"{TABLE} --column mass_err=UP,LOW --top 1")
    assert row["expected"] == pytest.approx(expected_count(z=1.0, scatter=0.25), rel=0.02)


def test_the_file_holds_what_is_printed_and_is_overwritten_only_when_asked(cmemu, refusal):
    Path("r.csv").write_text("mine")
    assert "--force" in refusal(f"rareness {ONE} -o r.csv")
    assert not cmemu(f"rareness {ONE} -o r.csv --force")
    (written,) = csv.DictReader(Path("r.csv").read_text().splitlines())
    (printed,) = json.loads(cmemu(f"rareness {ONE} --json"))["clusters"]
    assert written == {key: str(value) for key, value in printed.items()}


def test_a_cluster_nearer_than_the_search_is_refused(refusal):
    assert "outside the search" in refusal(f"rareness {ONE} --z-min 0.7")


def test_the_plot_is_of_the_same_search(cmemu, monkeypatch):
    drawn = []
    monkeypatch.setattr("cobaya_cmemu.cli.rareness.write_picture", lambda *x: drawn.append(x))
    cosmology = " ".join(f"--{name} {value}" for name, value in FIDUCIAL.items())
    search = "--area 755 --z-min 0.6 --z-max 0.9"
    cmemu(f"rareness {ONE} {search} --mass-bias 0.8 --plot r.png {cosmology}")
    ((figure, path),) = drawn
    (ax,) = figure.axes
    assert (path.name, ax.get_xlim(), ax.get_title()) == ("r.png", (0.6, 0.9), "755 deg$^2$")
    assert ax.texts[0].xy == pytest.approx((0.6, 2.5e15))
    assert not ax.texts[0].get_parse_math()
    sky = 755 / 41252.96
    for sigma, curve in zip((2, 3, 5), ax.lines, strict=False):
        z, mass = curve.get_xydata()[5]
        expected = expected_count(mass, z, sky=sky, search=(0.6, 0.9))
        assert expected == pytest.approx(-stats.norm.logcdf(sigma), rel=0.02)
    medians, edges, _ = ax.patches[0].get_data()
    in_first_window = expected_count(medians[0], edges[:2].mean(), sky=sky, search=edges[:2])
    assert in_first_window == pytest.approx(np.log(2), rel=0.02)


def test_a_table_without_errors_needs_an_intrinsic_scatter(scored, refusal):
    write_csv(Path("t.csv"), z=[0.6], mass=2e15)
    (row,) = scored(f"{TABLE} --intrinsic-scatter 0.15")
    assert row["expected"] == pytest.approx(expected_count(), rel=0.02)
    assert "no column mass_err" in refusal(f"rareness {TABLE}")


def test_an_error_that_lacks_its_factor(refusal):
    assert "orders of magnitude apart" in refusal(f"rareness {ONE} --mass-err 3")


def test_the_eddington_correction_of_an_early_galaxy_is_undone(scored):
    search = "--mdef vir --area 0.01 --z-min 7 --z-max 10 --mass-function sheth_tormen"
    (row,) = scored(f"--mass 2e11 --mass-err 8e10 --z 8.5 {search} --eddington-corrected")
    (low,), (high,) = (
        scored(f"--mass {2e11 * np.exp(step)} --mass-err 0 --z 8.5 {search}")
        for step in (-0.1, 0.1)
    )
    # The count above a mass falls nearly as the mass function does, and a little faster.
    slope = np.log(high["expected"] / low["expected"]) / 0.2
    assert np.log(row["observed_mass"] / 2e11) == pytest.approx(-0.16 * slope, rel=0.1)


def test_a_bad_last_row_is_refused_before_the_others_are_scored(refusal, monkeypatch):
    last = {"mass": 2e7, "mass_err": 2e6}
    good = {"z": 0.6, "mass": 2e15, "mass_err": 3e14}
    columns = {key: [value] * 30 + [last.get(key, value)] for key, value in good.items()}
    write_csv(Path("t.csv"), name=np.arange(1, 32), **columns)
    monkeypatch.setattr("cobaya_cmemu.extremes.rarity.rareness", None)
    assert "row 31" in refusal(f"rareness {TABLE}")


def test_a_folder_that_cannot_be_written_in_is_refused_first(refusal):
    Path("file").write_text("")
    assert "Cannot write in" in refusal("rareness absent.csv -o file/deeper/r.csv")


def test_one_noisy_row_is_left_out_and_counted(cmemu, refusal, caplog):
    line = "rareness t.csv --mdef 500c --mass-unit '1e14 Msun' --no-eddington-corrected --json"
    write_csv(Path("t.csv"), name=["p", "q", "r"], z=0.4, mass=[11, 8, 2], mass_err=[1, 1, 2.5])
    assert [each["name"] for each in json.loads(cmemu(line))["clusters"]] == ["p", "q"]
    assert "1 of 3 masses are smaller than their errors" in caplog.text
    write_csv(Path("t.csv"), z=0.4, mass=[11, 8, 2], mass_err=[15, 12, 1])
    assert "Give mass_err in the unit of mass" in refusal(line)
    write_csv(Path("t.csv"), z=0.4, mass=[11, 8, 2], mass_err=[12, 1, 1])
    assert "row 1" in refusal(line)


def test_what_was_assumed_is_printed(capsys):
    assert main(["rareness", "--mass=1e15", "--mass-err=1e14", "--z=1", "--mdef=vir"]) == 0
    said = capsys.readouterr().err
    assert "41253 square degrees, from z = 0 to 3" in said
    assert "H0 = 67.36" in said
