"""The exact likelihood of a survey's clusters above a threshold, in independent redshift windows.

A window holds N haloes. Clusters occur with intensity lambda in their measured values and z, and
Lambda of them are expected above the threshold. If k are seen, then

    ln L = Sum_i [ln lambda_i + ln(1 - (i-1)/N)] + (N - k) ln(1 - Lambda/N).

That holds whether the threshold was chosen in advance or is the k-th largest value. For k = 1 it
is eq. 3 of Harrison & Coles (2011), resolved in redshift. `integrals` gives lambda and Lambda.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..checks import Checks
from ..cosmology import Z_MAX, Cosmology
from ..errors import InputError, OutOfRange
from ..mass_function import HaloAbundance, MassFunctionModel
from ..mass_function.gaussian import GaussianTable
from ..numerics.caching import RecentResults
from ..numerics.counting import at_least, ln_at_least, ln_none_above, ln_orderings
from ..observables.measurements import Measurements
from ..observables.observable import RelationParameters
from ..observables.true_masses import SurveyPoint
from . import goodness, mocks
from .integrals import Integrals, Resolution
from .sample_variance import relative_variance
from .windows import Window


@dataclass(frozen=True)
class Score:
    """A survey's ln L at one point, with two figures for each window.

    `expected` is the number of real clusters above its threshold, and `tail_probability` is the
    chance of at least as many detections as were seen.
    """

    ln_likelihood: float
    expected: list[float]
    tail_probability: list[float]


class _Group:
    """Windows that share one relation to mass, and so one table. Their Lambda come first."""

    def __init__(self, windows: list[Window], choices: MassFunctionModel) -> None:
        self.windows, nodes_per_sd = windows, Resolution.suited_to(choices).nodes_per_sd
        self._false_above = [each.false_above(np.array([each.threshold]))[0] for each in windows]
        sums = [
            window.above(np.array([window.threshold]), nodes_per_sd)._replace(window=number)
            for number, window in enumerate(windows)
        ]
        false_rates = [np.zeros(0)]
        for number, window in enumerate(windows):
            if window.lower_limit or not len(window.clusters):
                continue
            of_clusters, order = window.intensities(nodes_per_sd)
            sums += [each._replace(window=number) for each in of_clusters]
            # Only a candidate with no redshift can be false.
            false_rates.append((window.clusters.false_rate() * ~window.clusters.confirmed)[order])
        false_rate = np.concatenate(false_rates)
        self._doubtful = np.flatnonzero(false_rate)
        self._ln_false_rate = np.log(false_rate[self._doubtful])
        self._intensities = slice(len(windows), len(windows) + len(false_rate))
        # A model that ends early leaves out the clusters past its end, so those must be few.
        self._cut_short = [
            each
            for each in windows
            if each.z_max < Z_MAX and not each.sharp and each.scored_share[-1]
        ]
        sums += [each.above_at(np.array([each.z_max]), nodes_per_sd) for each in self._cut_short]
        self.integrals = Integrals(windows[0].clusters, sums, choices)
        self._totals = RecentResults(self._count_all_haloes, 4)
        self._ln_orderings = RecentResults(ln_orderings, 4 * len(windows))

    def _count_all_haloes(self, cosmo: Cosmology, table: GaussianTable) -> list[float]:
        """Give each window's N. It enters only at order k^2 / N, so it need not be precise."""
        per_z2, totals = self.integrals.all_haloes(cosmo, table), []
        for window in self.windows:
            (z, dz), area = window.quadrature, window.clusters.fields.whole_area
            totals.append(area * float((dz * z * z) @ np.interp(z, self.integrals.row_z, per_z2)))
            if totals[-1] < (k := len(window.clusters)):
                raise InputError(
                    "The window from z = {:.6g} to {:.6g} ".format(*window.z_edges)
                    + f"is too small to hold {k} haloes: {totals[-1]:.3g} are expected of any "
                    "mass. Check its area and z_edges."
                )
        return totals

    def score(self, abundance: HaloAbundance, parameters: RelationParameters) -> Score:
        """Return the likelihood of these windows."""
        ln_integrals = self.integrals(abundance, parameters)
        ln_intensities = ln_integrals[self._intensities]
        if self._doubtful.size:
            real = ln_intensities[self._doubtful]
            ln_intensities[self._doubtful] = np.logaddexp(real, self._ln_false_rate)
        totals = self._totals(abundance.cosmo, self.integrals.table(abundance))
        ln_likelihood, counts, tails = float(ln_intensities.sum()), [], []
        for number, window in enumerate(self.windows):
            k, expected = len(window.clusters), math.exp(ln_integrals[number])
            # Sample variance enters as a negative 1/N.
            inverse = 1 / totals[number]
            if window.sample_variance:
                point = SurveyPoint(abundance, parameters)
                inverse -= relative_variance(window, self.integrals, number, point)
            counts.append(expected)
            listed = expected + self._false_above[number]
            tails.append(float(at_least(listed, k, inverse)) if k else 1.0)
            if not window.lower_limit:
                ln_likelihood += float(
                    self._ln_orderings(k, inverse) + ln_none_above(expected, k, inverse)
                )
            elif k:
                ln_likelihood += float(ln_at_least(np.array(ln_integrals[number]), k, inverse))
        beyond = ln_integrals[self._intensities.stop :]
        for window, ln_per_z in zip(self._cut_short, beyond, strict=True):
            _require_few_beyond(window, math.exp(ln_per_z), sum(counts))
        return Score(ln_likelihood, counts, tails)


