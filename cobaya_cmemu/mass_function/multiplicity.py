"""Published fits of the multiplicity f, in dn/dln M = f (rho / M) |dln sigma/dln M|.

Each fit takes `Haloes`, and gives ln f.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gamma, hyperu

from ..concentration.mass_definitions import M200M, VIRIAL, MassDefinition
from ..cosmology import Cosmology
from ..cosmology.parameters import COLLAPSE_THRESHOLD
from ..errors import Range, within
from ..numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Haloes:
    """Everything that a fit may depend on. The arrays broadcast.

    `ln_mass` is in Msun, inside the radius where ln of the mean density over the critical one is
    `ln_threshold`. `sigma_slope` is dln sigma/dln M. `requested` is the definition that the user
    asked for, which the fit may lack.
    """

    cosmo: Cosmology
    ln_mass: Array
    ln1pz: Array
    ln_sigma: Array
    sigma_slope: Array
    ln_threshold: Array | float
    requested: MassDefinition

    @property
    def ln_nu(self) -> Array:
        """The logarithm of the peak height, nu = delta_c / sigma."""
        return math.log(COLLAPSE_THRESHOLD) - self.ln_sigma


Threshold = Callable[[MassDefinition, Cosmology, Array], Array | float]


def virial_threshold(requested: MassDefinition, cosmo: Cosmology, ln1pz: Array) -> Array | float:
    """Give ln of the virial threshold, whichever definition is requested."""
    return VIRIAL.ln_threshold(cosmo, ln1pz)


@dataclass(frozen=True)
class Multiplicity:
    """A fit, with its redshifts and the ranges of any parameters that it limits.

    `ln_threshold` takes a requested definition, the cosmology and ln(1 + z), and gives the nearest
    threshold that the fit has. Friends-of-friends masses count as virial. `error` holds the widths
    of the three terms of its own error, which `python3 run.py validation model_error` measures.
    """

    ln_f: Callable[[Haloes], Array]
    error: tuple[float, float, float]
    ln_threshold: Threshold = virial_threshold
    z_range: Range = (0.0, math.inf)
    ranges: Mapping[str, Range] = field(default_factory=dict)

    @property
    def only_virial(self) -> bool:
        """Whether the fit counts haloes by their virial mass, whatever definition is asked for."""
        return self.ln_threshold is virial_threshold


def _ellipsoidal(ln_nu: Array, A: Array | float, a: Array | float, p: Array | float) -> Array:
    """Compute ln f for f = A sqrt(2 x / pi) (1 + x^-p) exp(-x / 2), with x = a nu^2."""
    ln_x = 2 * ln_nu + np.log(a)
    return np.log(A * math.sqrt(2 / math.pi) * (1 + np.exp(-p * ln_x))) + (ln_x - np.exp(ln_x)) / 2


def _power_law_cut_off(ln_sigma: Array, A: Array, a: Array, b: Array, c: Array) -> Array:
    """Compute ln f for f = A [1 + (sigma / b)^-a] exp(-c / sigma^2)."""
    return np.log(A * (1 + np.exp(a * (np.log(b) - ln_sigma)))) - c * np.exp(-2 * ln_sigma)


SHETH_TORMEN_A, SHETH_TORMEN_P = 0.707, 0.3
# delta_c = (3/20) (12 pi)^(2/3) = 1.68647.
_LN_EXACT_BARRIER = math.log(0.15 * (12 * math.pi) ** (2 / 3))


def sheth_tormen(haloes: Haloes) -> Array:
    """Evaluate the Sheth-Tormen fit, as in Harrison & Coles (2011), eq. 7.

    f = A sqrt(2a/pi) nu [1 + (a nu^2)^-p] exp(-a nu^2 / 2)
    """
    return _ellipsoidal(haloes.ln_nu, 0.322, SHETH_TORMEN_A, SHETH_TORMEN_P)


CASTRO_SLOPE_RANGE = (-1.2, -0.35)
"""The range of dln sigma/dln R for haloes of about 1e17 to 1e11 Msun. Past it the fit is held."""


def castro23(haloes: Haloes) -> Array:
    """Evaluate the fit of Euclid Collaboration, Castro et al. (2023), for ROCKSTAR haloes.

    It is the Sheth-Tormen form, f = A sqrt(2/pi) x^(q/2) (1 + x^-p) exp(-x/2) with x = a nu^2,
    whose coefficients run with s = dln sigma/dln R and with Omega_cb(z). A makes f integrate to 1:

        1/A = 2^((q - 1)/2) [Gamma(q/2) + 2^-p Gamma(q/2 - p)] / sqrt(pi).
    """
    s = (3 * haloes.sigma_slope).clip(*CASTRO_SLOPE_RANGE)
    ln_omega = haloes.cosmo.ln_omega_cb(haloes.ln1pz)
    barrier = 1.68647 * (1 + (0.0123 / math.log(10)) * ln_omega)
    a_today, p = 0.7962 + 0.1449 * (s + 0.6125) ** 2, -0.5612 - 0.4743 * (s + 0.5)
    half_q = (0.3688 - 0.2804 * (s + 0.5)) * (np.exp(0.0251 * ln_omega) / 2)
    ln_x = np.log(a_today) - 2 * haloes.ln_sigma + (2 * np.log(barrier) - 0.0658 * ln_omega)
    normalisation = gamma(half_q) + np.exp2(-p) * gamma(half_q - p)
    ln_shape = np.log(2 * (1 + np.exp(-p * ln_x)) / normalisation)
    return ln_shape + half_q * (ln_x - math.log(2)) - np.exp(ln_x) / 2


def press_schechter(haloes: Haloes) -> Array:
    """Evaluate Press & Schechter (1974), with the unrounded barrier of spherical collapse.

    f = sqrt(2/pi) nu exp(-nu^2 / 2)
    """
    return _ellipsoidal(_LN_EXACT_BARRIER - haloes.ln_sigma, 0.5, 1.0, 0.0)


# ln(1/sigma) for nu = 7, which is far past the haloes that Jenkins et al. fitted.
_JENKINS_TAIL = math.log(7 / COLLAPSE_THRESHOLD)


def jenkins01(haloes: Haloes) -> Array:
    """Evaluate the fit of Jenkins et al. (2001), f = 0.315 exp(-|ln(1/sigma) + 0.61|^3.8).

    In the end that falls more slowly than `log_edgeworth` rises, which would fill the sky with
    impossible haloes. So past nu = 7 it goes on as a Gaussian in nu, with the same slope.
    """
    fitted = np.minimum(-haloes.ln_sigma, _JENKINS_TAIL)
    slope = 3.8 * (_JENKINS_TAIL + 0.61) ** 2.8
    tail = slope / 2 * np.expm1(2 * (-haloes.ln_sigma - fitted))
    return math.log(0.315) - np.abs(fitted + 0.61) ** 3.8 - tail


def reed03(haloes: Haloes) -> Array:
    """Evaluate the fit of Reed et al. (2003), which is Sheth-Tormen with a suppressed tail.

    f = f_ST exp(-0.7 / [sigma cosh^5(2 sigma)])
    """
    sigma = np.exp(haloes.ln_sigma)
    # The cap keeps cosh^5 from overflowing, where the suppression is long gone.
    return sheth_tormen(haloes) - 0.7 / (sigma * np.cosh(2 * np.minimum(sigma, 30)) ** 5)


DIFFUSING_BARRIER = 0.8
"""The factor a by which the diffusing barrier of Maggiore & Riotto lowers nu^2."""


def maggiore_riotto(haloes: Haloes) -> Array:
    """Evaluate Maggiore & Riotto (2010): a diffusing barrier, with the top hat's memory term.

    With x = a nu^2, a = `DIFFUSING_BARRIER` and m = a (0.4592 - 0.0031 R), for R in Mpc/h,

        f = sqrt(2 x / pi) [(1 - m) exp(-x / 2) + m Gamma(0, x / 2) / 2].

    This formula and its coefficients have not been checked against the papers or another code.
    """
    radius = haloes.cosmo.lagrangian_radius(np.exp(haloes.ln_mass)) * haloes.cosmo.h
    memory = DIFFUSING_BARRIER * np.maximum(0.4592 - 0.0031 * radius, 0)
    # U(1, 1, x) = exp(x) Gamma(0, x), which does not underflow.
    tail = hyperu(1, 1, DIFFUSING_BARRIER * np.exp(2 * haloes.ln_nu) / 2)
    return _ellipsoidal(haloes.ln_nu, (1 - memory + memory * tail / 2) / 2, DIFFUSING_BARRIER, 0.0)


# Tinker et al. (2008), Table 2, with the unrounded values of the authors' code: the overdensity
# over the mean, then A, a, b and c at z = 0.
_TINKER = np.array(
    [
        (200, 0.1858659, 1.466904, 2.571104, 1.193958),
        (300, 0.1995973, 1.521782, 2.254217, 1.270316),
        (400, 0.2115659, 1.559186, 2.048674, 1.335191),
        (600, 0.2184113, 1.614585, 1.869559, 1.446266),
        (800, 0.2480968, 1.869936, 1.588649, 1.581345),
        (1200, 0.2546053, 2.128056, 1.507134, 1.795050),
        (1600, 0.26, 2.301275, 1.464374, 1.965613),
        (2400, 0.26, 2.529241, 1.436827, 2.237466),
        (3200, 0.26, 2.661983, 1.405210, 2.439729),
    ]
).T
_TINKER_SPLINE = CubicSpline(np.log(_TINKER[0]), _TINKER[1:], axis=1)


def _tinker_threshold(requested: MassDefinition, cosmo: Cosmology, ln1pz: Array) -> Array:
    low, high = (math.log(delta) + cosmo.ln_omega_cb(ln1pz) for delta in _TINKER[0, [0, -1]])
    return np.clip(requested.ln_threshold(cosmo, ln1pz), low, high)


def tinker08(haloes: Haloes) -> Array:
    """Evaluate the fit of Tinker et al. (2008), with its evolution in redshift.

        f = A [1 + (sigma / b)^-a] exp(-c / sigma^2)

    The coefficients are cubic splines in ln Delta, the overdensity over the mean.

    The paper's abstract gives the calibrated range as 1e11 to 1e15 Msun/h, and follows the
    evolution to z = 2.5. From there to our limit of z = 3 the fit is extrapolated. The range of
    Delta, 200 to 3200, was checked against colossus.
    """
    ln_delta = haloes.ln_threshold - haloes.cosmo.ln_omega_cb(haloes.ln1pz)
    A, a, b, c = _TINKER_SPLINE(ln_delta)
    alpha = 10 ** -((0.75 * math.log(10) / (ln_delta - math.log(75))) ** 1.2)
    expansion = np.exp(haloes.ln1pz)
    A, a, b = A * expansion**-0.14, a * expansion**-0.06, b * expansion**-alpha
    return _power_law_cut_off(haloes.ln_sigma, A, a, b, c)


def _despali_threshold(requested: MassDefinition, cosmo: Cosmology, ln1pz: Array) -> Array:
    low = np.minimum(M200M.ln_threshold(cosmo, ln1pz), VIRIAL.ln_threshold(cosmo, ln1pz))
    return np.clip(requested.ln_threshold(cosmo, ln1pz), low, math.log(2000))


def despali16(haloes: Haloes) -> Array:
    """Evaluate the fit of Despali et al. (2016) for spherical haloes.

    It is the Sheth-Tormen form, whose coefficients are polynomials in log10 of the threshold over
    the virial one. Its delta_c depends on Omega_m(z).
    """
    x = (haloes.ln_threshold - VIRIAL.ln_threshold(haloes.cosmo, haloes.ln1pz)) / math.log(10)
    ln_barrier = _LN_EXACT_BARRIER + 0.0055 * haloes.cosmo.ln_omega_cb(haloes.ln1pz)
    A = 0.3292 - 0.1362 * x
    a = 0.7665 + 0.2263 * x + 0.4332 * x**2
    p = 0.2488 + 0.2554 * x - 0.1151 * x**2
    return _ellipsoidal(ln_barrier - haloes.ln_sigma, A, a, p)


# Bocquet et al. (2016), with baryons: A, a, b and c, each with its power of 1 + z.
_BOCQUET = {
    "200m": ((0.228, 0.285), (2.15, -0.058), (1.69, -0.366), (1.30, -0.045)),
    "200c": ((0.202, 1.147), (2.21, 0.375), (2.00, -1.074), (1.57, -0.196)),
    "500c": ((0.180, 1.088), (2.29, 0.150), (2.44, -1.008), (1.97, -0.322)),
}


def _bocquet_definition(requested: MassDefinition) -> MassDefinition:
    return requested if requested.name in _BOCQUET else M200M


def _bocquet_threshold(requested: MassDefinition, cosmo: Cosmology, ln1pz: Array) -> Array | float:
    if requested.name == "200c":
        within("omegam", cosmo.omegam, (0.15, 0.5), "the bocquet16 mass function in 200c")
    return _bocquet_definition(requested).ln_threshold(cosmo, ln1pz)


def _bocquet_over_m200m(mdef: str, ln_mass: Array, z: Array, omega: float) -> Array | float:
    """Give the fitted ratio M / M200m, which multiplies f in the other two definitions."""
    if mdef == "200c":
        bump = np.exp(-(((0.721 + 0.035 / omega - z) / (0.628 + 0.164 / omega)) ** 2))
        slope = -0.0167 + 0.0218 * omega + (0.00652 - 0.00686 * omega) * z
        return 0.0354 + omega**0.09 + (0.0456 + 0.0268 / omega) * bump + slope * ln_mass
    if mdef == "500c":
        turn = 0.254 / omega - 0.365
        evolution = ((1 + 0.0431 / omega) * z + turn) / (z + turn)
        return (0.88 + 0.329 * omega) * evolution + (0.00374 * omega - 0.017) * ln_mass
    return 1.0


def bocquet16(haloes: Haloes) -> Array:
    """Evaluate the fit of Bocquet et al. (2016) to hydrodynamical simulations.

    It has the form of `tinker08`, with its own coefficients for 200m, 200c and 500c.

    It holds to z = 2, and for Omega_m from 0.1 to 0.5, or from 0.15 in 200c. The fits in 200c and
    500c were calibrated from 1e13 to about 1e16 Msun, and are extrapolated past that. These ranges
    were checked against the hmf package, which quotes section 3.2.2 and appendix A of the paper.
    For 200m it gives no limit on Omega_m, so we keep that of 500c.
    """
    mdef, cosmo = _bocquet_definition(haloes.requested).name, haloes.cosmo
    shape = (today * np.exp(power * haloes.ln1pz) for today, power in _BOCQUET[mdef])
    omega = cosmo.omcbh2 / cosmo.h**2
    ratio = _bocquet_over_m200m(mdef, haloes.ln_mass, np.expm1(haloes.ln1pz), omega)
    return _power_law_cut_off(haloes.ln_sigma, *shape) + np.log(ratio)


# Yung et al. (2024), as colossus has it: A, a, b and c, each as the terms in 1, z and z^2.
_YUNG = (
    (0.11416632, -0.01486746, 0.00137191),
    (1.05274399, 0.02803087, -0.00306126),
    (8.62813020, 0.00384969, -0.02349983),
    (1.13138924, 0.01713172, -0.00113630),
)


def yung24(haloes: Haloes) -> Array:
    """Evaluate the fit of Yung et al. (2024) to simulations of the earliest haloes.

    It has the form of `tinker08`, in virial masses. Its b turns negative just past z = 19, and at
    low z it has up to twice the clusters of `castro23`.
    """
    z = np.expm1(haloes.ln1pz)
    return _power_law_cut_off(haloes.ln_sigma, *(x + z * (y + z * bend) for x, y, bend in _YUNG))


DEFAULT_FIT = "castro23"
MULTIPLICITIES = {
    "castro23": Multiplicity(castro23, (0.09, 0.1, 0.22)),
    "sheth_tormen": Multiplicity(sheth_tormen, (0.38, 0.25, 0.41)),
    "press_schechter": Multiplicity(press_schechter, (0.75, 0.5, 1.91)),
    "jenkins01": Multiplicity(jenkins01, (0.35, 0.14, 0.22)),
    "reed03": Multiplicity(reed03, (0.14, 0.11, 0.29)),
    "maggiore_riotto": Multiplicity(maggiore_riotto, (0.16, 0.1, 0.39)),
    "yung24": Multiplicity(yung24, (0.09, 0.1, 0.22), z_range=(4.0, 19.0)),
    "tinker08": Multiplicity(tinker08, (0.09, 0.05, 0.22), _tinker_threshold, (0.0, 3.0)),
    "despali16": Multiplicity(despali16, (0.1, 0.11, 0.18), _despali_threshold),
    "bocquet16": Multiplicity(
        bocquet16, (0.11, 0.06, 0.31), _bocquet_threshold, (0.0, 2.0), {"omegam": (0.1, 0.5)}
    ),
}
