"""The `stacked` and `extended` models: ln c as a quadratic in four physical variables."""

import json
import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..cosmology import Z_MAX, Cosmology
from ..cosmology.parameters import COLLAPSE_THRESHOLD
from ..files import DATA
from ..numerics.arrays import Array
from ..numerics.interpolation import MassRedshiftTable
from .base import ConcentrationModel, ConcentrationRelation
from .mass_definitions import M200C, MassDefinition
from .real_clusters import error_of_real_clusters

QUADRATIC_FILE = DATA / "stacked.json"
INDIVIDUAL_FILE = DATA / "individual_over_stacked.npz"

RANGES = {
    "omegam": (0.1, 0.6),
    "sigma8": (0.5, 1.25),
    "ns": (0.8, 1.1),
    "w": (-2.5, 0.3),
    "wa": (-3.0, 1.0),
    "mnu": (0.0, 0.4),
}

VARIABLES = ("ln nu", "n_eff", "ln Omega_cb", "ln D/a")
# Added to a halo's ln M, these give the masses for its peak height and for the spectrum's slope.
_LN_MASS_SHIFTS = np.array([0, 3 * math.log(0.42)])
_LN_THRESHOLD = math.log(COLLAPSE_THRESHOLD)
# How far past the measured range each variable still acts.
_REACH = np.array([0.5, 0.3, 0.5, 0.2])[:, None]
_ONES = np.ones(len(VARIABLES))

# The error budget is a judgement, set out in docs/concentration.md.
_STACKED_ERROR = 0.03
_INDIVIDUAL_ERROR = 0.05
_ERROR_PER_REACH = 0.05
# The four variables cannot tell every history of dark energy apart, so the error also grows past
# the w and wa that simulations have tested: the centre and half-width of each, and the reach.
_TESTED_DARK_ENERGY = {"w": (-1.0, 0.3, 0.5), "wa": (0.0, 0.5, 1.0)}


def variables(cosmo: Cosmology, ln_mass: Array, ln1pz: Array) -> Array:
    """Compute the four variables on which the concentration depends, with no check of the range.

    They are ln of the peak height nu, the slope n_eff = -3 - 6 dln sigma/dln M of the spectrum at
    0.42 of the Lagrangian radius, ln Omega_cb(z), and ln of the growth factor D over a.

    `ln_mass` is ln of M200c in Msun. The variables lie along a new first axis.
    """
    # One look-up serves both masses, which lie along a new first axis.
    shifts = _LN_MASS_SHIFTS.reshape(2, *[1] * max(ln_mass.ndim, ln1pz.ndim))
    ln_sigma, slope = cosmo.ln_sigma_and_slope(ln_mass + shifts, ln1pz)
    stack = np.empty((4, *slope.shape[1:]))
    stack[0] = _LN_THRESHOLD - ln_sigma[0]
    stack[1] = -3.0 - 6.0 * slope[1]
    stack[2] = cosmo.ln_omega_cb(ln1pz)
    stack[3] = cosmo.ln_growth_over_a(ln1pz)
    return stack


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The fit ln c = constant + linear . x + x . square . x, in the four `variables` x.

    `square` is symmetric. `low` and `high` are the corners of the box in which x was measured.
    """

    constant: float
    linear: Array
    square: Array
    low: Array
    high: Array

    def _split(self, x: Array) -> tuple[Array, Array]:
        flat = x.reshape(len(x), -1)
        inside = np.minimum(np.maximum(flat, self.low[:, None]), self.high[:, None])
        return inside, (flat - inside) / _REACH

    def __call__(self, x: Array) -> Array:
        """Give ln c200c of the stacked profile, at `x` of shape (4, ...).

        Outside the measured box the fit follows its tangent, and then levels off.
        """
        inside, excess = self._split(x)
        beyond = _REACH * np.tanh(excess)
        levelled = inside + beyond
        curved = _ONES.dot(self.square.dot(inside) * (levelled + beyond))
        return (self.constant + self.linear.dot(levelled) + curved).reshape(x.shape[1:])

    def distance_outside(self, x: Array) -> Array:
        """Measure how far `x`, of shape (4, ...), lies outside the measured box, over `_REACH`."""
        return np.sqrt(np.square(self._split(x)[1]).sum(axis=0)).reshape(x.shape[1:])


@cache
def shipped_quadratic() -> Quadratic:
    """Return the fit to the Dark Quest simulations."""
    stored = json.loads(QUADRATIC_FILE.read_text(encoding="utf-8"))["quadratic"]
    constant = stored.pop("constant")
    return Quadratic(constant, **{name: np.array(value) for name, value in stored.items()})


@cache
def _individual_table() -> MassRedshiftTable:
    """Load ln of the ratio of the two models, which is the same in every cosmology."""
    with np.load(INDIVIDUAL_FILE) as stored:
        ln_mass, ln_ratio, step = stored["ln_mass"], stored["ln_ratio"], stored["ln1pz_step"]
    slopes = np.gradient(ln_ratio, ln_mass, axis=1)
    return MassRedshiftTable.from_values(ln_mass, float(step), ln_ratio, slopes)


@dataclass(frozen=True, eq=False)
class PhysicalRelation(ConcentrationRelation):
    """The mean c of `individual` haloes at one cosmology, or else that of their stacked profile."""

    individual: bool

    def ln_c(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        """Compute the mean ln c in 200c, the model's only definition, with no range check."""
        ln_c = shipped_quadratic()(variables(self.cosmo, ln_mass, ln1pz))
        return ln_c + _individual_table()(ln_mass, ln1pz)[0] if self.individual else ln_c

    def fractional_error(self, ln_mass: Array, ln1pz: Array) -> Array:
        """Estimate the error in ln c of real clusters, which grows past what was simulated."""
        distance = shipped_quadratic().distance_outside(variables(self.cosmo, ln_mass, ln1pz))
        untested = (
            _ERROR_PER_REACH * max(abs(getattr(self.cosmo, name) - centre) - half_width, 0) / reach
            for name, (centre, half_width, reach) in _TESTED_DARK_ENERGY.items()
        )
        floor = math.hypot(_STACKED_ERROR, _INDIVIDUAL_ERROR if self.individual else 0, *untested)
        of_model = np.hypot(floor, _ERROR_PER_REACH * distance)
        return np.hypot(of_model, error_of_real_clusters(self.cosmo, ln_mass, ln1pz))


def model(name: str) -> ConcentrationModel:
    """Make the model called "stacked" or "extended"."""
    build = partial(PhysicalRelation, name, definitions=(M200C,), z_range=(0.0, Z_MAX))
    build = partial(build, individual=name == "extended")
    return ConcentrationModel(name, build, RANGES)
