import numpy as np
import pytest
from cobaya.log import LoggedError
from scipy import stats
from scipy.special import logsumexp

from cobaya_cmemu import concentration

from support import calibration
from support.models import build, free, ln_like, write_csv

DATA = {
    "z": [0.2, 0.35, 0.7],
    "mass": np.array([8e14, 2e15, 3e14]),
    "c": np.array([5.9, 2.7, 1.0]),
    "c_err": np.array([1.8, 0.6, 0.5]),
}


def options(tmp_path, **columns):
    table = write_csv(tmp_path / "c.csv", **DATA | {"mass_err": 0.3 * DATA["mass"]} | columns)
    return {"catalogue": table, "mdef": "200c", "mass_unit": "Msun"}


def by_quadrature(relation, errors, bias, scatter, correlation):
    shared, deviation, true_c = (
        np.linspace(-5, 5, 41),
        np.linspace(-5, 5, 61),
        np.linspace(0.004, 16, 2000),
    )
    total = stats.norm.pdf(shared) * 0.25
    for z, mass, c, error in zip(*DATA.values(), strict=True):
        mean, model_error = relation.mean_and_error(mass * np.exp(-0.3 * deviation), z)
        mean = (bias * mean * np.exp(np.outer(shared, model_error / mean)))[..., None]
        intrinsic = stats.norm.pdf(true_c, mean, scatter * mean) / stats.norm.cdf(1 / scatter)
        noise, unit = (
            (np.log(c / true_c) * c / error, error)
            if errors == "lognormal"
            else ((c - true_c) / error, error)
        )
        pairs = np.stack(np.broadcast_arrays(deviation[:, None], noise), axis=-1)
        measured = (
            stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]]).pdf(pairs) / unit
        )
        total = total * np.trapezoid(np.trapezoid(intrinsic * measured, true_c), deviation)
    return np.log(total.sum())


@pytest.mark.parametrize("errors", ["gaussian", "lognormal"])
@pytest.mark.parametrize(
    ("bias", "scatter", "correlation"), [(1, 1 / 3, 0), (1.2, 0.6, -0.6), (0.9, 0.05, 0.4)]
)
def test_against_quadrature(cosmo, tmp_path, errors, bias, scatter, correlation):
    model = build(
        "ClusterConcentrations",
        options(tmp_path, correlation=correlation) | {"c_errors": errors},
        c_bias=bias,
        c_scatter=scatter,
    )
    assert ln_like(model) == pytest.approx(
        by_quadrature(concentration.relation(cosmo), errors, bias, scatter, correlation), abs=0.01
    )


def test_the_model_error_is_shared_not_averaged_away(cosmo, tmp_path):
    mean, error = concentration.relation(cosmo).mean_and_error(1e14, 0.2)
    c = mean * (1 + 0.2 * stats.norm.ppf((np.arange(2000) + 0.5) / 2000))
    table = write_csv(
        tmp_path / "c.csv", name=np.arange(2000), z=0.2, mass=1e14, mass_err=0, c=c, c_err=0
    )
    model = build(
        "ClusterConcentrations",
        {"catalogue": table, "mdef": "200c", "mass_unit": "Msun"},
        c_scatter=0.2,
        **free("c_bias"),
    )
    # The data fix c_bias times the relation's error, so ln L follows the prior on that error.
    low, high = (ln_like(model, c_bias=np.exp(sign * 2 * error / mean)) for sign in (-1, 1))
    assert ln_like(model, c_bias=1) - np.array([low, high]) == pytest.approx([2, 2], abs=0.05)


def test_mock_samples_give_back_sigma8(tmp_path):
    ranks = calibration.sigma8_ranks(
        tmp_path,
        60,
        0,
    )
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_clash_a_b_a():
    model = build("ClusterConcentrations", {"dataset": "clash"}, **free("w", "c_scatter"))
    first, other, again = (ln_like(model, w=w, c_scatter=0) for w in (-1, -0.7, -1))
    assert first == again != other


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"correlation": 1}, "between -1 and 1"),
        ({"c_err": -1}, "c_err"),
        ({"c": [4, 3, -99]}, "placeholder"),
        ({"mdef": ["200c", "vir", "vir"]}, "mixes"),
    ],
)
def test_bad_tables(tmp_path, columns, message):
    with pytest.raises(LoggedError, match=message):
        build("ClusterConcentrations", options(tmp_path, **columns))


def one_cluster(tmp_path, count=1, **columns):
    table = write_csv(
        tmp_path / "c.csv", name=np.arange(count), z=0.9, mass=2e15, mass_err=0, **columns
    )
    return {"catalogue": table, "mdef": "200c", "mass_unit": "Msun"}


def test_the_shared_error_follows_data_that_lie_far_from_the_relation(cosmo, tmp_path):
    mean, error = concentration.relation(cosmo).mean_and_error(2e15, 0.9)
    model = build(
        "ClusterConcentrations", one_cluster(tmp_path, 300, c=7 * mean, c_err=0.3), c_scatter=0.1
    )
    shared = np.linspace(-5, 30, 7001)
    moved = mean * np.exp(shared * error / mean)
    ln_f = 300 * stats.norm.logpdf(7 * mean, moved, np.hypot(0.3, 0.1 * moved)) + stats.norm.logpdf(
        shared
    )
    assert shared[ln_f.argmax()] > 7
    assert ln_like(model) == pytest.approx(logsumexp(ln_f) + np.log(0.005), abs=0.05)


@pytest.mark.parametrize("errors", ["gaussian", "lognormal"])
@pytest.mark.parametrize("c", [2.0, 9.0])
def test_two_sided_errors_and_a_tilted_relation(cosmo, tmp_path, errors, c):
    upper, lower, true = 0.6 * c, 0.25 * c, np.linspace(0.002, 25, 12000)
    if errors == "gaussian":
        pull, unit = (true - c) / np.where(true > c, upper, lower), (upper + lower) / 2
    else:
        sides = np.log(1.6), -np.log(0.75)
        pull, unit = np.log(true / c) / np.where(true > c, *sides), c * np.mean(sides)
    mean, error = concentration.relation(cosmo).mean_and_error(2e15, 0.9)
    shared = np.linspace(-5, 5, 41)
    mean = (mean * 4**0.2 * (1.9 / 1.5) ** -0.8 * np.exp(shared * error / mean))[:, None]
    density = stats.norm.pdf(true, mean, mean / 3) / stats.norm.cdf(3) * stats.norm.pdf(pull) / unit
    theirs = np.log(np.trapezoid(density, true) @ stats.norm.pdf(shared) * 0.25)
    table = one_cluster(tmp_path, c=c, c_err_plus=upper, c_err_minus=lower) | {"c_errors": errors}
    model = build("ClusterConcentrations", table, c_slope=0.2, c_evolution=-0.8)
    assert ln_like(model) == pytest.approx(theirs, abs=0.01)


def test_one_error_larger_than_its_mass_is_scored_but_a_wrong_unit_is_not(tmp_path):
    errors = DATA["mass"] * [0.3, 0.3, 1.4]
    assert np.isfinite(ln_like(build("ClusterConcentrations", options(tmp_path, mass_err=errors))))
    with pytest.raises(LoggedError, match="unit of mass"):
        build("ClusterConcentrations", options(tmp_path, mass_err=10 * errors))