def _require_few_beyond(window: Window, per_z: float, expected: float) -> None:
    """Refuse a point at which the clusters past the models' last redshift rival the noise."""
    # There the counts fall by a factor of e in about 0.25 of redshift.
    beyond = 0.25 * per_z * window.scored_share[-1]
    if beyond > 1 + math.sqrt(expected) / 2:
        raise OutOfRange(
            f"The models end at z = {window.z_max:g}, but about {beyond:.0f} clusters beyond that "
            "would be scored, as candidates or through the errors of their redshifts. The default "
            f"mass function and concentrations reach z = {Z_MAX:g}."
        )


class CountsLikelihood:
    """The likelihood of some independent windows, which draws its own mocks and checks its own fit.

    Windows whose entries in `scales` are equal share one relation to mass, and so one table.
    `table_z` holds the redshifts of the last such table, for lenses to share.
    """

    def __init__(
        self,
        windows: Sequence[Window],
        scales: Sequence[Hashable],
        choices: MassFunctionModel,
        sample_variance: bool,
    ) -> None:
        choices.require_integrable()
        self.choices, self.area_deg2 = choices, windows[0].clusters.fields.whole_area
        self.windows = [replace(each, sample_variance=sample_variance) for each in windows]
        self._numbers = [
            [i for i, each in enumerate(scales) if each == scale] for scale in dict.fromkeys(scales)
        ]
        self._groups = [
            _Group([self.windows[i] for i in numbers], choices) for numbers in self._numbers
        ]
        self.table_z = self._groups[-1].integrals.table_z

    def score(self, abundance: HaloAbundance, parameters: RelationParameters) -> Score:
        """Compute ln L and each window's counts. It is fastest if the cosmology was seen lately.

        Parameters
        ----------
        abundance : HaloAbundance
            The mass function, which carries the trial cosmology and f_NL.
        parameters : MassParameters or SignalParameters
            The relation between the measured values and mass.

        Raises
        ------
        OutOfRange
            If the clusters' true masses are outside the range of the models.
        """
        scores = [group.score(abundance, parameters) for group in self._groups]
        if len(scores) == 1:
            return scores[0]
        order = np.argsort(np.concatenate(self._numbers))
        expected, tails = (
            np.concatenate([getattr(each, name) for each in scores])[order].tolist()
            for name in ("expected", "tail_probability")
        )
        return Score(sum(each.ln_likelihood for each in scores), expected, tails)

    def ln_likelihood(self, cosmo: Cosmology, f_NL: float = 0.0, **parameters: float) -> float:
        """Compute ln L, with the default concentrations.

        Parameters
        ----------
        cosmo : Cosmology
            The trial cosmology.
        f_NL : float
            The amplitude of local non-Gaussianity, in the CMB convention.
        **parameters : float
            The parameters of the relation to mass, such as `signal_amplitude`.
        """
        abundance = HaloAbundance(cosmo, self.choices).with_parameters(f_NL=f_NL)
        relation = self.windows[0].clusters.observable.parameters(**parameters)
        return self.score(abundance, relation).ln_likelihood

    def mock(
        self, point: SurveyPoint, rng: np.random.Generator, tops: Sequence[int | None] | None = None
    ) -> list[Measurements]:
        """Draw what the survey would find in each window, at a `SurveyPoint`.

        A window is drawn deep enough to rank its entry in `tops`, or else as it is scored.
        """
        tops = tops or [len(window.clusters) * window.ranked for window in self.windows]
        return [
            mocks.draw(each, top, point, rng) for each, top in zip(self.windows, tops, strict=True)
        ]

    def check(self, points: Sequence[SurveyPoint]) -> Checks:
        """Test the model, averaged over some points of a chain, and describe each cluster."""
        return goodness.summarise([goodness.check_window(each, points) for each in self.windows])

    def near_floor(self, abundance: HaloAbundance, parameters: RelationParameters) -> bool:
        """Say whether the floor of a linear correction for f_NL sets the result of `score`."""

        def reached(clusters: Measurements) -> bool:
            y, weights = clusters.noise(2)
            mean = np.average(y, 1, weights, keepdims=True)
            mass = np.exp(clusters.scaling(abundance.cosmo, parameters).inverse(mean)[0][:, 0])
            mass = mass.clip(*abundance.cosmo.mass_range)
            return abundance.near_floor(mass, clusters.z, clusters.observable.mdef)

        if not (self.choices.correction.floored and abundance.factor.f_NL < 0):
            return False
        confirmed = (each.clusters.take(each.clusters.confirmed) for each in self.windows)
        return any(map(reached, filter(len, confirmed)))
