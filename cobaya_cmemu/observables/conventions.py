"""From the masses that a catalogue lists to the observed masses that a likelihood scores.

Eddington bias arises because more haloes scatter up to an observed mass than down to it. A mass M
that has been corrected for it is the peak of the posterior (dn/dln M) Normal(x | ln M, s), so the
observed one is

    x = ln M - s^2 dln(dn/dln M)/dln M.

That slope is taken with f_NL = 0 at the catalogue's own cosmology, so that the data do not change
along a chain.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..cosmology import FULL_MASS_RANGE, MASS_RANGE, Cosmology
from ..cosmology.standard import fiducial_cosmology
from ..errors import LOG, InputError, boolean, number, positive
from ..mass_function import HaloAbundance, MassFunctionModel
from ..numerics.arrays import Array
from .catalogue import STELLAR, Catalogue

MAX_SCATTER = 1.0
"""The widest scatter in ln M that the integrals are built for."""

LIGHTEST_GALAXY = 1e5
_HALF_STEP = 0.05


@dataclass(frozen=True, eq=False)
class MassConventions:
    """What a catalogue's masses mean.

    Attributes
    ----------
    eddington_corrected, intrinsic_scatter, distance_exponent, hubble_exponent
        As in ExtremeClusters.yaml. The scatter is in ln M.
    fiducial : Cosmology
        The cosmology that the catalogue assumed.
    fitted_model : str
        The mass function of the run. The Eddington slope is that of the default one, so that rival
        models are fitted to the same data. The exception is "sheth_tormen": the model of Harrison &
        Coles owes nothing to later work, and uses its own.
    """

    eddington_corrected: bool
    fiducial: Cosmology = field(default_factory=fiducial_cosmology)
    intrinsic_scatter: float = 0.0
    distance_exponent: float | None = None
    hubble_exponent: float | None = None
    fitted_model: object = MassFunctionModel.model

    def __post_init__(self) -> None:
        boolean("eddington_corrected", self.eddington_corrected)
        require_scatter("intrinsic_scatter", self.intrinsic_scatter)
        for name in ("distance_exponent", "hubble_exponent"):
            number(name, getattr(self, name) or 0)

    def eddington_bias(self, clusters: Catalogue, ln_mass: Array) -> Array:
        """Compute x - ln M for corrected masses, from ln(M / Msun) at the fiducial cosmology."""
        if STELLAR in clusters.mdef:
            raise InputError(
                "An Eddington correction of stellar masses cannot be undone. Give the masses as "
                "they were measured, and say that they are not Eddington-corrected."
            )
        own = self.fitted_model == "sheth_tormen"
        choices = MassFunctionModel("sheth_tormen") if own else MassFunctionModel()
        abundance = HaloAbundance(self.fiducial, choices)
        low, high = np.log(self.fiducial.mass_range)
        inside = ln_mass.clip(low + _HALF_STEP, high - _HALF_STEP)
        pairs = np.exp([inside - _HALF_STEP, inside + _HALF_STEP])
        slope = np.empty(len(clusters))
        for mdef in np.unique(clusters.mdef):
            rows = np.flatnonzero(clusters.mdef == mdef)
            below, above = abundance.ln_dn_dlnM(pairs[:, rows], clusters.z[rows], mdef)
            slope[rows] = (above - below) / (2 * _HALF_STEP)
        return -(clusters.fractional_error**2) * slope

    def observed(self, clusters: Catalogue) -> Catalogue:
        """Undo any Eddington correction, and add the intrinsic scatter: ln M is then Gaussian."""
        mass = clusters.mass_times_h
        if self.eddington_corrected:
            ln_listed = np.log(clusters.mass(self.fiducial.h))
            mass = mass * np.exp(self.eddington_bias(clusters, ln_listed))
        width = np.hypot(clusters.fractional_error, self.intrinsic_scatter)
        return replace(clusters, mass_times_h=mass, fractional_error=width)

    def ln_rescaling(self, cosmo: Cosmology, z: Array, h_power: Array | int) -> Array | float:
        """Return ln of the factor by which masses would grow, had the catalogue assumed `cosmo`.

        `h_power` is the power of h in their unit, and broadcasts with the redshifts.
        """
        if self.distance_exponent is None and self.hubble_exponent is None:
            return h_power * math.log(self.fiducial.h / cosmo.h)
        ln_distance = np.log(cosmo.comoving_distance(z) / self.fiducial.comoving_distance(z))
        ln_hubble = np.log(cosmo.hubble(z) / self.fiducial.hubble(z))
        return (self.distance_exponent or 0) * ln_distance + (self.hubble_exponent or 0) * ln_hubble


def require_scatter(name: str, value: object) -> None:
    """Refuse an option unless it is a width in ln M, from 0 to `MAX_SCATTER`."""
    if positive(name, number(name, value), or_zero=True) > MAX_SCATTER:
        raise InputError(f"{name} is a width in ln M, and must not exceed {MAX_SCATTER}.")


def without_noisy(clusters: Catalogue, conventions: MassConventions) -> Catalogue:
    """Leave out, and count in the log, the few masses that are smaller than their errors."""
    noisy = np.hypot(clusters.fractional_error, conventions.intrinsic_scatter) > MAX_SCATTER
    # `require_scorable` refuses them if they hold the largest, or are most, as in a wrong unit.
    if not 0 < noisy.sum() <= len(noisy) / 2 or noisy[clusters.mass(0.7).argmax()]:
        return clusters
    LOG.warning(
        f"{noisy.sum()} of {len(noisy)} masses are smaller than their errors, and are left out. "
        f"The first is {clusters.rows.label(int(noisy.argmax()))}."
    )
    return clusters.take(~noisy)


def require_scorable(listed: Catalogue, observed: Catalogue) -> None:
    """Refuse an `observed` mass that the models lack, or that owes most to its `listed` error."""
    # Only masses that need no concentration reach below the range of clusters.
    kinds = [observed.mdef == STELLAR, observed.mdef == "vir"]
    lightest = np.select(kinds, [LIGHTEST_GALAXY, FULL_MASS_RANGE[0]], MASS_RANGE[0])
    listed.rows.require(
        (observed.fractional_error <= MAX_SCATTER) & (observed.mass(0.7) > lightest),
        f"the mass must exceed both its error and {lightest.max(initial=0):g} Msun. "
        "Give mass_err in the unit of mass. An error in dex may be up to 0.43.",
    )
    listed.rows.require(
        observed.mass_times_h < 2 * listed.mass_times_h,
        "the mass has so large an error that undoing its Eddington correction more than doubles "
        "it, and puts it among the largest. Use uncorrected masses, or leave it out with `select`.",
    )
