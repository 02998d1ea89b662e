"""The most massive galaxies, against brute force on CAMB and on independent mocks."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.yaml import yaml_dump_file
from scipy import stats
from scipy.optimize import brentq

from cobaya_cmemu import Cosmology, InputError, extremes, mass_function, runs
from cobaya_cmemu.cli import main
from cobaya_cmemu.io.catalogue import read_catalogue

from oracles import brute_force, colossus_fits
from support import EXOTIC, FIDUCIAL, calibration, galaxies, models
from support.models import build, info, ln_like, write_csv

Z, LOG_MASS, DEX = np.array([[7.4, 8.1, 9.2], [10.2, 9.7, 9.5], [0.1, 0.2, 0.15]])


@pytest.fixture
def listed(in_tmp):
    table = write_csv(Path("found.csv"), z=Z, mass=LOG_MASS, mass_err=DEX)
    return galaxies.options(table, top=3)


@pytest.mark.parametrize(("theory", "cosmology"), [(models.FAST, FIDUCIAL), (models.CAMB, EXOTIC)])
def test_against_brute_force_within_20_of_the_peak(listed, theory, cosmology):
    names = "stellar_fraction", "mass_scatter", "f_NL"
    camb = {"camb": {"extra_args": {"dark_energy_model": "ppf"}}} if "camb" in theory else {}
    values = cosmology | models.free(*names)
    model = build("ExtremeClusters", listed, cosmology=theory | camb, **values)
    points = np.random.default_rng(0).uniform([0.02, 0, -200], [0.2, 0.5, 200], (12, 3))
    ours = np.array([ln_like(model, **dict(zip(names, x, strict=True))) for x in points])
    near = ours > ours.max() - 20
    # In Cobaya, CAMB's own coarse integral for sigma8 scales the spectrum, so take that spectrum.
    results = model.provider.get_CAMBdata() if camb else None
    world = brute_force.Universe(results, lightest=3e7) if camb else galaxies.universe(cosmology)
    theirs = [
        brute_force.extremes_ln_likelihood(
            world,
            None,
            mass=10**LOG_MASS,
            z=Z,
            width=np.hypot(DEX * math.log(10), scatter),
            z_edges=galaxies.WINDOW,
            area_deg2=galaxies.AREA,
            mdef="vir",
            f_NL=f_NL,
            mass_bias=fraction * galaxies.baryon_share(cosmology),
            lightest=1e8,
        )[0]
        for fraction, scatter, f_NL in points[near]
    ]
    assert near.sum() >= 4
    assert ours[near] == pytest.approx(theirs, abs=0.02)


def test_intervals_cover_on_mocks_with_structure_and_a_wrong_mass_function(tmp_path):
    inside_68, inside_95 = calibration.coverage(galaxies.fraction_ranks(tmp_path, 40, seed=0))
    # Each bound is 2.5 sd of the binomial distribution.
    assert 20 <= inside_68 <= 34
    assert inside_95 >= 35


def test_cosmic_variance_is_as_published():
    assert np.abs(list(galaxies.over_moster().values())) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("unit", "stated", "mass", "error"),
    [
        ("log10(Msun)", None, LOG_MASS, DEX),
        ("log10(Msun/h)", None, LOG_MASS + math.log10(0.7), DEX),
        (None, "dex(solMass)", LOG_MASS, DEX),
        ("1e10 Msun", None, 10 ** (LOG_MASS - 10), 10 ** (LOG_MASS - 10) * DEX * math.log(10)),
    ],
)
def test_masses_may_be_logarithms(in_tmp, unit, stated, mass, error):
    Table({"z": Z, "mass": mass, "mass_err": error}, units={"mass": stated}).write("t.ecsv")
    found = read_catalogue("t.ecsv", mdef="stellar", mass_unit=unit)
    assert found.mass(0.7) == pytest.approx(10**LOG_MASS)
    assert found.fractional_error == pytest.approx(DEX * math.log(10))


@pytest.mark.parametrize(
    ("mass", "mdef", "unit", "message"),
    [
        (LOG_MASS, "stellar", "Msun", r"it is log10\(Msun\)"),
        (10**LOG_MASS, "stellar", "log10(Msun)", "no logarithm"),
        (LOG_MASS, ["stellar", "vir", "vir"], "log10(Msun)", "mixes galaxies with haloes"),
    ],
)
def test_a_slip_in_the_table_is_named(in_tmp, mass, mdef, unit, message):
    write_csv(Path("t.csv"), z=Z, mass=mass, mass_err=DEX, mdef=mdef)
    with pytest.raises(InputError, match=message):
        read_catalogue("t.csv", mdef=None, mass_unit=unit)


def test_what_galaxies_cannot_have_is_refused(listed):
    with pytest.raises(LoggedError, match="stellar_fraction"):
        build("ExtremeClusters", listed)
    with pytest.raises(LoggedError, match="cannot be undone"):
        build("ExtremeClusters", listed | {"eddington_corrected": True}, stellar_fraction=0.2)
    blocks = info("ExtremeClusters", listed, stellar_fraction=0.2, mass_bias=0.8)
    blocks["likelihood"]["spt"] = {"class": "cmemu_likelihoods.ExtremeClusters", **models.SPT}
    with pytest.raises(LoggedError, match="would share mass_bias"):
        get_model(blocks)
    model = build("ExtremeClusters", listed, **models.free("stellar_fraction"))
    assert ln_like(model, stellar_fraction=1.1) == -np.inf


@pytest.mark.parametrize(("model", "efficiency"), [("castro23", 0.49), ("yung24", 0.60)])
def test_the_efficiency_that_one_galaxy_needs(capsys, model, efficiency):
    def p_value(fraction):
        galaxy = f"--mass 10.9 --mass-err {0.15 / math.log(10)} --z 7.48 --mass-unit log10(Msun)"
        search = f"--area {38 / 3600} --z-min 7 --z-max 10 --mass-function {model}"
        line = f"rareness {galaxy} --mdef stellar --stellar-fraction {fraction} {search} --json"
        assert main(line.split()) == 0
        return json.loads(capsys.readouterr().out)["clusters"][0]["p_value"]

    assert brentq(lambda x: p_value(x) - 0.05, 0.3, 0.9, xtol=1e-3) == pytest.approx(
        efficiency, abs=0.015
    )


def test_mocks_give_back_their_fraction_and_their_report_fits(in_tmp):
    options = galaxies.options("mock.csv", top=40, scatter=0.2)
    fraction = {"prior": {"min": 0.02, "max": 1}, "ref": 0.15}
    blocks = info("ExtremeClusters", options, exact=False, stellar_fraction=fraction)
    yaml_dump_file("run.yaml", blocks)
    grid, ranks = np.linspace(-3.5, -0.5, 31), []
    for seed in range(8):
        assert main(["mock", "run.yaml", "--force", f"--seed={seed}"]) == 0
        model = get_model(blocks)
        heights = [ln_like(model, stellar_fraction=math.exp(x)) for x in grid]
        ranks.append(calibration.posterior_rank(grid, heights, math.log(0.15)))
    assert abs(stats.norm.ppf(ranks).mean()) < 2.5 / math.sqrt(8)
    assert runs.report(blocks).verdict.startswith("It fits")
    assert "does not fit" in runs.report(blocks, at={"stellar_fraction": 0.9}).verdict


def test_the_library_counts_the_haloes_of_those_galaxies():
    cosmo, search = Cosmology.emulated(**FIDUCIAL), {"area_deg2": 0.01, "z_min": 7, "z_max": 10}
    galaxy = extremes.rareness(cosmo, 1e10, 8, mdef="stellar", stellar_fraction=0.2, **search)
    halo = extremes.rareness(cosmo, 5e10 / galaxies.baryon_share(FIDUCIAL), 8, **search)
    assert galaxy.expected == pytest.approx(halo.expected)


def test_a_natural_logarithm_is_not_taken_for_log10(in_tmp):
    Path("t.csv").write_text("z,lnM [1e10 Msun],mass_err\n8,0.7,0.1\n")
    with pytest.raises(InputError, match="ln"):
        read_catalogue("t.csv", mdef="stellar", mass_unit=None, columns={"mass": "lnM"})


def test_yung24_is_that_of_colossus_and_is_refused_for_clusters(cosmo):
    mass = np.geomspace(1e8, 1e12, 9)
    for z in (4, 9, 15):
        theirs = colossus_fits.dn_dlnM(cosmo, mass, z, "vir", "yung24")
        assert mass_function.dn_dlnM(cosmo, mass, z, model="yung24") == pytest.approx(
            theirs, 1e-5, 0
        )
    with pytest.raises(LoggedError, match="yung24 mass function, 4 to 19"):
        ln_like(build("ExtremeClusters", models.SPT, mass_function={"model": "yung24"}))


@pytest.mark.parametrize("unit", ["log10(Msun)", None])
def test_a_logarithm_may_be_both_in_the_name_and_in_the_unit(in_tmp, unit):
    units = {"logM": "dex(solMass)", "e_logM": "dex"}
    Table({"z": Z, "logM": LOG_MASS, "e_logM": DEX}, units=units).write("t.ecsv")
    columns = {"mass": "logM", "mass_err": "e_logM"}
    found = read_catalogue("t.ecsv", mdef="stellar", mass_unit=unit, columns=columns)
    assert found.mass(0.7) == pytest.approx(10**LOG_MASS)


def test_the_slope_of_the_fits_error_leaves_common_early_haloes_alone(cosmo):
    plain = mass_function.HaloAbundance(cosmo)
    tilted = plain.with_parameters(abundance_slope=0.1)
    for z, pivot in ((1, 5e14), (8, 1e9)):
        mass = np.array([pivot, pivot * math.e])
        ratio = tilted.dn_dlnM(mass, z) / plain.dn_dlnM(mass, z)
        assert np.log(ratio) == pytest.approx([0, 0.1], abs=1e-9)
