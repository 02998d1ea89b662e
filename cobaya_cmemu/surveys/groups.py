"""The integrals of windows that share one relation to mass, and so one table."""

import math
from typing import NamedTuple

import numpy as np

from ..cosmology import Z_MAX, Cosmology
from ..errors import InputError, OutOfRange
from ..mass_function import HaloAbundance, MassFunctionModel
from ..mass_function.gaussian import GaussianTable
from ..numerics.arrays import Array
from ..numerics.caching import RecentResults
from .integrals import Integrals, Resolution
from .rules import Sums
from .slices import Slices
from .windows import Window


class Layout(NamedTuple):
    """Which of a group's integrals belong to one window.

    `whole` is its Lambda, and `counts` are the parts of that in its `slices`, or Lambda alone if it
    has none. `intensities` has an entry for each cluster that is scored, in the window's order,
    and `candidates` has those entries that lack a redshift.
    """

    whole: int
    slices: Slices | None
    counts: Array
    intensities: Array
    candidates: Array


class WindowGroup:
    """Some windows, and the `layouts` that say where each is among the `integrals`.

    `ln_false_rates` has an entry for each integral, which is -inf unless it is for a candidate
    that may be false. `beyond` lists the integrals that `require_few_beyond` takes.
    """

    def __init__(self, windows: list[Window], choices: MassFunctionModel) -> None:
        self.windows, self._sums = windows, list[Sums]()
        nodes_per_sd = Resolution.suited_to(choices).nodes_per_sd
        self.layouts = [self._lay_out(number, nodes_per_sd) for number in range(len(windows))]
        # A model that ends early leaves out the clusters past its end, so those must be few.
        early = (each for each in windows if each.z_max < Z_MAX and not each.sharp)
        self._cut_short = [each for each in early if each.scored_share[-1]]
        ends = [each.per_redshift(np.array([each.z_max]), nodes_per_sd) for each in self._cut_short]
        self.beyond = self._add(ends, 0)
        self.integrals = Integrals(windows[0].clusters, self._sums, choices)
        self._sums.clear()
        false_rates = np.zeros(len(self.integrals.rules.first_nodes))
        for window, layout in zip(windows, self.layouts, strict=True):
            if len(layout.intensities):
                # Only a candidate with no redshift can be false.
                candidates = ~window.clusters.confirmed
                false_rates[layout.intensities] = window.clusters.false_rate() * candidates
        with np.errstate(divide="ignore"):
            self.ln_false_rates = np.log(false_rates)
        self._intensities = np.sort(np.concatenate([each.intensities for each in self.layouts]))
        self._doubtful = np.flatnonzero(false_rates)
        self._totals = RecentResults(self._count_all_haloes, 4)

    def _add(self, sums: list[Sums], window: int) -> Array:
        """Add some integrals of one window, and give their numbers."""
        before = sum(len(each.z) for each in self._sums)
        self._sums += [each._replace(window=window) for each in sums]
        return before + np.arange(sum(len(each.z) for each in sums))

    def _lay_out(self, number: int, nodes_per_sd: int) -> Layout:
        window, slices, intensities = self.windows[number], None, np.zeros(0, int)
        whole = window.above(np.array([window.threshold]), nodes_per_sd)
        (count,) = counts = self._add([whole], number)
        if window.sample_variance:
            slices = Slices.of(window)
            parts = [window.above_at(*each, nodes_per_sd) for each in slices.rules]
            counts = self._add(parts, number)
        if len(window.clusters) and not window.lower_limit:
            sums, order = window.intensities(nodes_per_sd)
            intensities = self._add(sums, number)[np.argsort(order)]
        candidates = intensities[~window.clusters.confirmed[: len(intensities)]]
        return Layout(count, slices, counts, intensities, candidates)

    def ln_intensities(self, ln_integrals: Array) -> float:
        """Add up ln lambda over the clusters, each of which may be real or false."""
        real = ln_integrals[self._doubtful]
        ln_integrals[self._doubtful] = np.logaddexp(real, self.ln_false_rates[self._doubtful])
        return float(ln_integrals[self._intensities].sum())

    def all_haloes(self, abundance: HaloAbundance) -> list[float]:
        """Give each window's N. It enters only at order k^2 / N, so it need not be precise."""
        return self._totals(abundance.cosmo, self.integrals.table(abundance))

    def _count_all_haloes(self, cosmo: Cosmology, table: GaussianTable) -> list[float]:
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

    def require_few_beyond(self, ln_per_z: Array, expected: float) -> None:
        """Refuse a point at which the clusters past the models' last redshift rival the noise."""
        for window, ln_density in zip(self._cut_short, ln_per_z, strict=True):
            # There the counts fall by a factor of e in about 0.25 of redshift.
            beyond = 0.25 * math.exp(ln_density) * window.scored_share[-1]
            if beyond > 1 + math.sqrt(expected) / 2:
                raise OutOfRange(
                    f"The models end at z = {window.z_max:g}, but about {beyond:.0f} clusters "
                    "beyond that would be scored, as candidates or through the errors of their "
                    f"redshifts. The default mass function and concentrations reach z = {Z_MAX:g}."
                )
