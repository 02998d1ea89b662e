import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import simpson

from cobaya_cmemu import InputError, extremes
from cobaya_cmemu.numerics.counting import at_least


@pytest.mark.parametrize(("n", "k"), [(1, 1), (7, 1), (7, 7), (1000, 3)])
def test_uniform_draws_give_beta_distributions(n, k):
    ours, beta = extremes.exact(stats.uniform(), n, k), stats.beta(n - k + 1, k)
    x = beta.ppf([0.001, 0.3, 0.9])
    for method in ("pdf", "logpdf", "cdf", "sf", "logcdf", "logsf"):
        assert_allclose(getattr(ours, method)(x), getattr(beta, method)(x), rtol=1e-9, atol=1e-12)
    assert_allclose(ours.ppf([0.001, 0.3, 0.9]), x)
    assert_allclose(ours.interval(0.9), beta.interval(0.9))
    assert_allclose(
        [ours.mean(), ours.std(), ours.median()],
        [beta.mean(), beta.std(), beta.median()],
        rtol=1e-5,
    )


@given(
    st.floats(3, 18),
    st.sampled_from([1, 2, 30]),
    st.sampled_from([stats.norm(), stats.expon(), stats.lognorm(0.5)]),
)
def test_the_density_integrates_to_one(log_n, k, parent):
    distribution = extremes.exact(parent, 10**log_n, k)
    x = np.linspace(distribution.ppf(1e-12), distribution.isf(1e-12), 4001)
    assert simpson(distribution.pdf(x), x=x) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("n", [1e3, 1e9, 9e14, 2e17, 1e18])
def test_large_n_loses_no_precision(n):
    distribution, above = extremes.exact(stats.expon(), n), np.array([0.01, 1, 20])
    assert_allclose(distribution.logcdf(np.log(n / above)), n * np.log1p(-above / n), rtol=1e-9)
    assert_allclose(distribution.cdf(distribution.ppf([1e-6, 0.5])), [1e-6, 0.5], rtol=1e-8)


@pytest.mark.parametrize("k", [1, 4])
def test_tails_past_underflow_have_finite_logarithms(k):
    distribution, ln_factorial = (
        extremes.exact(stats.expon(), 1e17, k),
        np.log(np.arange(1, k + 1)).sum(),
    )
    for ln_above in (np.log(1e-300), -2000.0):
        assert distribution.logsf(np.log(1e17) - ln_above) == pytest.approx(
            k * ln_above - ln_factorial
        )
    by_sum = np.logaddexp.reduce(stats.poisson.logpmf(np.arange(k), 5000))
    assert distribution.logcdf(np.log(1e17 / 5000)) == pytest.approx(by_sum, abs=1e-5)


def test_draws_follow_direct_maxima():
    direct = np.sort(np.random.default_rng(0).normal(size=(4000, 50)))[:, -2]
    assert (
        stats.ks_2samp(extremes.exact(stats.norm(), 50, 2).rvs(4000, random_state=1), direct).pvalue
        > 0.01
    )


def test_a_negative_inverse_total_is_a_varying_poisson_mean():
    means = np.random.default_rng(0).gamma(1 / 0.2, 0.2 * 3.0, 10**6)
    assert at_least(np.float64(3), 4, -0.2) == pytest.approx(
        stats.poisson.sf(3, means).mean(), rel=3e-3
    )


@pytest.mark.parametrize(("n", "k"), [(5, 6), (0, 1), (10, 0), (10, 1.5)])
def test_refusals(n, k):
    with pytest.raises(InputError):
        extremes.exact(stats.norm(), n, k)
