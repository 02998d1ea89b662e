"""Mocks in bulk, and the report's numbers, beside values that share no code with them."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cobaya import run
from cobaya.model import get_model
from cobaya.yaml import yaml_dump
from scipy import stats
from scipy.optimize import brentq
from scipy.special import ndtr

from oracles import brute_force, mocks
from support import FIDUCIAL, calibration
from support.models import build, info, ln_like, survey, write_csv

NAMES = ("signal_amplitude", "signal_slope", "signal_evolution", "signal_scatter")
RELATION = dict(zip(NAMES, (4.1, 1.68, 0.65, 0.18), strict=True))
SURVEY = {"catalogue": "found.csv", "z_edges": [0.25, 2.0], "threshold": 5}


def written(blocks):
    Path("run.yaml").write_text(yaml_dump(blocks))
    return "run.yaml"


def columns(path):
    rows = list(csv.DictReader(x for x in Path(path).read_text().splitlines() if x[0] != "#"))
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def haloes(relation):
    world = brute_force.universe(**FIDUCIAL)
    per_ln_mass = partial(world.per_ln_mass, mdef="500c", c200c=calibration.true_concentration())
    return brute_force.haloes_by_signal(world, per_ln_mass, relation, np.linspace(0.2, 2.1, 50))


def above(spline, z, signal, depth=1.0, freedom=3):
    """Haloes per square degree and unit z that are detected above a signal."""
    ln_zeta = np.linspace(np.log(2), 5.5, 1201)
    chance = ndtr(np.sqrt(np.exp(2 * ln_zeta) + freedom) - signal)
    return np.trapezoid(np.exp(spline(z, ln_zeta - np.log(depth))) * chance, ln_zeta)


@pytest.mark.parametrize(("f_NL", "scatter"), [(800, 0.18), (0, 0.5)])
def test_mock_detections_in_bulk(cmemu, f_NL, scatter):
    relation = RELATION | {"signal_scatter": scatter}
    options = SURVEY | {"area_deg2": 40000, "sample_variance": False}
    cmemu(f"mock {written(info('ExtremeDetections', options, f_NL=f_NL, **relation))}")
    rng, ours = np.random.default_rng(0), columns("found.csv")
    z, mass = calibration._sky(4e13).set_f_NL(f_NL).draw(rng, 0, share=16)
    signal = mocks.detect(rng, z, mass, relation.values())
    assert abs(len(ours["z"]) - (signal > 5).sum()) < 3.5 * np.sqrt(2 * len(ours["z"]))
    for key, theirs in (("z", z), ("signal", signal)):
        assert stats.ks_2samp(ours[key].astype(float), theirs[signal > 5]).pvalue > 0.003


def test_mock_masses_in_bulk(cmemu):
    options = survey(
        "found.csv", threshold=5e14, scatter=0.25, area_deg2=40000, sample_variance=False
    )
    cmemu(f"mock {written(info('ExtremeClusters', options, f_NL=-600, mass_bias=1.2))}")
    z, mass = calibration._sky(8e13).set_f_NL(-600).draw(np.random.default_rng(0), 0.25, share=16)
    ours, kept = columns("found.csv"), 1.2 * mass > 5e14
    assert abs(len(ours["z"]) - kept.sum()) < 3.5 * np.sqrt(2 * kept.sum())
    for key, theirs in (("z", z), ("mass", 1.2 * mass)):
        assert stats.ks_2samp(ours[key].astype(float), theirs[kept]).pvalue > 0.003


def test_mock_false_detections_fall_off_as_their_field_says(cmemu, in_tmp):
    write_csv(in_tmp / "fields.csv", field=["a"], area_deg2=25, alpha=1e5, beta=4)
    cmemu(
        f"mock {written(info('ExtremeDetections', SURVEY | {'fields': 'fields.csv'}, **RELATION))}"
    )
    found = columns("found.csv")
    signal = found["signal"][found["z"].astype(float) == 0].astype(float)
    assert len(signal) == pytest.approx(1000, abs=110)
    assert stats.kstest(signal, "expon", (5, 1 / 4)).pvalue > 0.01


@pytest.mark.parametrize("freedom", [0, 8])
def test_the_freedom_of_the_search_raises_every_signal(in_tmp, freedom):
    write_csv(in_tmp / "found.csv", signal=[6.0], z=0.5)
    options = SURVEY | {"area_deg2": 10, "search_freedom": freedom, "sample_variance": False}
    ours, (expected, _) = build("ExtremeDetections", options, **RELATION).loglike({})
    spline, z = haloes(RELATION.values()), np.linspace(0.25, 2, 141)
    theirs = 10 * np.trapezoid(above(spline, z, 5, freedom=freedom), z)
    weaker, stronger = (above(spline, 0.5, x, freedom=freedom)[0] for x in (5.99, 6.01))
    assert expected == pytest.approx(theirs, rel=5e-3)
    assert ours == pytest.approx(np.log(10 * (weaker - stronger) / 0.02) - theirs, abs=0.02)


def test_the_report_of_a_survey(cmemu, in_tmp):
    """It has two fields of different depth, and false detections that are never real."""
    rng, spline = np.random.default_rng(0), haloes(RELATION.values())
    signal = np.append([30, 14], 5 + rng.exponential(1.5, 38))
    z, field = np.append(rng.uniform(0.3, 1.1, 30), np.zeros(10)), np.arange(40) % 2
    write_csv(
        in_tmp / "found.csv", name=np.arange(40), signal=signal, z=z, z_limit=1.99, field=field
    )
    depths, alphas = np.array([1.5, 0.7]), np.array([100, 300])
    write_csv(in_tmp / "f.csv", field=[0, 1], area_deg2=60, depth=depths, alpha=alphas, beta=1)
    options = SURVEY | {"fields": "f.csv", "sample_variance": False}
    cmemu(f"report {written(info('ExtremeDetections', options, **RELATION))}")
    summary = columns("run.report.csv")
    p_values = dict(zip(summary["test"], summary["p-value"].astype(float), strict=True))
    grid = np.linspace(0.25, 1.99, 175)

    def by_field(cut):
        real = [60 * np.trapezoid(above(spline, grid, cut, depth), grid) for depth in depths]
        return real + alphas * 60 / 2500 * np.exp(5 - cut)

    def two_sided(distribution, seen):
        return min(2 * distribution.cdf(seen), 2 * distribution.sf(seen - 1), 1)

    total, per_z = by_field(5).sum(), sum(above(spline, grid, 5, depth) for depth in depths)
    nearer = np.append(0, np.cumsum(per_z[1:] + per_z[:-1]))
    theirs = {
        "counts": two_sided(stats.poisson(total), 40),
        "N(z)": stats.kstest(np.interp(z[:30], grid, nearer / nearer[-1]), "uniform").pvalue,
        "N(>signal)": stats.kstest([by_field(x).sum() / total for x in signal], "uniform").pvalue,
        "candidates": two_sided(stats.binom(40, 9.6 / total), 10),
        "counts by field": 1 - (1 - two_sided(stats.binom(40, by_field(5)[0] / total), 20)) ** 2,
    }
    assert {name: p_values[name] for name in theirs} == pytest.approx(theirs, rel=0.05)
    world, rows = brute_force.universe(**FIDUCIAL), columns("run.report.ExtremeDetections.csv")
    volume = np.trapezoid(world.volume_element(grid), grid)
    for row in (0, 1):
        stronger = 120 * above(spline, z[row], signal[row], depths[row])[0]
        rareness = -np.expm1(-stronger * volume / world.volume_element(z[row]))
        listed = rows["rareness p"][rows["name"] == str(row)].item()
        assert float(listed) == pytest.approx(rareness, rel=0.02)


@pytest.mark.parametrize(("p_value", "verdict"), [(0.004, "It fits"), (0.0015, "does not fit")])
def test_the_verdict_allows_for_the_number_of_tests(cmemu, in_tmp, p_value, verdict):
    """There are four tests, so the line lies at 0.0025. An area sets the p-value of the counts."""
    spline, z = haloes(RELATION.values()), np.linspace(0.25, 2, 141)
    per_area = np.trapezoid(above(spline, z, 5), z)
    signal, measured = mocks.noise_free_detections(spline, 200, np.zeros_like)
    inside = (measured > 0.25) & (measured < 2)
    write_csv(in_tmp / "found.csv", signal=signal[inside], z=measured[inside])
    mean = brentq(lambda mean: 2 * stats.poisson.cdf(inside.sum(), mean) - p_value, 10, 200)
    options = SURVEY | {"area_deg2": float(mean / per_area), "sample_variance": False}
    assert verdict in cmemu(f"report {written(info('ExtremeDetections', options, **RELATION))}")


def test_the_report_weights_the_samples_of_a_chain(cmemu, in_tmp):
    write_csv(in_tmp / "found.csv", signal=[9, 6], z=0.5)
    amplitude = {"signal_amplitude": {"prior": {"min": 2, "max": 8}, "ref": 4, "proposal": 1}}
    blocks = info("ExtremeDetections", SURVEY | {"area_deg2": 15}, **RELATION | amplitude)
    run(written(blocks | {"output": "run", "sampler": {"mcmc": {"max_samples": 200, "seed": 0}}}))
    header, chain = Path("run.1.txt").read_text().splitlines()[0], np.loadtxt("run.1.txt")
    expected = chain[:, header.split()[1:].index("found_expected")]
    chain[:, 0] = np.where(expected > np.median(expected), 50, 1)
    np.savetxt("run.1.txt", chain, header=header[1:])
    cmemu("report run.yaml --burn-in 0")
    ours = float(columns("run.report.csv")["expected"][0])
    assert ours == pytest.approx(np.average(expected, weights=chain[:, 0]), rel=0.04)
    assert ours > 1.15 * expected.mean()


def test_the_order_of_the_rows_changes_nothing_and_signals_come_before_masses(in_tmp):
    rng = np.random.default_rng(0)
    z, mass = rng.uniform(0.3, 0.6, 8), rng.uniform(5e14, 1e15, 8)
    lenses = calibration.mock_lenses(in_tmp, rng, 8, haloes=(z, mass, mass))[0] | {"mdef": "500c"}
    found = {
        "name": [f"lens{i:04}" for i in range(8)],
        "signal": 4.1 * (mass / 4.3e14) ** 1.68,
        "z": z,
    }
    others = survey(write_csv(in_tmp / "far.csv", z=[1.5], mass=6e14, mass_err=1e14))

    def of_lenses(order, **more):
        write_csv(in_tmp / "found.csv", **{key: np.array(x)[order] for key, x in found.items()})
        blocks = info("ClusterShear", lenses, **RELATION)
        blocks["theory"]["cobaya_cmemu.MassFunction"] = None
        blocks["likelihood"] |= more | {
            "cmemu_likelihoods.ExtremeDetections": SURVEY | {"area_deg2": 50}
        }
        return get_model(blocks).loglikes({})[0][0]

    first = of_lenses(np.arange(8))
    assert of_lenses(rng.permutation(8)) == pytest.approx(first, abs=1e-9)
    masses = {"cmemu_likelihoods.ExtremeClusters": others | {"eddington_corrected": True}}
    assert of_lenses(np.arange(8), **masses) == pytest.approx(first, abs=1e-9)
    assert abs(ln_like(build("ClusterShear", lenses)) - first) > 0.01
