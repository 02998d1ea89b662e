"""A c(M, z) relation at one cosmology, in any mass definition."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from ..cosmology import MASS_RANGE, Cosmology
from ..cosmology.standard import typical_cosmology
from ..errors import InputError, OutOfRange, Range, as_floats, require_attributes_within, within
from ..numerics.arrays import Array, ArrayLike, in_chunks
from .mass_definitions import MassDefinition, change_threshold, mass_definition

SCATTER = 1 / 3
"""The standard deviation of c over its mean (Kwan et al. 2013, Fig. 2)."""

Share = Callable[[Array, Array], Array | float]
# ln c of a typical cluster, from which a change of mass definition starts.
_FIRST_GUESS = np.log(4.0)
# A secant step from a residual this small leaves about 1e-6 in ln M.
_TOLERANCE = 4e-3
_MAX_STEPS = 20
# In ln M, for the central difference in `to_threshold`.
_HALF_STEP = 0.05


@dataclass(frozen=True, eq=False)
class ConcentrationRelation(ABC):
    """The c(M, z) relation of one model at one cosmology.

    A model supplies c in its own mass definitions. The others follow from the NFW profile. Masses
    are in Msun, and array arguments broadcast.

    Attributes
    ----------
    definitions : tuple of MassDefinition
        The model's own mass definitions. Conversions go through the first.
    z_range : tuple of float
        The redshifts that the model covers.
    """

    name: str
    cosmo: Cosmology
    definitions: tuple[MassDefinition, ...]
    z_range: Range
    mass_range: ClassVar[Range] = MASS_RANGE

    @abstractmethod
    def ln_c(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array:
        """Compute ln c in one of the model's own `definitions`, with no check of the range.

        The arguments are ln of the mass in Msun, and ln(1 + z). The result must be finite even
        where `covers` is false.
        """

    @abstractmethod
    def fractional_error(self, ln_mass: Array, ln1pz: Array) -> Array | float:
        """Give the uncertainty of the mean ln c, at masses in one of the model's `definitions`."""

    def fractional_scatter(self, ln_mass: Array, ln1pz: Array) -> Array | float:
        """Give the standard deviation of c from halo to halo, over the mean c.

        The masses are in one of `definitions`. Unless a model measured it, the result is `SCATTER`.
        """
        return SCATTER

    def covers(self, ln_mass: Array, ln1pz: Array, definition: MassDefinition) -> Array | None:
        """Say where the model is valid, in one of its own `definitions`. None means everywhere."""
        return None

    def describe_mass_range(self) -> str:
        """Put the model's range of mass into words, for error messages."""
        return f"{MASS_RANGE[0]:g} to {MASS_RANGE[1]:g} Msun"

    def mean(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Compute the mean concentration. A halo that the model lacks raises `OutOfRange`.

        Parameters
        ----------
        mass, z : array_like
            Halo masses in Msun, and redshifts.
        mdef : str
            The definition of the masses and of the result, such as "200c", "500c", "200m" or "vir".
        """
        solve = partial(self._solve, definition=mass_definition(mdef))
        return np.exp(in_chunks(lambda *point: solve(*point)[1], *self.logarithms(mass, z)))

    def mean_or_nan(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Compute `mean`, with NaN at the masses and redshifts that the model does not cover.

        A mass outside `mass_range`, the outer limits in Msun, still raises `OutOfRange`.
        """
        z = as_floats("z", z)
        nearest = z.clip(*self.z_range)
        ln_mass, ln1pz = self.logarithms(mass, nearest)
        *_, ln_c, valid = self._solve_unchecked(ln_mass, ln1pz, mass_definition(mdef))
        covered = (nearest == z) & (True if valid is None else valid)
        return np.where(covered, np.exp(ln_c), np.nan)[()]

    def distribution_or_nan(self, mass: Array, z: Array, mdef: str) -> tuple[Array, Array, Array]:
        """Compute `mean_or_nan`, with the `error` and the `scatter` over that mean."""
        ln_mass, ln1pz = self.logarithms(mass, z)
        _, own, ln_c, valid = self._solve_unchecked(ln_mass, ln1pz, mass_definition(mdef))
        mean = np.where(True if valid is None else valid, np.exp(ln_c), np.nan)
        error, scatter = self.fractional_error(own, ln1pz), self.fractional_scatter(own, ln1pz)
        return mean, np.asarray(error), np.asarray(scatter)

    def scatter(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Compute the standard deviation of the Gaussian distribution of c at fixed mass.

        It is `fractional_scatter` times the mean c. The arguments and limits are as in `mean`.
        """
        return self._with(self.fractional_scatter, mass, z, mdef)[1]

    def error(self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c") -> Array:
        """Compute the standard deviation of the model's own error on `mean`, in units of c."""
        return self.mean_and_error(mass, z, mdef)[1]

    def mean_and_error(
        self, mass: ArrayLike, z: ArrayLike, mdef: str = "200c"
    ) -> tuple[Array, Array]:
        """Compute both `mean` and `error`, in units of c, for the cost of one."""
        return self._with(self.fractional_error, mass, z, mdef)

    def _with(self, share: Share, mass: ArrayLike, z: ArrayLike, mdef: str) -> tuple[Array, Array]:
        def both(ln_mass: Array, ln1pz: Array) -> tuple[Array, Array]:
            own_ln_mass, ln_c = self._solve(ln_mass, ln1pz, mass_definition(mdef))
            mean = np.exp(ln_c)
            return mean, mean * share(own_ln_mass, ln1pz)

        return tuple(in_chunks(both, *self.logarithms(mass, z)))

    def convert_mass(self, mass: ArrayLike, z: ArrayLike, mdef: str, new_mdef: str) -> Array:
        """Convert the mass of an NFW halo that has the mean concentration to another definition.

        `mdef` is the given definition and `new_mdef` the wanted one, such as "500c" and "vir". The
        result is in Msun. The masses, the redshifts and their limits are as in `mean`.
        """

        def convert(ln_mass: Array, ln1pz: Array) -> Array:
            threshold = mass_definition(new_mdef).ln_threshold(self.cosmo, ln1pz)
            return self.to_threshold(ln_mass, ln1pz, mass_definition(mdef), threshold)[0]

        return np.exp(in_chunks(convert, *self.logarithms(mass, z)))

    def to_threshold(
        self, ln_mass: Array, ln1pz: Array, definition: MassDefinition, ln_threshold: Array | float
    ) -> tuple[Array, Array]:
        """Convert masses to any density threshold, with the Jacobian that a mass function needs.

        `ln_threshold` is ln of the new threshold over the critical density. The results are ln of
        the new mass in Msun, and its derivative with respect to the given ln M. A mass that the
        model does not cover raises `OutOfRange`.
        """
        own = self._solve(ln_mass, ln1pz, definition, usable=1)[0] + np.zeros_like(ln1pz)
        stencil = np.array([own - _HALF_STEP, own, own + _HALF_STEP])
        old, new = self.trace_masses(stencil, ln1pz, definition, ln_threshold)
        return new[1] + (ln_mass - old[1]), (new[2] - new[0]) / (old[2] - old[0])

    def trace_masses(
        self,
        own_ln_mass: Array,
        ln1pz: Array,
        definition: MassDefinition,
        ln_threshold: Array | float,
    ) -> tuple[Array, Array]:
        """Convert ln M from the first of `definitions` to `definition`, and to `ln_threshold`.

        Starting from the model's own mass needs no iteration. See `to_threshold` for the threshold.
        """
        own = self.definitions[0]
        ln_c, base = self.ln_c(own_ln_mass, ln1pz, own), own.ln_threshold(self.cosmo, ln1pz)
        gain = change_threshold(ln_c, definition.ln_threshold(self.cosmo, ln1pz) - base)[0]
        return own_ln_mass + gain, own_ln_mass + change_threshold(ln_c, ln_threshold - base)[0]

    def logarithms(self, mass: ArrayLike, z: ArrayLike) -> tuple[Array, Array]:
        """Check masses in Msun and redshifts against the outer limits. Give ln M and ln(1 + z)."""
        model = f"the {self.name} concentration model"
        ln_mass = np.log(within("mass", mass, self.mass_range, model))
        return ln_mass, np.log1p(within("z", z, self.z_range, model))

    def _solve_unchecked(
        self, ln_mass: Array, ln1pz: Array, definition: MassDefinition, usable: int | None = None
    ) -> tuple[MassDefinition, Array, Array, Array | None]:
        """Give the model's own definition, ln M in it, ln c in `definition`, and its validity.

        Only the first `usable` of the model's definitions are used directly. By default all are.
        """
        if definition in self.definitions[:usable]:
            own, own_ln_mass, ln_c = definition, ln_mass, self.ln_c(ln_mass, ln1pz, definition)
        else:
            own = self.definitions[0]
            own_ln_mass, ln_c = self._invert(ln_mass, ln1pz, definition)
        return own, own_ln_mass, ln_c, self.covers(own_ln_mass, ln1pz, own)

    def _solve(
        self, ln_mass: Array, ln1pz: Array, definition: MassDefinition, usable: int | None = None
    ) -> tuple[Array, Array]:
        """Give ln M in the model's own definition and ln c in `definition`, or raise."""
        own, own_ln_mass, ln_c, valid = self._solve_unchecked(ln_mass, ln1pz, definition, usable)
        if valid is not None and not valid.all():
            valid, own_ln_mass, ln1pz = np.broadcast_arrays(valid, own_ln_mass, ln1pz)
            raise OutOfRange(
                f"mass = {math.exp(own_ln_mass[~valid][0]):.4g} Msun ({own.name}) at z = "
                f"{math.expm1(ln1pz[~valid][0]):.4g} is outside the range of the {self.name} "
                f"concentration model, {self.describe_mass_range()}."
            )
        return own_ln_mass, ln_c

    def _invert(
        self, ln_mass: Array, ln1pz: Array, definition: MassDefinition
    ) -> tuple[Array, Array]:
        """Find the model's own ln M of haloes whose mass is given in another definition.

        It solves ln M_own + gain(c(M_own)) = ln M by fixed-point iteration, and ends with one
        secant step. The second result is ln c in `definition`.
        """
        own = self.definitions[0]
        rise = definition.ln_threshold(self.cosmo, ln1pz) - own.ln_threshold(self.cosmo, ln1pz)

        def residual_and_ln_c(guess: Array) -> tuple[Array, Array]:
            gain, ln_c = change_threshold(self.ln_c(guess, ln1pz, own), rise)
            return ln_mass - gain - guess, ln_c

        # c changes so slowly with mass that each step cuts the residual about fifty-fold.
        guess = ln_mass - change_threshold(_FIRST_GUESS, rise)[0]
        step, old_ln_c = residual_and_ln_c(guess)
        for _ in range(_MAX_STEPS):
            guess = guess + step
            residual, ln_c = residual_and_ln_c(guess)
            if np.abs(residual).max(initial=0) < _TOLERANCE:
                # The tiny term keeps the step finite where the residual has not changed.
                fall = step - residual
                secant = residual * fall / (fall * fall + 1e-24)
                return guess + secant * step, ln_c + secant * (ln_c - old_ln_c)
            step, old_ln_c = residual, ln_c
        raise OutOfRange(
            f"No halo of the {self.name} concentration model has this mass in {definition.name}: "
            f"it is outside that model's range, {self.describe_mass_range()}."
        )


@dataclass(frozen=True, eq=False)
class ConcentrationModel:
    """A model of c(M, z). Calling it checks a cosmology, and gives the relation there.

    Attributes
    ----------
    build : callable
        It gives the relation at a cosmology, with no check.
    ranges : mapping
        The lowest and highest value of each cosmological parameter that has limits.
    ignores_extensions : bool
        Whether the model sees the spectrum through the standard parameters alone.
    require_valid : callable
        Any further check of the cosmology.
    """

    name: str
    build: Callable[[Cosmology], ConcentrationRelation]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    ignores_extensions: bool = False
    require_valid: Callable[[Cosmology], object] | None = None

    @property
    def description(self) -> str:
        """What error messages call the model."""
        return f"the {self.name} concentration model"

    def __call__(self, cosmo: Cosmology) -> ConcentrationRelation:
        """Check a cosmology, and give the relation there."""
        self.require_modelled(cosmo.extensions)
        require_attributes_within(cosmo, self.ranges, self.description)
        if self.require_valid is not None:
            self.require_valid(cosmo)
        return self.build(cosmo)

    def require_modelled(self, extensions: Sequence[str]) -> None:
        """Raise `InputError` if the model would ignore any of a cosmology's `extensions`."""
        if extensions and self.ignores_extensions:
            raise InputError(
                f"{' and '.join(extensions)} would be ignored by {self.description}. Use extended "
                "or stacked, which follow CAMB's own spectrum."
            )

    def require_covers(self, mass: ArrayLike, z: ArrayLike, mdef: str) -> None:
        """Check at start-up that, at each redshift, the model holds for some of the masses.

        The limits in mass and redshift hardly depend on the cosmology, so a typical one serves.

        `z` is one-dimensional. `mass` is in Msun, and is one row or a row for each redshift.
        """
        relation, z = self.build(typical_cosmology()), np.atleast_1d(z)[:, None]
        remedy = "Use a model that reaches further, such as extended."
        if self.name in ("extended", "stacked"):
            remedy = "Leave those haloes out, or use a published fit such as diemer19."
        try:
            within("z", z, relation.z_range, self.description)
        except OutOfRange as error:
            raise InputError(f"{error} {remedy}") from None
        mass, z = np.broadcast_arrays(np.clip(mass, *MASS_RANGE), z)
        if (lacking := np.isnan(relation.mean_or_nan(mass, z, mdef)).all(axis=-1)).any():
            row = lacking.argmax()
            raise InputError(
                f"Haloes of {mass[row].min():.3g} to {mass[row].max():.3g} Msun ({mdef}) at z = "
                f"{z[row, 0]:.4g} are outside the range of {self.description}, "
                f"{relation.describe_mass_range()}. {remedy}"
            )
