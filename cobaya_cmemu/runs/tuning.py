"""Tuning Cobaya's MCMC to a posterior, so that nobody has to.

The chain starts near the peak, with the covariance found there. Cobaya's own steps then alternate
with jumps, which are drawn afresh from a `BentGaussian` that is fitted to the points seen so far.
Each jump passes Cobaya's Metropolis test with Hastings' correction, so a poor fit costs time, but
leaves the posterior exact. The fit is renewed ever more rarely, as adaptive MCMC requires.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from cobaya.model import LogPosterior

from ..numerics import bent_gaussian
from ..numerics.arrays import Array
from ..numerics.bent_gaussian import BentGaussian
from ..numerics.peaks import gaussian_at_peak

if TYPE_CHECKING:
    from cobaya.samplers.mcmc import MCMC

# A shorter chain is only a trial, and the search for the peak would take longer than it does.
_SHORTEST_TUNED = 1000
# The first fit comes after so many steps for each parameter, and each later one at this multiple.
_FIRST_FIT, _BETWEEN_FITS = 60, 1.7
_MOST_POINTS, _DRAWN_AT_ONCE = 4000, 1000
# At an acceptance of 100%, each of Cobaya's steps in the slowest parameters gets so many jumps.
_JUMPS_FOR_STEP = 30
_LEAST_SHARE, _MOST_SHARE = 0.05, 0.9


class Tuner:
    """Takes each step of a Cobaya `sampler`, as one of its own or as a jump."""

    def __init__(self, sampler: "MCMC") -> None:
        self._sampler, self._rng, self._own_step = (
            sampler,
            sampler.random_state,
            sampler.get_new_sample,
        )
        self._components = sampler.model.components
        self._bounds = sampler.model.prior.bounds()
        self._guess: BentGaussian | None = None
        self._drawn: list[tuple[Array, float]] = []
        # The current point, with ln of the guess there, and each point that a jump tried.
        self._here: tuple[Array | None, float] = None, 0.0
        self._tried: list[Array] = []
        self._steps, self._next_fit = 0, _FIRST_FIT * len(self._bounds)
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

    def start(self) -> None:
        """Move a new chain to near the peak, and give Cobaya the covariance there."""
        sampler = self._sampler
        widest = np.array([each.interval(0.55) for each in sampler.model.prior.pdf]) @ [-0.5, 0.5]
        peak, covariance = gaussian_at_peak(
            lambda point: self._evaluate(point).logpost,
            sampler.current_point.values,
            self._bounds,
            widest,
            self._rng,
        )
        sampler.proposer.set_covariance(covariance * sampler.temperature)
        # Parallel chains must start apart, for their comparison to mean anything.
        offset = self._rng.multivariate_normal(0 * peak, covariance, method="cholesky")
        least = self._evaluate(peak).logpost - 3 * len(peak)
        for point in (peak + share * offset for share in (1, -1, 0.5, -0.5, 0.1, 0)):
            if (results := self._evaluate(point)).logpost > least:
                sampler.current_point.add(point, results)
                break
        self._adopt(BentGaussian.straight(peak, covariance, np.arange(len(peak))), 0.5)

    def _adopt(self, guess: BentGaussian, acceptance: float) -> None:
        """Jump by a new guess from now on, as often as this rate of acceptance deserves."""
        sampler = self._sampler
        steps = [
            len(x) * n for x, n in zip(sampler.blocks, sampler.oversampling_factors, strict=True)
        ]
        jumps = _JUMPS_FOR_STEP * acceptance * steps[0]
        self._share = min(max(jumps / (jumps + sum(steps)), _LEAST_SHARE), _MOST_SHARE)
        self._guess, self._drawn, self._here = guess, [], (None, 0.0)
        self._jumps = self._accepted = 0

    def _fit(self) -> None:
        """Fit the guess to the later part of the chain, and to the likely points of its jumps."""
        chain, size = self._sampler.collection, len(self._bounds)
        rows = chain.data[[*chain.sampled_params, "minuslogpost", "weight"]].to_numpy(float)
        visited, weights = (
            rows[len(rows) // 4 : len(chain), :-1],
            rows[len(rows) // 4 : len(chain), -1],
        )
        if len(visited) < 5 * size:
            return
        centre = np.average(visited[:, :-1], 0, weights)
        covariance = np.cov(visited[:, :-1].T, aweights=weights).reshape(size, size)
        # A short chain has not yet explored every direction.
        share = 5 * size / len(visited)
        covariance = (1 - share) * covariance + share * self._sampler.proposer.get_covariance()
        points = np.unique(np.vstack([visited[-_MOST_POINTS:], *self._tried]), axis=0)
        points = points[points[:, -1] < np.median(visited[:, -1]) + 4 + 2 * math.sqrt(size)]
        points = self._rng.permutation(points)[:_MOST_POINTS]
        self._tried = self._tried[-_MOST_POINTS:]
        guess = bent_gaussian.fit(points[:, :-1], -points[:, -1], centre, covariance)
        self._adopt(guess, (self._accepted + 5) / (self._jumps + 10))

    def _jump(self, guess: BentGaussian) -> bool:
        sampler, current = self._sampler, self._sampler.current_point
        if not self._drawn:
            # Leaving out what the prior forbids changes the guess by a constant, which cancels.
            with np.errstate(all="ignore"):
                points = guess.draw(_DRAWN_AT_ONCE, self._rng)
            points = points[((points > self._bounds[:, 0]) & (points < self._bounds[:, 1])).all(1)]
            if not len(points):
                self._share /= 2
                return self._own_step()
            self._drawn = list(zip(points, guess.ln_density(points), strict=True))
        if self._here[0] is not current.values:
            self._here = current.values, guess.ln_density(current.values[None])[0]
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
        if self._guess and self._rng.random() < self._share:
            return self._jump(self._guess)
        return self._own_step()


def tune(sampler: "MCMC") -> None:
    """Make a sampler that is ready to run tune itself, as far as its options allow."""
    if sampler.converged or not sampler.learn_proposal or sampler.max_samples <= _SHORTEST_TUNED:
        return
    tuner = Tuner(sampler)
    if not len(sampler.collection) and not sampler.info().get("covmat"):
        tuner.start()
    if not sampler.drag and sampler.temperature == 1:
        sampler.get_new_sample = tuner.step
