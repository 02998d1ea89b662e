"""The likelihood of follow-up masses, given the signals of their clusters.

    L = Product_i Integral dln M p(ln M | signal_i, z_i) p(follow-up mass_i | M, signal_i)

The survey's counts score the signals themselves, so nothing is counted twice. A second table is
scored given the first as well, and so each cluster's mass is integrated once over all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..checks import Check, Checks, as_rows
from ..numerics.arrays import Array, ArrayLike
from ..numerics.caching import RecentResults
from ..observables.follow_up import FollowUp, Gaussian
from ..observables.measurements import Measurements
from ..observables.true_masses import MassInference, SurveyPoint, TrueMasses

_QUANTILES = special.ndtri((np.arange(400) + 0.5) / 400)


def _without_last(point: SurveyPoint) -> SurveyPoint:
    return point._replace(follow_ups=point.follow_ups[:-1])


@dataclass(frozen=True, eq=False)
class FollowUpLikelihood:
    """A `table` of follow-up masses, and the `detections` that its rows belong to.

    In a `SurveyPoint`, this table must be the last of the `follow_ups`.
    """

    table: FollowUp
    detections: Measurements

    @cached_property
    def _masses(self) -> RecentResults[TrueMasses]:
        return RecentResults(MassInference(self.detections), 4)

    def ln_likelihood(self, point: SurveyPoint) -> float:
        """Compute ln L."""
        after, before = (self._masses(x).summary for x in (point, _without_last(point)))
        return float((after.ln_evidence - before.ln_evidence).sum())

    def predicted(self, points: Sequence[SurveyPoint]) -> Gaussian:
        """Predict ln of each mass before its measurement error, averaged over some points."""
        moments, which = [], np.arange(len(self.detections))
        for point in points:
            masses = self._masses(_without_last(point))
            nodes, weights = masses.summary.nodes, masses.summary.weights
            ln_terms, u = masses.terms(None, nodes, wanted=True)
            parameters = point.follow_ups[-1][1]
            x = self.table.predicted(point.abundance.cosmo, parameters, which, nodes, u)
            weights = weights * special.softmax(ln_terms, axis=(0, 1))
            moments.append([(weights * m).sum((0, 1, 3)) for m in (x.mean, x.variance + x.mean**2)])
        mean, square = np.mean(moments, axis=0)
        return Gaussian(mean, square - mean**2)

    def _pulls(self, x: Gaussian) -> Array:
        """Give the chance of a lower mass than each measured one, as a Gaussian deviation."""
        mass, error = self.table.mass, self.table.error
        if not self.table.gaussian:
            return (np.log(mass) - x.mean) / np.sqrt(x.variance + (error / mass) ** 2)
        true = np.exp(x.mean + np.sqrt(x.variance) * _QUANTILES[:, None])
        return special.ndtri(special.ndtr((mass - true) / error).mean(axis=0).clip(1e-9, 1 - 1e-9))

    def check(self, points: Sequence[SurveyPoint]) -> Checks:
        """Test the mean, the spread and the trends of the pulls, and describe each cluster."""
        x = self.predicted(points)
        pulls, size = self._pulls(x), len(x.mean)
        chi2, z = float(pulls @ pulls), self.detections.z
        tests = [Check("chi2 of the masses", special.chdtrc(size, chi2), chi2, size)]
        trends = {"mean pull": np.ones(size), "trend with mass": x.mean, "trend with z": z}
        for number, (name, trait) in enumerate(trends.items()):
            if (length := np.linalg.norm(trait := trait - trait.mean() * (number > 0))) > 1e-9:
                tests.append(Check(name, 2 * special.ndtr(-abs(pulls @ trait) / length)))
        true = [self._masses(each).summary for each in points]
        ln_mass = np.mean([each.centre for each in true], axis=0)
        variance = np.mean([each.width**2 + (each.centre - ln_mass) ** 2 for each in true], axis=0)
        mass = np.exp(ln_mass)
        columns: dict[str, ArrayLike] = {"name": self.table.rows.names, "z": z}
        columns |= {"follow-up mass": self.table.mass, "predicted": np.exp(x.mean)}
        columns |= {"pull [sd]": pulls, self.detections.observable.labels.true_mass_column: mass}
        return Checks(tests, as_rows(columns | {"mass_err": mass * np.sqrt(variance)}))

    def mock(self, point: SurveyPoint, survey: Measurements, rng: np.random.Generator) -> FollowUp:
        """Move each mass, with its error, to the most alike cluster of a mock `survey`."""
        table, clusters = self.table, survey.most_like(self.detections.z, self.detections.value)
        moved = replace(table, rows=clusters.rows, z=clusters.z)
        ln_mass, u = np.asarray(clusters.truth).T[..., None]
        known = np.arange(len(clusters)), ln_mass, Gaussian(u, 0 * u)
        x = moved.predicted(point.abundance.cosmo, point.follow_ups[-1][1], *known)
        true = np.exp(rng.normal(x.mean, np.sqrt(x.variance)))[:, 0]
        if table.gaussian:
            return replace(moved, mass=rng.normal(true, table.error))
        factor = true / table.mass * rng.lognormal(0, table.error / table.mass)
        return replace(moved, mass=factor * table.mass, error=factor * table.error)
