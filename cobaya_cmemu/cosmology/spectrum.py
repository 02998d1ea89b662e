"""The linear power spectrum on our own nodes, and integrals over it.

Wavenumbers are counted in units that scale with the mean density, k = q `wavenumber_unit`. Then
k R(M) does not depend on the cosmology, and each integral over k is one fixed matrix. Those
matrices act on Delta^2 = k^3 P / (2 pi^2) at the nodes `Q`.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline, PPoly

from ..numerics.arrays import Array, read_only
from ..numerics.transforms import top_hat
from .background import Background
from .parameters import Parameters

_REFERENCE = Parameters(H0=68, ombh2=0.022, omch2=0.118, ns=0.96, sigma8=0.8)
PIVOT = 0.05
"""The wavenumber at which As is defined, in 1/Mpc."""

# Evenly spaced through the baryon oscillations, and logarithmically elsewhere.
Q = read_only(
    np.concatenate(
        [
            np.geomspace(1e-4, 0.02, 18, endpoint=False),
            np.linspace(0.02, 0.32, 45, endpoint=False),
            np.geomspace(0.32, 1, 12, endpoint=False),
            np.geomspace(1, 1000, 15),
        ]
    )
)
LN_Q = read_only(np.log(Q))

LN1PZ_STEP = 0.2
LN_MASS_STEP = 1 / 6
# Room for a change of mass definition.
_LN_MASS_MARGINS = (-2.0, 4.7)
MASS_RANGE, Z_MAX = (1e11, 1e17), 3.0
"""The masses in Msun and the redshifts that the models of clusters cover."""
FULL_MASS_RANGE, FULL_Z_MAX = (1e8, 1e17), 20.0
"""The masses and redshifts at which sigma is known, which take in the earliest galaxies."""


def redshift_nodes(z_max: float = FULL_Z_MAX) -> Array:
    """Give the spectrum's redshifts, evenly spaced in ln(1 + z) from 0 to at least `z_max`."""
    rows = math.ceil(math.log1p(z_max) / LN1PZ_STEP) + 1
    # CAMB fails on redshifts that differ by rounding alone, as pooled ones can.
    return np.expm1(LN1PZ_STEP * np.arange(rows)).round(6)


def wavenumber_unit(parameters: Parameters) -> float:
    """Compute k / q, in 1/Mpc."""
    return math.cbrt(parameters.omcbh2 / _REFERENCE.omcbh2)


def ln_smooth_shape(k: Array, parameters: Parameters) -> Array:
    """Compute a smooth ln Delta^2 at k in 1/Mpc: Eisenstein & Hu (1998), eqs. 26 to 31."""
    matter, baryons = parameters.omcbh2, parameters.ombh2
    share = baryons / matter
    horizon = 44.5 * math.log(9.83 / matter) / math.sqrt(1 + 10 * baryons**0.75)
    loss = 0.328 * math.log(431 * matter) * share - 0.38 * math.log(22.3 * matter) * share**2
    damping = np.square(np.square((0.43 * horizon) * k))
    x = k * (1.019 / matter) / (1 - loss + loss / (1 + damping))
    logarithm = np.log(2 * math.e + 1.8 * x)
    transfer = logarithm / (logarithm + (14.2 + 731 / (1 + 62.5 * x)) * x * x)
    return 2 * np.log(transfer) + (3 + parameters.ns) * np.log(k / PIVOT)


def ln_power_over_shape(
    k: Array, power: Array, parameters: Parameters, expansion: Background
) -> Array:
    """Compute ln(Delta^2 / D^2) - `ln_smooth_shape` at the nodes, where D is the growth factor.

    Past the ends of `k` this ratio, which is nearly constant, is continued linearly.

    `k` is in 1/Mpc. `power` is P in Mpc^3 at `redshift_nodes`, with shape (..., z, k), and the
    result has shape (..., z, node).
    """
    ln_k = np.log(k)
    ratio = np.log(power * (k**3 / (2 * math.pi**2))) - ln_smooth_shape(k, parameters)
    ratio -= 2 * expansion.ln_growth(LN1PZ_STEP * np.arange(power.shape[-2])[:, None])
    wanted = LN_Q + math.log(wavenumber_unit(parameters))
    inside = np.clip(wanted, ln_k[0], ln_k[-1])
    spline = CubicSpline(ln_k, ratio, axis=-1)
    last_slope = 2 * (ratio[..., -1] - spline(ln_k[-1] - 0.5))
    return spline(inside) + last_slope[..., None] * np.maximum(wanted - ln_k[-1], 0)


