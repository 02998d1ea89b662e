"""The largest haloes in a box or on the light cone."""

import math
from dataclasses import dataclass, field, replace
from typing import TypedDict, Unpack

import numpy as np
from scipy import special

from .. import concentration
from ..cosmology import Cosmology
from ..cosmology.light_cone import FULL_SKY, redshift_quadrature, sky_fraction
from ..errors import InputError, OutOfRange, count, number, positive, within
from ..files import FilePath
from ..mass_function import AbundanceFactor, HaloAbundance, MassFunctionModel
from ..mass_function.gaussian import UNCOVERED_SHARE
from ..numerics.arrays import Array
from ..observables.catalogue import STELLAR, of_halo
from .halo_counts import HaloCounts, count_haloes
from .order_statistics import OrderStatistic


class HaloOptions(TypedDict, total=False):
    """The keyword options of `in_box` and its relatives. `HaloChoices` describes them."""

    mdef: str
    scatter: float
    stellar_fraction: float | None
    model: str
    non_gaussianity: str
    skewness: str
    concentration_model: FilePath


@dataclass(frozen=True)
class HaloChoices(MassFunctionModel):
    """Which haloes are counted, and how their mass is measured.

    It adds to the choices of `MassFunctionModel`: model, non_gaussianity and skewness.

    Attributes
    ----------
    mdef : str
        The mass definition, such as "200c", "500c", "200m" or "vir". With a `stellar_fraction` it
        may be "stellar", which is for virial haloes.
    scatter : float
        The standard deviation of the observed ln M about the true one.
    stellar_fraction : float, optional
        The share of a halo's baryons that is in stars. If it is given, masses are stellar masses.
    concentration_model : str or path-like
        The model that converts masses, if the mass function lacks the definition `mdef`.
    f_NL_running : float
        f_NL goes as (k / 0.05 per Mpc) to this power.
    """

    # Only likelihoods integrate out the fit's error.
    model_error: bool = field(default=False, init=False)
    mdef: str = "vir"
    scatter: float = 0.0
    stellar_fraction: float | None = None
    concentration_model: FilePath = "extended"
    f_NL_running: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mdef == STELLAR and self.stellar_fraction is None:
            raise InputError("Stellar masses need a stellar_fraction.")
        object.__setattr__(self, "mdef", of_halo(self.mdef))

    def abundance(self, cosmo: Cosmology, f_NL: float = 0.0) -> HaloAbundance:
        """Return the mass function of these choices, for a `Cosmology` and f_NL."""
        model = concentration.load_model(self.concentration_model)
        return HaloAbundance(
            cosmo, self, model, AbundanceFactor(f_NL, f_NL_running=self.f_NL_running)
        )

    def counts(self, abundance: HaloAbundance, z: Array, volumes: Array, k: int) -> HaloCounts:
        """Tabulate the haloes in comoving Mpc^3 `volumes` at `z`, and check that k of them fit."""
        counts, covered = count_haloes(abundance, z, volumes, self.mdef, self.scatter)
        ends = np.exp(np.clip(covered, *counts.ln_mass[[0, -1]]))
        above_lowest, above_highest = np.exp(counts.ln_above(ends))
        # gammaincc(k, N) is the Poisson chance of fewer than k haloes where N are expected.
        if special.gammaincc(count("k", k), counts.total) > UNCOVERED_SHARE:
            raise InputError(
                f"This volume is too small to hold k = {k} haloes: {counts.total:.3g} are expected "
                f"above {math.exp(counts.ln_mass[0]):.3g} Msun, the lowest mass covered. Enlarge "
                "it, or use virial masses, which reach 1e8 Msun."
            )
        if special.gammaincc(k, above_lowest) > UNCOVERED_SHARE or above_highest > UNCOVERED_SHARE:
            raise OutOfRange(
                "The largest haloes here are outside the range of the models, "
                "{:.3g} to {:.3g} Msun.".format(*np.exp(covered))
            )
        return replace(counts, ln_mass=counts.ln_mass + math.log(self.mass_share(abundance.cosmo)))

    def counts_in_box(
        self, cosmo: Cosmology, volume: float, z: float, f_NL: float, k: int
    ) -> HaloCounts:
        """Return `counts` for one volume at one redshift. The arguments are as for `in_box`."""
        volumes = positive("volume", [number("volume", volume)])
        return self.counts(self.abundance(cosmo, f_NL), np.array([number("z", z)]), volumes, k)

    def mass_share(self, cosmo: Cosmology) -> float:
        """Return the counted mass over the halo's: 1, or the stars' share of the matter."""
        if self.stellar_fraction is None:
            return 1.0
        fraction = positive("stellar_fraction", self.stellar_fraction)
        within("stellar_fraction", fraction, (0, 1), "a fraction")
        return float(fraction * cosmo.ombh2 / cosmo.omcbh2)


def in_box(
    cosmo: Cosmology,
    volume: float,
    z: float,
    f_NL: float = 0.0,
    k: int = 1,
    **options: Unpack[HaloOptions],
) -> OrderStatistic:
    """Give the distribution of the k-th largest mass, in Msun, in a volume at one redshift.

    Parameters
    ----------
    volume, z : float
        The comoving volume in Mpc^3, and the redshift of all of it.
    f_NL : float
        The amplitude of local non-Gaussianity, in the CMB convention.
    k : int
        The rank of the halo, with 1 for the largest.
    **options
        The attributes of `HaloChoices`.

    Raises
    ------
    InputError
        If the volume is too small to hold k haloes, or a value is outside a model's range.
    """
    return OrderStatistic(HaloChoices(**options).counts_in_box(cosmo, volume, z, f_NL, k), k)


def on_light_cone(
    cosmo: Cosmology,
    z_min: float,
    z_max: float,
    area_deg2: float = FULL_SKY,
    f_NL: float = 0.0,
    k: int = 1,
    **options: Unpack[HaloOptions],
) -> OrderStatistic:
    """Give the distribution of the k-th largest mass, in Msun, in a redshift window of a survey.

    `z_min`, `z_max` and `area_deg2` are as for `survey_volume`. The other arguments, and the errors
    that are raised, are as for `in_box`.
    """
    z, weights = redshift_quadrature(z_min, z_max, 24)
    within("z_max", z_max, cosmo.z_range, "this cosmology")
    volumes = sky_fraction(area_deg2) * weights * cosmo.volume_element(z)
    choices = HaloChoices(**options)
    return OrderStatistic(choices.counts(choices.abundance(cosmo, f_NL), z, volumes, k), k)
