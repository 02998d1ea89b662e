"""The exact likelihood of a survey's clusters above a threshold, in independent redshift windows.

A window holds N haloes. Clusters occur with intensity lambda in their measured values and z, and
Lambda of them are expected above the threshold. If k are seen, then

    ln L = Sum_i [ln lambda_i + ln(1 - (i-1)/N)] + (N - k) ln(1 - Lambda/N).

That holds whether the threshold was chosen in advance or is the k-th largest value. For k = 1 it
is eq. 3 of Harrison & Coles (2011), resolved in redshift. `integrals` gives lambda and Lambda,
and `error_budget` integrates L over the mass function's own error and over sample variance.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..checks import Checks
from ..cosmology import Cosmology
from ..mass_function import AbundanceFactor, HaloAbundance, MassFunctionModel
from ..numerics.caching import RecentResults
from ..numerics.counting import at_least, ln_at_least, ln_none_above, ln_orderings
from ..observables.measurements import Measurements
from ..observables.observable import RelationParameters
from ..observables.true_masses import SurveyPoint
from . import goodness, mocks
from .error_budget import ErrorBudget
from .groups import WindowGroup
from .windows import Window


@dataclass(frozen=True)
class Score:
    """A survey's ln L at one point, and each window's Lambda and chance of at least its count."""

    ln_likelihood: float
    expected: list[float]
    tail_probability: list[float]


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
        distinct = dict.fromkeys(scales)
        numbers = [[i for i, x in enumerate(scales) if x == scale] for scale in distinct]
        self._groups = [WindowGroup([self.windows[i] for i in each], choices) for each in numbers]
        # The groups list the windows in another order.
        self._grouped = [self.windows[i] for each in numbers for i in each]
        self._order = np.argsort(np.concatenate(numbers)).tolist()
        self._false_above = [x.false_above(np.array([x.threshold]))[0] for x in self._grouped]
        self._budget = ErrorBudget(self._groups)
        self._ln_orderings = RecentResults(ln_orderings, 4 * len(windows))
        self.table_z = self._groups[-1].integrals.table_z

    def score(self, abundance: HaloAbundance, parameters: RelationParameters) -> Score:
        """Compute ln L and each window's counts. It is fastest if the cosmology was seen lately.

        `abundance` carries the trial cosmology and f_NL, and `parameters` relate the measured
        values to mass. True masses outside the range of the models raise `OutOfRange`.
        """
        fit = self._budget.fit(abundance, parameters)
        totals = [total for group in self._groups for total in group.all_haloes(abundance)]
        ln_likelihood, tails = fit.ln_intensities + fit.ln_volume, []
        for number, window in enumerate(self._grouped):
            k, inverse, fitted = len(window.clusters), 1 / totals[number], fit.fitted[number]
            if not window.lower_limit:
                ln_ways = self._ln_orderings(k, inverse)
                ln_likelihood += float(ln_ways + ln_none_above(math.exp(fitted), k, inverse))
            elif k:
                ln_likelihood += float(ln_at_least(np.array(fitted), k, inverse))
            listed = fit.expected[number] + self._false_above[number]
            # A variance of the expected number enters as a negative 1/N.
            inverse -= fit.variances[number] * (fit.expected[number] / (listed + 1e-300)) ** 2
            tails.append(float(at_least(listed, k, inverse)) if k else 1.0)
        expected = [fit.expected[i] for i in self._order]
        return Score(ln_likelihood, expected, [tails[i] for i in self._order])

    def ln_likelihood(self, cosmo: Cosmology, f_NL: float = 0.0, **parameters: float) -> float:
        """Compute ln L for a `Cosmology` and f_NL (local, CMB convention), with the default c.

        The `parameters` are those of the relation to mass, such as `signal_amplitude`, and any
        others of `AbundanceFactor`. A term of the fit's error that is given is not integrated out.
        """
        given = {key: parameters.pop(key) for key in vars(AbundanceFactor()) if key in parameters}
        abundance = HaloAbundance(cosmo, self.choices).with_parameters(f_NL=f_NL, **given)
        relation = self.windows[0].clusters.observable.parameters(**parameters)
        return self.score(abundance, relation).ln_likelihood

    def mock(
        self, point: SurveyPoint, rng: np.random.Generator, tops: Sequence[int | None] | None = None
    ) -> list[Measurements]:
        """Draw what the survey would find in each window, at a `SurveyPoint`.

        The mass function's error and the structure in each slice are drawn too, if they are
        integrated out. A window is drawn deep enough to rank its entry in `tops`, or else as it is
        scored.
        """
        tops = tops or [len(window.clusters) * window.ranked for window in self.windows]
        if any(widths := point.abundance.error_widths):
            point = point._replace(abundance=point.abundance.with_error(rng.normal(0, widths)))
        found = [mocks.draw(x, top, point, rng) for x, top in zip(self.windows, tops, strict=True)]
        # A window's draw reaches past its edges, but only the outermost edges may keep that.
        edges = [-np.inf, *(each.z_edges[0] for each in self.windows[1:]), np.inf]
        holder = max(range(len(found)), key=lambda i: (self.windows[i].with_candidates, i))
        return [
            x.take(np.where(x.confirmed, (x.z >= edges[i]) & (x.z < edges[i + 1]), i == holder))
            for i, x in enumerate(found)
        ]

    def check(self, points: Sequence[SurveyPoint]) -> Checks:
        """Test the model, averaged over some points of a chain, and describe each cluster."""
        return goodness.summarise(list(self.window_checks(points)))

    def window_checks(
        self, points: Sequence[SurveyPoint], describe: bool = True
    ) -> Iterator[goodness.WindowCheck]:
        """Compare each window with the model in turn, and `describe` its clusters."""
        budget = self._budget if len(self.windows) == 1 else None
        return (goodness.check_window(each, points, budget, describe) for each in self.windows)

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