@cache
def _unit_splines() -> CubicSpline:
    """Make the spline through each node alone. Any other is a sum of these."""
    return CubicSpline(LN_Q, np.eye(len(Q)))


def spline_through(rows: Array) -> PPoly:
    """Make a cubic spline in ln q through each (row, node), whose values have the rows last."""
    return PPoly.construct_fast(_unit_splines().c @ rows.T, LN_Q)


def _integral_matrix(kernel: Callable[[Array], Array]) -> Array:
    """Make the matrix for Integral dln k Delta^2 kernel(q), with a column for each of the kernel's.

    Between the nodes, Delta^2 is a spline times the smooth shape of the reference cosmology.
    """
    ln_q, step = np.linspace(LN_Q[0], LN_Q[-1], 2400, retstep=True)
    q = np.exp(ln_q)[:, None]
    shape = np.exp(ln_smooth_shape(q, _REFERENCE) - ln_smooth_shape(Q, _REFERENCE))
    return read_only((step * shape * _unit_splines()(ln_q)).T @ kernel(q))


@cache
def correlation_matrix() -> tuple[Array, Array]:
    """Return radii in units of 1/q, and the matrix for xi = Integral dln k Delta^2 sin(kr)/(kr)."""
    radius = np.exp(np.arange(math.log(0.03), math.log(500), 0.07))

    def kernel(q: Array) -> Array:
        x = q * radius
        # Oscillations too quick for the quadrature, which cancel anyway, are faded out.
        return np.sin(x) / x * np.exp(-((x / 120) ** 4))

    return read_only(radius), _integral_matrix(kernel)


@cache
def variance_matrix() -> tuple[Array, Array]:
    """Make the matrix for Harrison & Coles (2011), eq. 8: sigma^2 = Integral dln k Delta^2 W^2(kR).

    The first result is an even grid in ln M, for masses in Msun. The matrix has the shape
    (2, node, mass), and gives sigma^2 at each mass and then half of dsigma^2/dln M.
    """
    low, high = np.log(FULL_MASS_RANGE) + _LN_MASS_MARGINS
    ln_mass = np.arange(low, high, LN_MASS_STEP)
    radius = _REFERENCE.lagrangian_radius(np.exp(ln_mass))

    def kernel(q: Array) -> Array:
        x = q * radius
        window = top_hat(x)
        # Oscillations too quick for the quadrature fade into their mean, W^2 = 9 / (2 x^4).
        resolved = np.exp(-((x / 100) ** 4))
        mean = (1 - resolved) * 4.5 / x**4
        square = resolved * window**2 + mean
        # dW/dln M = sin(x)/x - W.
        half_slope = resolved * window * (np.sin(x) / x - window) - mean * 2 / 3
        return np.array([square, half_slope])

    return read_only(ln_mass), _integral_matrix(kernel)


def variance_at_8(parameters: Parameters) -> Array:
    """Make the weights on the nodes that give the variance in spheres of 8 Mpc/h.

    They are the cubic with the values and slopes of `variance_matrix` at the masses either side.
    """
    ln_mass, matrix = variance_matrix()
    mass = 4 * math.pi / 3 * parameters.rho_cb * (8 / parameters.h) ** 3
    column, t = divmod((math.log(mass) - float(ln_mass[0])) / LN_MASS_STEP, 1)
    below, s = int(column), 1 - t
    rise = 2 * LN_MASS_STEP * t * s
    weights = s * s * (1 + 2 * t), rise * s, t * t * (1 + 2 * s), -rise * t
    return np.dot(weights, matrix[..., below : below + 2].transpose(2, 0, 1).reshape(4, -1))
