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
from typing import Any

import numpy as np

from ..clusters.measurements import Measurements
from ..cosmology import Z_MAX
from ..errors import InputError, OutOfRange
from ..mass_function import HaloAbundance, MassFunctionModel
from ..mass_function.bias import sheth_tormen_bias
from ..numerics.arrays import Array
from ..numerics.caching import RecentResults
from .integrals import Integrals, Resolution
from .light_cone import sky_fraction
from .order_statistics import at_least, ln_at_least, ln_none_above, ln_orderings
from .sample_variance import count_variance
from .windows import Window


@dataclass(frozen=True)
class Score:
    """A survey's likelihood at one point.

    Attributes
    ----------
    ln_likelihood : float
    expected : list of float
        For each window, the number of real clusters expected above its threshold.
    tail_probability : list of float
        For each window, the chance of at least as many as were seen.
    """

    ln_likelihood: float
    expected: list[float]
    tail_probability: list[float]


def relative_variance(
    window: Window, integrals: Integrals, number: int, abundance: HaloAbundance, parameters: Any
) -> float:
    """Compute the variance of the factor by which large-scale structure scales a window's count.

    Parameters
    ----------
    window : Window
        It gives the redshifts and the area.
    integrals : Integrals
        They include that count.
    number : int
        Which of them it is.
    abundance, parameters
        As for `CountsLikelihood.score`.

    Returns
    -------
    float
        It is zero unless the window has `sample_variance`.
    """
    if not window.sample_variance:
        return 0.0
    (z, dz), cosmo, mdef = window.quadrature, abundance.cosmo, window.clusters.mdef
    by_row = integrals.by_redshift(number, abundance, parameters)
    ln_counts, ln_mass = (np.interp(z, integrals.row_z, each) for each in by_row)
    mass = np.exp(ln_mass).clip(*cosmo.mass_range)
    if mdef != "vir":
        mass = abundance.relation.convert_mass(mass, z, mdef, "vir").clip(*cosmo.mass_range)
    counts = dz * z * z * np.exp(ln_counts - ln_counts.max())
    bias = sheth_tormen_bias(cosmo.sigma(mass, z))
    return count_variance(cosmo, z, dz, counts, bias, sky_fraction(window.clusters.whole_area))


