"""Tuning Cobaya's MCMC to a posterior, so that nobody has to.

The chain starts near the highest of the peaks that a few climbs find, with the covariance there.
Cobaya's own steps then alternate with jumps, which are drawn afresh from a mixture. Most of that is
a `BentGaussian` that is fitted to the points seen so far. The rest is a Gaussian at each peak, and
one as wide as the prior, which lets the chain find and weigh other peaks.

Each jump passes Cobaya's Metropolis test with Hastings' correction, so a poor fit costs time, but
leaves the posterior exact. The fit is renewed ever more rarely, as adaptive MCMC requires.
"""

import math

import numpy as np
from cobaya.model import LogPosterior
from cobaya.prior import Prior
from cobaya.sampler import Sampler

from ..numerics import bent_gaussian
from ..numerics.arrays import Array
from ..numerics.bent_gaussian import BentGaussian
from ..numerics.peaks import gaussians_at_peaks

# A shorter chain is only a trial, and the search for the peak would take longer than it does.
_SHORTEST_TUNED = 1000
# So many climbs start from draws of the prior, unless a step takes more than so many seconds.
_MORE_CLIMBS, _SLOW_STEP = 3, 0.05
# The first fit comes after so many steps for each parameter, and each later one at this multiple.
_FIRST_FIT, _BETWEEN_FITS = 60, 1.7
_MOST_POINTS, _DRAWN_AT_ONCE = 4000, 1000
# At an acceptance of 100%, each of Cobaya's steps in the slowest parameters gets so many jumps.
_JUMPS_FOR_STEP = 30
_LEAST_SHARE, _MOST_SHARE = 0.1, 0.9
# The weights in the mixture, where the fit has 1: of the prior, of a lone peak, and of one of
# several.
_OF_PRIOR, _OF_LONE_PEAK, _OF_PEAKS = 0.04, 0.03, 0.6
# Cobaya takes a run of rejections for a stuck chain, but rejected jumps are no sign of that.
_PATIENCE = 20


