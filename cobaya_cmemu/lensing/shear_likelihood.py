"""The likelihood of lensing profiles. `shear_integrals` has its integrals."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .. import concentration
from ..checks import Checks
from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import mass_definition
from ..cosmology import MASS_RANGE, Cosmology
from ..errors import (
    InputError,
    Meaningless,
    OutOfRange,
    boolean,
    number,
    positive,
    positive_parameter,
    within,
)
from ..numerics.arrays import LN_ROOT_TWO_PI, Array
from ..numerics.caching import RecentResults
from ..observables.masses import MassParameters
from ..observables.measurements import Measurements
from ..observables.true_masses import SurveyPoint
from . import goodness, mocks, shear_integrals
from .concentration_priors import (
    AboutRelation,
    ConcentrationPrior,
    Free,
    MeanConcentration,
    OnRelation,
)
from .halo_profile import HaloProfile
from .lenses import Lenses
from .mass_priors import KnownMasses, ListedMasses, MassPrior
from .miscentring import Miscentring
from .nfw_profile import NFW
from .profiles import Profile, ProfileSet, Units
from .shared_error import Stencil, marginalise_smooth
from .shear_integrals import Keyed, ShearFit, StartingGrids

# A prior that lies this many standard deviations outside mass_range is refused.
_REACH = 6.5


@dataclass(frozen=True)
class ShearParameters(MassParameters):
    """The nuisance parameters of lensing profiles. ClusterShear.yaml describes each.

    A scale that is not positive, or a fraction above 1, raises `OutOfRange`.
    """

    lensing_bias: float = 1.0
    lensing_scatter: float = 0.0
    shear_c_bias: float = 1.0
    c_slope: float = 0.0
    c_evolution: float = 0.0
    miscentred_fraction: float = 0.0
    miscentring_factor: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("lensing_bias", "shear_c_bias", "miscentring_factor"):
            positive_parameter(name, getattr(self, name))
        for name in ("lensing_scatter", "miscentred_fraction"):
            positive_parameter(name, getattr(self, name), or_zero=True)
        if self.miscentred_fraction > 1:
            raise Meaningless("miscentred_fraction", self.miscentred_fraction, (0, 1))


class ShearPoint(NamedTuple):
    """The arguments of `ShearLikelihood.fit`, at one point of a chain."""

    cosmo: Cosmology
    parameters: ShearParameters
    relation: ConcentrationRelation | None = None
    log10M: Mapping[int, float] | None = None
    counts: SurveyPoint | None = None


@dataclass(frozen=True, eq=False)
class ShearLikelihood:
    """The likelihood of lensing profiles, with each lens's mass and concentration integrated out.

    Attributes
    ----------
    profiles, mdef
        The measured profiles, and the definition of their masses and concentrations.
    masses : ListedMasses, optional
        A catalogue's masses, for some or all of the lenses.
    detections : Measurements, optional
        A survey's signal for each lens, in place of `masses`. `fit` then needs `counts`.
    miscentring_angle : ndarray, shape (lens,), optional
        The scale of each lens's offsets, in radians.
    free_concentration : bool or ndarray of bool, shape (lens,)
        Which lenses are freed from the c(M, z) relation.
    miscentring_distribution, mass_range, fixed_concentration, stacked, two_halo, lensing_bias_error
        As in ClusterShear.yaml.
    mass_spread, population, concentration_error
        Likewise. The first may have an entry for each lens.
    units : Units
        The units of the data, for plots.
    start : ShearFit, optional
        A fit at a typical point, which makes later fits several times faster.
    halo_profile : HaloProfile
        The shape of the haloes, which is NFW by default.
    """

    profiles: ProfileSet
    mdef: str
    masses: ListedMasses | None = None
    detections: Measurements | None = None
    miscentring_angle: Array | None = None
    miscentring_distribution: str = "gamma"
    mass_range: Sequence[float] = MASS_RANGE
    fixed_concentration: float | None = None
    free_concentration: Array | bool = False
    stacked: bool = False
    two_halo: bool = False
    lensing_bias_error: float = 0.0
    units: Units = field(default_factory=Units)
    start: ShearFit | None = field(default=None, repr=False)
    halo_profile: HaloProfile = NFW
    mass_spread: Array | float | None = None
    population: bool | None = None
    concentration_error: bool = True

    def __post_init__(self) -> None:
        mass_definition(self.mdef)
        bounds = within("mass_range", self.mass_range, MASS_RANGE, "the models")
        if bounds.shape != (2,) or bounds[0] >= bounds[1]:
            raise InputError("mass_range must be two ascending masses in Msun.")
        if self.fixed_concentration is not None:
            positive("fixed_concentration", number("fixed_concentration", self.fixed_concentration))
        for name in ("stacked", "two_halo", "pooled", "concentration_error"):
            boolean(name.replace("pooled", "population"), getattr(self, name))
        if self.mass_spread is not None:
            within("mass_spread", self.mass_spread, (0, 2), "the sd of ln M within a stack")
            if not self.stacked:
                raise InputError("mass_spread is for stacks. Set stacked: true.")
        error = number("lensing_bias_error", self.lensing_bias_error)
        within("lensing_bias_error", error, (0, 0.3), "an error that all the lenses share")
        if not isinstance(self.halo_profile, HaloProfile):
            raise InputError(
                f"halo_profile must be an instance of a HaloProfile, not {self.halo_profile!r}."
            )

    @cached_property
    def _recent_lenses(self) -> RecentResults[Lenses]:
        return RecentResults(operator.call, 4)

    @cached_property
    def _starting_grids(self) -> StartingGrids | None:
        return None if self.start is None else StartingGrids(self.start)

    @property
    def names(self) -> list[str]:
        """The lenses' names."""
        return [profile.name for profile in self.profiles.profiles]

    @property
    def needs_relation(self) -> bool:
        """Whether `fit` uses a c(M, z) relation."""
        return self.fixed_concentration is None and not np.all(self.free_concentration)

    @cached_property
    def known_masses(self) -> KnownMasses | None:
        """The catalogue masses or signals that give lenses a prior of their own, if any."""
        count, masses = len(self.names), self.masses
        if self.detections is not None:
            return KnownMasses(count, np.arange(count), self.detections)
        if masses is None:
            return None
        # A corrected mass is the prior as it stands, unless there is more scatter to allow for.
        ready = masses.conventions.eddington_corrected and not masses.conventions.intrinsic_scatter
        corrected = masses.measurements(self.mdef, observed=False) if ready else None
        observed, fiducial = masses.measurements(self.mdef), masses.conventions.fiducial
        return KnownMasses(count, masses.lenses, observed, fiducial, corrected)

    @cached_property
    def concentration_priors(self) -> list[tuple[Array, ConcentrationPrior]]:
        """Which lenses have each prior on c."""
        free = np.broadcast_to(self.free_concentration, len(self.names))
        exact = self.stacked or self.fixed_concentration is not None
        tied = OnRelation() if exact else AboutRelation()
        return [(some, prior) for some, prior in ((~free, tied), (free, Free())) if some.any()]

    def mass_prior(
        self, cosmo: Cosmology, parameters: ShearParameters, counts: SurveyPoint | None = None
    ) -> MassPrior:
        """Return the prior on each lens's mass. The arguments are as for `fit`."""
        if self.known_masses is None:
            unknown = np.full(len(self.names), np.nan)
            prior = MassPrior(unknown, unknown)
        elif counts is None:
            prior = self.known_masses.alone(cosmo, parameters)
        else:
            prior = self.known_masses.beside_counts(counts)
        bias, scatter = parameters.lensing_bias, parameters.lensing_scatter
        return replace(prior, lensing_bias=bias, lensing_scatter=scatter)

    def _make_lenses(self, cosmo: Cosmology, fraction: float, factor: float) -> Lenses:
        offsets = None
        if fraction and self.miscentring_angle is not None:
            scale = factor * self.miscentring_angle
            offsets = Miscentring(fraction, scale, self.miscentring_distribution)
        definition = mass_definition(self.mdef)
        spread = None
        if self.mass_spread is not None and np.any(self.mass_spread):
            spread = np.full(len(self.names), self.mass_spread, float)
        shape = self.two_halo, self.halo_profile, spread
        return Lenses(self.profiles, cosmo, definition, offsets, *shape)

    def lenses(self, cosmo: Cosmology, parameters: ShearParameters) -> Lenses:
        """Return the model of the profiles. The arguments are as for `fit`."""
        miscentring = parameters.miscentred_fraction, parameters.miscentring_factor
        # Without the two-halo term, a new amplitude or tilt of the spectrum changes no profile.
        key = cosmo if self.two_halo else cosmo.expansion_history, miscentring
        return self._recent_lenses(Keyed(key, partial(self._make_lenses, cosmo, *miscentring)))

    def mean_concentration(
        self, cosmo: Cosmology, parameters: ShearParameters, relation: ConcentrationRelation | None
    ) -> MeanConcentration:
        """Return the lenses' mean c. The arguments are as for `fit`."""
        mean: ConcentrationRelation | float = float(self.fixed_concentration or 1)
        if self.needs_relation:
            mean = relation or concentration.relation(cosmo)
            # The default model is of single haloes, and has a sibling for their stacks.
            if self.stacked and mean.name == "extended":
                mean = concentration.relation(cosmo, "stacked")
        p = parameters
        return MeanConcentration(mean, p.shear_c_bias, p.c_slope, p.c_evolution)

    @property
    def pooled(self) -> bool:
        """Whether the lenses that have no mass are drawn from one population."""
        return not self.stacked if self.population is None else self.population

    @property
    def relation_errors(self) -> int:
        """How many errors of c(M, z) are integrated out. Stacks can also tell its slope."""
        uncertain = self.concentration_error and self.needs_relation
        return uncertain * (1 + (self.stacked and len(self.names) > 1))

    def _with_errors(
        self, mean: MeanConcentration, prior: MassPrior, errors: Array
    ) -> tuple[MeanConcentration, MassPrior]:
        """Move the mean c and the lensing bias by some errors, which are in their sd."""
        if self.lensing_bias_error:
            change = math.exp(errors[-1] * self.lensing_bias_error / prior.lensing_bias)
            prior = replace(prior, lensing_bias=prior.lensing_bias * change)
        return replace(mean, offsets=tuple(errors[: self.relation_errors].tolist())), prior

    def fit(
        self,
        cosmo: Cosmology,
        parameters: ShearParameters,
        relation: ConcentrationRelation | None = None,
        log10M: Mapping[int, float] | None = None,
        counts: SurveyPoint | None = None,
    ) -> ShearFit:
        """Compute ln L, and each lens's posterior.

        Parameters
        ----------
        cosmo, parameters
            The trial cosmology, and the calibrations.
        relation : ConcentrationRelation, optional
            The mean c(M, z). By default it is that of the default model.
        log10M : mapping, optional
            From the index of a lens to its true log10(M / Msun), where that is given.
        counts : SurveyPoint, optional
            The mass function and relation of the lenses' survey, which then give the masses' prior.

        Raises
        ------
        OutOfRange
            If a lens's mass is outside `mass_range`, or outside the relation's range.
        """
        low, high = bounds = self.mass_range[0], self.mass_range[1]
        given = {
            lens: math.log(within("mass", 10**value, bounds, "mass_range"))
            for lens, value in (log10M or {}).items()
        }
        prior, ln_prior = self.mass_prior(cosmo, parameters, counts).given(given)
        if given and self.masses is not None:
            # The catalogue's term for a given mass is zero at its peak, as a chi^2 is.
            errors = self.masses.clusters.fractional_error[np.isin(self.masses.lenses, list(given))]
            ln_prior += float((np.log(errors[errors > 0]) + LN_ROOT_TWO_PI).sum())
        centre, width = prior.lensing
        beyond = np.maximum(math.log(low) - centre, centre - math.log(high)) > _REACH * width
        if beyond.any():
            raise OutOfRange(f"The mass of {self.names[beyond.argmax()]} is outside mass_range.")
        model = self.lenses(cosmo, parameters)
        mean = self.mean_concentration(cosmo, parameters, relation)

        priors, grids = self.concentration_priors, self._starting_grids

        def at(errors: Array) -> ShearFit:
            own, masses = self._with_errors(mean, prior, errors)
            return shear_integrals.fit(model, masses, priors, own, bounds, grids, self.pooled)

        if not (size := self.relation_errors + bool(self.lensing_bias_error)):
            result = at(np.zeros(0))
            return replace(result, ln_likelihood=result.ln_likelihood + ln_prior)
        fits: list[ShearFit] = []

        def ln_likelihood(errors: Array) -> float:
            fits.append(at(errors))
            return fits[-1].ln_likelihood

        start = self.start.errors if self.start and self.start.errors else Stencil.of_prior(size)
        ln_total, found = marginalise_smooth(ln_likelihood, start)
        # A few points about the peak give the posteriors their share of these errors.
        mixed = np.arange(len(centre)), lambda: np.mean([at(x).moments for x in found.points], 0)
        # The centre of the last quadratic came first among its values.
        middle = fits[-1 - size * (size + 1)]
        return replace(middle, ln_likelihood=ln_total + ln_prior, _parts=[mixed], errors=found)

    def started_at(self, point: ShearPoint) -> "ShearLikelihood":
        """Return the likelihood with a fit at a `ShearPoint` as its `start`."""
        started = replace(self, start=(fit := self.fit(*point).as_start()))
        # The first fit of lenses without masses finds their population, and the second their grids.
        return started.started_at(point) if fit.guide and not self.start else started

    def mock(self, point: ShearPoint, rng: np.random.Generator) -> list[Profile]:
        """Draw a new halo and new noise for each lens, at a `ShearPoint`, as a reduced shear."""
        return mocks.draw_shear(self, point, rng)

    def check(self, points: Sequence[ShearPoint]) -> Checks:
        """Test the model over some points of a chain, the best first, and describe each lens."""
        return goodness.summarise(self, points)

    def with_mass_noise(self, noise: float, cosmo: Cosmology) -> "ShearLikelihood":
        """Add the `noise`, in Msun, that structure along the line of sight gives each mass.

        The covariance gains noise^2 g' g'^T, where g' is the profile's change with mass at `cosmo`.
        """
        parameters = ShearParameters()
        found, model = self.fit(cosmo, parameters).posteriors, self.lenses(cosmo, parameters)
        noisier = []
        for lens, profile in enumerate(self.profiles.profiles):
            x, c = found.lensing_ln_mass[lens], found.concentration[lens]
            slope = (model.signal(lens, x + 0.01, c) - model.signal(lens, x - 0.01, c)) / 0.02
            change = noise * slope / math.exp(x)
            covariance = profile.covariance + np.outer(change, change)
            noisier.append(replace(profile, covariance=covariance))
        return replace(self, profiles=ProfileSet.pack(noisier))
