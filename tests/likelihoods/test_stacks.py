"""Stacks, the tables of dsigma and CLMM, and the error of c(M, z) in lensing."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from cobaya.log import LoggedError
from scipy import special, stats

from cobaya_cmemu import Cosmology, concentration, runs

from support import FIDUCIAL, SHARED, needs_shared, stacks
from support.models import build, free, info, ln_like, write_csv

EDGES = np.geomspace(0.3, 3, 9)
RADIUS = 2 / 3 * np.diff(EDGES**3) / np.diff(EDGES**2)
SIGNAL = stacks.nfw(RADIUS, 3e14, 4, 0.4)


@pytest.fixture
def one(in_tmp):
    """One stack of 3e14 Msun and c = 4."""
    write_csv(in_tmp / "p.csv", radius=RADIUS, delta_sigma=SIGNAL, delta_sigma_err=0.02 * SIGNAL)
    lens = write_csv(in_tmp / "lens.csv", name=["A"], z=0.4)
    return stacks.TRUE | {
        "catalogue": lens,
        "profiles": "p.csv",
        "mdef": "200c",
        "fixed_concentration": 4,
    }


def mass(options, **params):
    return np.exp(stacks.masses_of(options, **params)[0])


def dsigma(path, signal=SIGNAL, **more):
    columns = {"rp_min": EDGES[:-1], "rp_max": EDGES[1:], "n_pairs": np.full(8, 500)}
    columns |= {"ds_raw": signal / 1.2, "ds": signal, "z_s": np.full(8, 1.01), "b": np.full(8, 1.2)}
    units = dict.fromkeys(("ds", "ds_raw", "ds_err"), "solMass/pc2") | {
        "rp_min": "Mpc",
        "rp_max": "Mpc",
    }
    Table(columns | {"ds_err": 0.02 * SIGNAL}, units=units, **more).write(path, overwrite=True)
    return {"profiles": path}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observable": "delta_sigma"}, "needs source redshifts.*observable: true_delta_sigma"),
        ({"z_source": 1}, "has no sources"),
        ({"comoving": None}, "comoving must be set.*`comoving: false`"),
        ({"mass_spread": 0.5, "stacked": False}, "Set stacked: true"),
        ({"mass_spread": [0.1, 0.2]}, "mass_spread must be a finite number"),
        ({"covariance_samples": 50}, "needs `covariance`"),
        ({"delta_sigma_unit": "Msun/Mpc"}, "Unknown delta_sigma_unit"),
    ],
)
def test_what_cannot_be_guessed_is_asked_for(one, changes, message):
    with pytest.raises(LoggedError, match=message):
        build("ClusterShear", one | changes)


@pytest.mark.parametrize("path", ["stack.ecsv", "stack.fits"])
def test_a_table_of_dsigma_loads_as_written_and_its_metadata_must_agree(one, path):
    assert mass(one | dsigma(path, meta={"comoving": False})) == pytest.approx(3e14, rel=0.015)
    with pytest.raises(LoggedError, match="says that it is comoving"):
        mass(one | dsigma(path, meta={"comoving": True}))
    with pytest.raises(LoggedError, match="already holds the boost"):
        mass(one | dsigma(path) | {"profile_columns": {"boost": "b"}})
    angles = {"rp_min": EDGES[:-1], "rp_max": EDGES[1:], "n_pairs": 99, "DS": SIGNAL, "ds_err": 1}
    bare = one | {"profiles": write_csv(Path("bare.csv"), **angles), "radius_unit": "arcmin"}
    for changes, message in (({"comoving": None}, "even in bins of angle"), ({}, "may hold an h")):
        with pytest.raises(LoggedError, match=message):
            mass(bare | changes)
    raw = {"profile_columns": {"delta_sigma": "ds_raw", "boost": "b"}}
    assert mass(one | dsigma(path) | raw) == pytest.approx(3e14, rel=0.015)


def test_tables_of_clmm_load_with_one_file_each_and_an_empty_bin(one, in_tmp, caplog):
    for name, true_mass in (("A", 3e14), ("B", 8e14)):
        signal = np.where(np.arange(8) == 2, np.nan, 1e12 * stacks.nfw(RADIUS, true_mass, 4, 0.4))
        columns = {"radius_min": EDGES[:-1], "radius": RADIUS + 0 * signal, "radius_max": EDGES[1:]}
        columns |= {"gt": signal, "gt_err": 0.02 * signal, "z": np.ones(8) * 1.1}
        table = Table(columns | {"n_src": 40 * (signal > 0)}, meta={"bin_units": "Mpc"})
        table.write(f"{name}.ecsv")
        np.savetxt(f"{name}.txt", np.diag(0.02 * signal) ** 2)
    one |= {
        "profiles": "{name}.ecsv",
        "catalogue": write_csv(in_tmp / "l.csv", name=["A", "B"], z=0.4),
    }
    one |= {"profile_columns": {"delta_sigma": "gt", "delta_sigma_err": "gt_err"}}
    with pytest.raises(LoggedError, match="far too large for Msun/pc"):
        mass(one)
    one["delta_sigma_unit"] = "Msun/Mpc^2"
    assert mass(one) == pytest.approx([3e14, 8e14], rel=0.015)
    assert mass(one | {"covariance": "{name}.txt"}) == pytest.approx(mass(one), rel=1e-9)
    with pytest.raises(LoggedError, match="is in 'Mpc', but would be read in 'kpc'"):
        mass(one | {"radius_unit": "kpc"})
    with pytest.raises(LoggedError, match="no column name, but there are 2 lenses"):
        mass(one | {"profiles": "A.ecsv"})


@pytest.mark.parametrize(
    ("unit", "size"), [("solMass/Mpc2", 1e-12), ("kg/m2", 478.84), ("solMass/kpc2", 1e-6)]
)
def test_delta_sigma_may_have_any_unit_that_the_file_states(one, unit, size):
    columns = {
        "radius": RADIUS,
        "delta_sigma": SIGNAL / size,
        "delta_sigma_err": 0.02 * SIGNAL / size,
    }
    Table(columns, units={"delta_sigma": unit, "delta_sigma_err": unit}).write("p.ecsv")
    assert mass(one | {"profiles": "p.ecsv"}) == pytest.approx(mass(one), rel=1e-4)


@needs_shared
def test_dsigmas_own_files_load(one):
    for path in SHARED.glob("dsigma/*.ecsv"):
        options = {
            "profiles": str(path),
            "observable": "delta_sigma",
            "z_source": 1,
            "comoving": True,
        }
        assert 1e12 < mass(one | options | {"radius_max": 1})[0] < 1e14


@pytest.mark.parametrize("spread", [0.3, 1.2])
def test_a_stack_gives_the_mean_mass_of_its_members(one, in_tmp, spread):
    relation = concentration.relation(Cosmology.emulated(**FIDUCIAL), "stacked")
    members = 1e14 * np.exp(spread * stats.norm.ppf((np.arange(4000) + 0.5) / 4000))[:, None]
    signal = stacks.nfw(RADIUS, members, relation.mean(members, 0.4), 0.4).mean(axis=0)
    write_csv(in_tmp / "p.csv", radius=RADIUS, delta_sigma=signal, delta_sigma_err=0.01 * signal)
    one |= {"fixed_concentration": None, "concentration_error": False}
    assert mass(one | {"mass_spread": spread}) == pytest.approx(members.mean(), rel=0.005)
    assert mass(one) < (1 - 0.15 * spread**2) * members.mean()
    mock = runs.mock(info("ClusterShear", one | {"mass_spread": spread}), folder="mock").run
    assert runs.report(mock).fits


@needs_shared
def test_the_masses_of_n_body_stacks_and_the_concentrations_of_another_box(tmp_path):
    """The first is calibration, since MDPL2 helped to set the outskirts. The second is not."""
    spread, ratio = stacks.mdpl2(tmp_path)
    assert np.abs(ratio[spread <= 1] - 1).max() < 0.05
    assert np.sqrt(np.mean(stacks.fox() ** 2)) < 0.03


def test_stacks_are_not_pooled_and_single_lenses_may_opt_out(in_tmp):
    masses = np.array([1.2e15, *[1e14] * 8])[:, None]
    signal = stacks.nfw(RADIUS, masses, 4, 0.3)
    _, options = stacks._write(in_tmp, RADIUS, signal, 0.5 * signal)
    options["fixed_concentration"] = 4
    assert mass(options)[0] == pytest.approx(1.2e15, rel=0.1)
    assert mass(options | {"stacked": False})[0] < 1e15
    assert mass(options | {"stacked": False, "population": False}) == pytest.approx(mass(options))
    # One lens alone has the same prior either way.
    alone = options | {"select": "name == s0000"}
    pair = (ln_like(build("ClusterShear", alone | {"population": x})) for x in (True, False))
    assert next(pair) == pytest.approx(next(pair), abs=0.02)


def test_intervals_cover_with_jackknife_covariances(tmp_path):
    options = stacks.with_jackknife(tmp_path, 600, np.random.default_rng(0))
    for samples, width, rejected in ((None, 1.31, 0.1), (45, 1, 0.01)):
        mean, sd = stacks.masses_of(options | {"covariance_samples": samples})
        assert ((mean - np.log(3e14)) / sd).std() == pytest.approx(width, abs=0.08)
        (checks,) = runs.report(
            info("ClusterShear", options | {"covariance_samples": samples})
        ).checks.values()
        share = np.mean([special.chdtrc(x["dof"], x["chi2"]) < 0.01 for x in checks.clusters])
        assert share == pytest.approx(rejected, abs=3 * np.sqrt(rejected / 600))
    with pytest.raises(
        LoggedError, match=r"covariance_samples for 11 radii must be .* at least 14"
    ):
        build("ClusterShear", options | {"covariance_samples": 12})


def test_intervals_cover_if_baryons_change_c(tmp_path):
    honest = stacks.baryon_pulls(tmp_path, 24, np.random.default_rng(0))
    exact = stacks.baryon_pulls(tmp_path, 24, np.random.default_rng(0), concentration_error=False)
    assert np.sqrt(np.mean(honest**2)) < 1.3 < 2 < np.sqrt(np.mean(exact**2))


@pytest.mark.parametrize("stacked", [True, False])
@pytest.mark.parametrize("bias_error", [0, 0.08])
def test_the_error_of_c_is_integrated_out_unless_it_is_sampled(in_tmp, stacked, bias_error):
    """Three lenses of one precise mass share one error, so it acts as shear_c_bias does."""
    signal = stacks.nfw(RADIUS, np.full((3, 1), 3.3e14), np.array([[4.5], [5], [6]]), 0.3)
    names, options = stacks._write(in_tmp, RADIUS, signal, 0.1 * signal)
    write_csv(in_tmp / "lenses.csv", name=names, z=0.3, mass=3e14, mass_err=6e12)
    options |= {"stacked": stacked, "mass_unit": "Msun", "eddington_corrected": True}
    name = "stacked" if stacked else "extended"
    sampled = build("ClusterShear", options, **free("shear_c_bias", "lensing_bias"))
    relation, x = (
        concentration.relation(Cosmology.emulated(**FIDUCIAL), name),
        np.linspace(-5, 5, 41),
    )
    others, grid = x[::2] if bias_error else np.zeros(1), []
    for bias in np.exp(others * bias_error):
        mean, error = relation.mean_and_error(3e14 * bias, 0.3)
        grid.append(
            [ln_like(sampled, shear_c_bias=c, lensing_bias=bias) for c in np.exp(x * error / mean)]
        )
    weights = np.outer(special.softmax(-(others**2) / 2), special.softmax(-(x**2) / 2))
    ours = ln_like(build("ClusterShear", options | {"lensing_bias_error": bias_error}))
    assert ours == pytest.approx(special.logsumexp(grid, b=weights), abs=0.03)


def test_a_fraction_above_one_rejects_the_point(one):
    prior = {"prior": {"dist": "norm", "loc": 0.25, "scale": 0.5}}
    model = build("ClusterShear", one | {"miscentring_scale": 0.2}, miscentred_fraction=prior)
    assert (
        ln_like(model, miscentred_fraction=1.1) == -np.inf < ln_like(model, miscentred_fraction=1)
    )
    with pytest.raises(LoggedError, match="from 0 to 1"):
        ln_like(build("ClusterShear", one | {"miscentring_scale": 0.2}, miscentred_fraction=1.1))


def test_the_mock_of_a_true_delta_sigma_can_be_read_even_in_the_core(one, in_tmp):
    signal = stacks.nfw(RADIUS / 6, 1e15, 4, 0.4)
    write_csv(
        in_tmp / "p.csv", radius=RADIUS / 6, delta_sigma=signal, delta_sigma_err=0.01 * signal
    )
    (drawn,) = runs.mock(info("ClusterShear", one), folder="mock").run["likelihood"].values()
    ln_mass, error = stacks.masses_of({key: x for key, x in drawn.items() if key != "class"})
    assert np.exp(ln_mass) == pytest.approx(1e15, rel=0.04)
    assert error == pytest.approx(stacks.masses_of(one)[1], rel=0.03)


@pytest.mark.parametrize(
    "mark",
    [
        (0, np.inf),
        (0, 0),
        (-99, -99),
        (-1, -1),
        (-999, 1),
        (0, -99.9),
        ("-nan", "-nan"),
        (0, "Infinity"),
        (0, ""),
    ],
)
def test_a_bin_that_is_marked_as_empty_is_left_out(one, caplog, mark):
    empty = np.arange(8) == 3
    signal, error = np.where(empty, np.c_[list(mark)], [SIGNAL, 0.02 * SIGNAL])
    write_csv(Path("p.csv"), radius=RADIUS, delta_sigma=signal, delta_sigma_err=error)
    assert mass(one) == pytest.approx(3e14, rel=0.015)
    assert "1 empty bins are left out" in caplog.text


@pytest.mark.parametrize("value", [0, -1, -9])
def test_a_round_signal_with_a_real_error_is_a_measurement(one, caplog, value):
    signal, error = np.r_[SIGNAL[:-1], value], np.r_[0.02 * SIGNAL[:-1], 20]
    write_csv(Path("p.csv"), radius=RADIUS, delta_sigma=signal, delta_sigma_err=error)
    assert mass(one) == pytest.approx(3e14, rel=0.015)
    assert "empty" not in caplog.text


@pytest.mark.parametrize("variance", [0, np.nan, np.inf])
def test_a_bin_with_no_variance_is_named(one, variance):
    np.savetxt("c.txt", np.diag(np.where(np.arange(8) == 3, variance, 1)))
    with pytest.raises(LoggedError, match=r"row 4.*no positive variance"):
        build("ClusterShear", one | {"covariance": "c.txt"})