class _Group:
    """Windows that share one relation to mass, and so one table. Their Lambda come first."""

    def __init__(self, windows: list[Window], choices: MassFunctionModel) -> None:
        self.windows, self._area = windows, windows[0].clusters.whole_area
        self._sample_variance = windows[0].sample_variance
        self._false_above = [
            float(each.false_above(np.array([each.threshold]))[0]) for each in windows
        ]
        density = Resolution.suited_to(choices).density
        sums = [
            window.above(np.array([window.threshold]), density)._replace(window=number)
            for number, window in enumerate(windows)
        ]
        false_rates = [np.zeros(0)]
        for number, window in enumerate(windows):
            if window.lower_limit or not len(window.clusters):
                continue
            of_clusters, order = window.intensities(density)
            sums += [each._replace(window=number) for each in of_clusters]
            # Only a candidate with no redshift can be false.
            false_rates.append((window.clusters.false_rate() * np.isnan(window.clusters.z))[order])
        false_rate = np.concatenate(false_rates)
        self._doubtful, self._ln_false_rate = (
            np.flatnonzero(false_rate),
            np.log(false_rate[false_rate > 0]),
        )
        self._intensities = slice(len(windows), len(windows) + len(false_rate))
        # A model that ends early leaves out the clusters past its end, so those must be few.
        self._cut_short = [
            w for w in windows if w.z_max < Z_MAX and not w.sharp and w.scored_share[-1]
        ]
        sums += [each.above_at(np.array([each.z_max]), density) for each in self._cut_short]
        self.integrals = Integrals(windows[0].clusters, sums, choices)
        self._totals = RecentResults(self._inverse_totals, 4)

    def _inverse_totals(
        self, abundance: HaloAbundance, skewed: bool, parameters: Any
    ) -> list[tuple[float, float]]:
        """For each window, 1/N less the sample variance of its counts, and Sum ln(1 - (i-1)/N)."""
        per_z2, found = self.integrals.all_haloes(abundance, skewed), []
        for number, window in enumerate(self.windows):
            z, dz = window.quadrature
            # N enters only at order k^2 / N, so it need not be precise.
            total = self._area * float((dz * z * z) @ np.interp(z, self.integrals.row_z, per_z2))
            if total < (k := len(window.clusters)):
                raise InputError(
                    "The window from z = {:.6g} to {:.6g} ".format(*window.z_edges)
                    + f"is too small to hold {k} haloes: {total:.3g} are expected of any mass. "
                    "Check its area and z_edges."
                )
            variance = relative_variance(window, self.integrals, number, abundance, parameters)
            inverse = 1 / total - variance
            found.append((inverse, float(ln_orderings(k, inverse))))
        return found

    def score(self, abundance: HaloAbundance, f_NL: float, parameters: Any) -> Score:
        """Return the likelihood of these windows. See `CountsLikelihood.score`."""
        ln_integrals, windows = self.integrals(abundance, f_NL, parameters), self.windows
        ln_intensities = ln_integrals[self._intensities]
        if self._doubtful.size:
            real = ln_intensities[self._doubtful]
            ln_intensities[self._doubtful] = np.logaddexp(real, self._ln_false_rate)
        totals = self._totals(abundance, f_NL != 0, parameters if self._sample_variance else None)
        ln_likelihood, counts, tails = float(ln_intensities.sum()), [], []
        for window, ln_expected, (inverse, ln_ways), false in zip(
            windows, ln_integrals, totals, self._false_above, strict=False
        ):
            k, expected = len(window.clusters), math.exp(ln_expected)
            counts.append(expected)
            tails.append(float(at_least(expected + false, k, inverse)) if k else 1.0)
            if not window.lower_limit:
                ln_likelihood += ln_ways + float(ln_none_above(expected, k, inverse))
            elif k:
                ln_likelihood += float(ln_at_least(np.array(ln_expected), k, inverse))
        for window, ln_per_z in zip(
            self._cut_short, ln_integrals[self._intensities.stop :], strict=True
        ):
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
    """What `ExtremesLikelihood` and `DetectionsLikelihood` share.

    Parameters
    ----------
    windows : sequence of Window
        They are independent.
    scales : sequence
        For each window, a label that is equal for those that share one relation to mass.
    choices : MassFunctionModel
        The mass function, and its correction for f_NL.
    area_deg2 : float
        Of the whole survey.
    sample_variance : bool
        Whether large-scale structure varies the counts of each window.

    Attributes
    ----------
    windows : list of Window
    choices : MassFunctionModel
    area_deg2 : float
    table_z : tuple of float
        The redshifts at which `score` last tabulates the mass function, for others to share.
    """

    def __init__(
        self,
        windows: Sequence[Window],
        scales: Sequence[Hashable],
        choices: MassFunctionModel,
        area_deg2: float,
        sample_variance: bool,
    ) -> None:
        choices.require_integrable()
        self.choices, self.area_deg2 = choices, area_deg2
        self.windows = [replace(each, sample_variance=sample_variance) for each in windows]
        self._numbers = [
            [i for i, each in enumerate(scales) if each == scale] for scale in dict.fromkeys(scales)
        ]
        self._groups = [
            _Group([self.windows[i] for i in numbers], choices) for numbers in self._numbers
        ]
        self.table_z = tuple(self._groups[-1].integrals.row_z.tolist())

    def score(self, abundance: HaloAbundance, f_NL: float, parameters: Any) -> Score:
        """Compute ln L and each window's counts. It is fastest if `abundance` was seen lately.

        Parameters
        ----------
        abundance : HaloAbundance
            The mass function at the trial cosmology.
        f_NL : float
            Local, in the CMB convention.
        parameters : MassParameters or SignalParameters
            Of the relation between the measured values and mass.

        Returns
        -------
        Score

        Raises
        ------
        OutOfRange
            If the clusters' true masses are outside the range of the models.
        """
        scores = [group.score(abundance, f_NL, parameters) for group in self._groups]
        if len(scores) == 1:
            return scores[0]
        order = np.argsort(np.concatenate(self._numbers))
        expected, tails = (
            np.concatenate([getattr(each, name) for each in scores])[order].tolist()
            for name in ("expected", "tail_probability")
        )
        return Score(sum(each.ln_likelihood for each in scores), expected, tails)

    def near_floor(self, abundance: HaloAbundance, f_NL: float, parameters: Any) -> bool:
        """Say whether the floor of a linear correction for f_NL sets ln L.

        Parameters
        ----------
        abundance, f_NL, parameters
            As for `score`.

        Returns
        -------
        bool
        """

        def reached(clusters: Measurements) -> bool:
            (y, weights), z = clusters.noise(2), clusters.z
            intercept, slope, _ = clusters.scaling(abundance.cosmo, z, parameters)
            mass = np.exp((np.average(y, 1, weights) - intercept) / slope)
            return abundance.near_floor(
                mass.clip(*abundance.cosmo.mass_range), z, clusters.mdef, f_NL
            )

        confirmed = (each.clusters.take(~np.isnan(each.clusters.z)) for each in self.windows)
        return self.choices.correction.floored and any(map(reached, filter(len, confirmed)))


def counts_above(window: Window, thresholds: Array, choices: MassFunctionModel) -> Integrals:
    """Return the integrals for a `window`'s real clusters above `thresholds`, under `choices`."""
    sums = window.above(thresholds, Resolution.suited_to(choices).density)
    return Integrals(window.clusters, [sums], choices)


def expected_above(
    window: Window, thresholds: Array, abundance: HaloAbundance, f_NL: float, parameters: Any
) -> Array:
    """Compute how many real clusters a window should hold above some values.

    Parameters
    ----------
    window : Window
        It gives the redshifts, the area and the noise.
    thresholds : ndarray, shape (point,)
        On the value.
    abundance, f_NL, parameters
        As for `CountsLikelihood.score`.

    Returns
    -------
    ndarray, shape (point,)
    """
    return np.exp(counts_above(window, thresholds, abundance.choices)(abundance, f_NL, parameters))