class _Coordinates:
    """The parameters, with the logarithm of each one whose prior is made for that.

    `bounds` holds their ranges, and `middle` and `widths` those of the central 55% of each prior.
    """

    def __init__(self, prior: Prior) -> None:
        lowest, kinds = prior.bounds()[:, 0], [each.dist.name for each in prior.pdf]
        self._logged = np.isin(kinds, ("loguniform", "reciprocal", "lognorm")) & (lowest >= 0)
        self.bounds = self.of(prior.bounds().T).T
        low, high = self.of(np.transpose([each.interval(0.55) for each in prior.pdf]))
        self.middle, self.widths = (low + high) / 2, (high - low) / 2

    def of(self, values: Array) -> Array:
        """Give the coordinates of some parameters' values, which run along the last axis."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self._logged, np.log(values), values)

    def values(self, coordinates: Array) -> Array:
        """Undo `of`."""
        return np.where(self._logged, np.exp(coordinates * self._logged), coordinates)

    def ln_slopes(self, coordinates: Array) -> Array:
        """Give ln of the derivative of each value by its coordinate."""
        return coordinates * self._logged


def _gaussian(centre: Array, covariance: Array) -> BentGaussian:
    return BentGaussian.straight(centre, covariance, np.arange(len(centre)))


class Tuner:
    """Takes each step of a Cobaya `sampler`, as one of its own or as a jump."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._rng = sampler, sampler.random_state
        self._own_step = sampler.get_new_sample
        self._components, self._space = sampler.model.components, _Coordinates(sampler.model.prior)
        # The parts of the mixture that never change, and all of it, as pairs of weight and density.
        prior = _gaussian(self._space.middle, np.diag(2 * self._space.widths**2))
        self._fixed = [(_OF_PRIOR, prior)]
        self._mixture = list(self._fixed)
        self._drawn: list[tuple[Array, float]] = []
        # The current point, with ln of the mixture there, and each point that a jump tried.
        self._here: tuple[Array | None, float] = None, 0.0
        self._tried: list[Array] = []
        self._steps, self._next_fit = 0, _FIRST_FIT * sampler.model.prior.d()
        self._share, self._jumps, self._accepted = 0.0, 0, 0

    def _evaluate(self, point: Array) -> LogPosterior:
        """Evaluate a point, and reject it in silence if it is outside a model's range.

        If the posterior itself reaches there, so will Cobaya's own steps, which do stop the run.
        """
        strict = [each.stop_at_error for each in self._components]
        for each in self._components:
            each.stop_at_error, each.tentative = False, True
        try:
            return self._sampler.model.logposterior(point)
        finally:
            for each, stops in zip(self._components, strict, strict=True):
                each.stop_at_error, each.tentative = stops, False

    def _ln_density(self, coordinates: Array) -> float:
        ln_posterior = self._evaluate(self._space.values(coordinates)).logpost
        return ln_posterior + self._space.ln_slopes(coordinates).sum()

    def start(self) -> None:
        """Move a new chain to near the main peak, and give Cobaya the covariance there."""
        sampler, space = self._sampler, self._space
        starts = [space.of(sampler.current_point.values)]
        speeds = [each.get_speed() for each in self._components]
        if sum(1 / speed for speed in speeds if speed > 0) < _SLOW_STEP:
            values = sampler.model.prior.sample(30, ignore_external=True, random_state=self._rng)
            draws = space.of(values)
            starts += [each for each in draws if self._ln_density(each) > -math.inf][:_MORE_CLIMBS]
        peaks = gaussians_at_peaks(
            self._ln_density, np.array(starts), space.bounds, space.widths, self._rng
        )
        peak, covariance = peaks[0]
        slopes = np.exp(space.ln_slopes(peak))
        sampler.proposer.set_covariance(covariance * np.outer(slopes, slopes) * sampler.temperature)
        # Parallel chains must start apart, for their comparison to mean anything.
        offset = self._rng.multivariate_normal(0 * peak, covariance, method="cholesky")
        least = self._ln_density(peak) - 3 * len(peak)
        points = (peak + share * offset for share in (1, -1, 0.5, -0.5, 0.1, 0))
        values = space.values(next(each for each in points if self._ln_density(each) > least))
        sampler.current_point.add(values, self._evaluate(values))
        weight = _OF_PEAKS / len(peaks) if len(peaks) > 1 else _OF_LONE_PEAK
        self._fixed += [(weight, _gaussian(*each)) for each in peaks]
        self._adopt(_gaussian(peak, covariance), 0.5)

    def _adopt(self, guess: BentGaussian, acceptance: float) -> None:
        """Jump by a new guess from now on, as often as this rate of acceptance deserves."""
        sampler = self._sampler
        steps = [
            len(x) * n for x, n in zip(sampler.blocks, sampler.oversampling_factors, strict=True)
        ]
        jumps = _JUMPS_FOR_STEP * acceptance * steps[0]
        self._share = min(max(jumps / (jumps + sum(steps)), _LEAST_SHARE), _MOST_SHARE)
        # The fit may lie mostly outside the prior, and its weight is for the part inside.
        with np.errstate(all="ignore"):
            weight = 1 / max(self._inside(guess.draw(_DRAWN_AT_ONCE, self._rng)).mean(), 0.01)
        self._mixture, self._drawn, self._here = [(weight, guess), *self._fixed], [], (None, 0.0)
        self._jumps = self._accepted = 0

    def _fit(self) -> None:
        """Fit the guess to the later part of the chain, and to the likely points of its jumps."""
        chain, space, size = self._sampler.collection, self._space, len(self._space.bounds)
        rows = chain.data[[*chain.sampled_params, "minuslogpost", "weight"]].to_numpy(float)
        rows = rows[len(chain) // 4 : len(chain)]
        if len(rows) < 10 * size:
            return
        visited, weights = space.of(rows[:, :size]), rows[:, -1]
        centre = np.average(visited, 0, weights)
        covariance = np.cov(visited.T, aweights=weights).reshape(size, size)
        # A short chain has not yet explored every direction.
        share, slopes = 5 * size / len(rows), np.exp(space.ln_slopes(centre))
        earlier = self._sampler.proposer.get_covariance() / np.outer(slopes, slopes)
        covariance = (1 - share) * covariance + share * earlier
        seen = np.unique(np.vstack([rows[-_MOST_POINTS:, :-1], *self._tried]), axis=0)
        points = space.of(seen[:, :-1])
        heights = space.ln_slopes(points).sum(axis=1) - seen[:, -1]
        typical = np.median(space.ln_slopes(visited).sum(axis=1) - rows[:, size])
        likely = np.flatnonzero(heights > typical - 4 - 2 * math.sqrt(size))
        likely = self._rng.permutation(likely)[:_MOST_POINTS]
        self._tried = self._tried[-_MOST_POINTS:]
        guess = bent_gaussian.fit(points[likely], heights[likely], centre, covariance)
        self._adopt(guess, (self._accepted + 5) / (self._jumps + 10))

    def _ln_mixture(self, points: Array) -> Array:
        """Give ln of the density of jumps in the parameters' own values, at rows of coordinates."""
        with np.errstate(all="ignore"):
            parts = [math.log(weight) + each.ln_density(points) for weight, each in self._mixture]
        ln_density = np.logaddexp.reduce(np.where(np.isnan(parts), -np.inf, parts))
        return ln_density - self._space.ln_slopes(points).sum(axis=1)

    def _inside(self, points: Array) -> Array:
        low, high = self._space.bounds.T
        return np.asarray(((points > low) & (points < high)).all(axis=1))

    def _draw(self) -> None:
        """Draw many jumps at once. Leaving out those that the prior forbids scales every chance."""
        weights, densities = zip(*self._mixture, strict=True)
        sizes = self._rng.multinomial(_DRAWN_AT_ONCE, weights / np.sum(weights))
        with np.errstate(all="ignore"):
            parts = [x.draw(size, self._rng) for x, size in zip(densities, sizes, strict=True)]
            points = self._rng.permutation(np.concatenate(parts))
            points = points[self._inside(points)]
            values = self._space.values(points)
            self._drawn = list(zip(values, self._ln_mixture(points), strict=True))

    def _jump(self) -> bool:
        sampler, current = self._sampler, self._sampler.current_point
        if not self._drawn:
            self._draw()
        if not self._drawn:
            self._share /= 2
            return self._own_step()
        if self._here[0] is not current.values:
            self._here = current.values, self._ln_mixture(self._space.of(current.values[None]))[0]
        point, ln_guess = self._drawn.pop()
        results = self._evaluate(point)
        self._tried.append(np.append(point, -results.logpost))
        accept = sampler.metropolis_accept(
            results.logpost - ln_guess, current.logpost - self._here[1]
        )
        sampler.process_accept_or_reject(accept, point, results)
        if accept:
            self._here = current.values, ln_guess
        self._jumps, self._accepted = self._jumps + 1, self._accepted + accept
        return accept

    def step(self) -> bool:
        """Take one step, and say whether the chain moved."""
        self._steps += 1
        if self._steps >= self._next_fit:
            self._next_fit = round(self._steps * _BETWEEN_FITS)
            self._fit()
        if self._rng.random() < self._share:
            return self._jump()
        return self._own_step()


def tune(sampler: Sampler) -> None:
    """Make a sampler that is ready to run tune itself, as far as its options allow."""
    if sampler.converged or not sampler.learn_proposal or sampler.max_samples <= _SHORTEST_TUNED:
        return
    tuner = Tuner(sampler)
    if not len(sampler.collection) and not sampler.info().get("covmat"):
        tuner.start()
    if not sampler.drag and sampler.temperature == 1:
        sampler.get_new_sample = tuner.step
        sampler.max_tries.value *= _PATIENCE
