"""Fourier and Hankel transforms."""

import math

import numpy as np
from scipy import special

from .arrays import Array


def top_hat(x: Array) -> Array:
    """Compute the Fourier transform of a sphere, W = 3 (sin x - x cos x) / x^3, at x = k R > 0.

    Below x = 0.01 the two terms nearly cancel, so the series 1 - x^2 / 10 is used.
    """
    return np.where(x < 0.01, 1 - x * x / 10, 3 * (np.sin(x) - x * np.cos(x)) / x**3)


def hankel_matrix(order: int, ln_k: Array, ln_radius: Array) -> Array:
    """Build the matrix that takes F(k) to the integral of k J_n(k R) F(k) dk / (2 pi).

    Each sample of F stands for a band-limited pulse in ln k, which is a sum of powers k^(iw). The
    Mellin transform of the Bessel function integrates each power exactly,

        Integral t^(1 + iw) J_n(t) dt = 2^(1 + iw) Gamma((n + 2 + iw) / 2) / Gamma((n - iw) / 2),

    so the oscillations of J never need to be resolved.

    The matrix has shape (k, radius). `ln_k` is evenly spaced, and the radii are in units of 1/k.
    """
    step = ln_k[1] - ln_k[0]
    nyquist = math.pi / step
    # The pulse's spectrum fades out about the Nyquist frequency, over 0.15 of it, and is negligible
    # by 1.8 times it. A smooth edge keeps the pulse short.
    frequency, spacing = np.linspace(0, 1.8 * nyquist, round(30 * nyquist), retstep=True)
    phase = 1j * frequency
    mellin = 2 ** (1 + phase) * special.gamma((order + 2 + phase) / 2)
    mellin *= special.rgamma((order - phase) / 2)
    weight = special.erfc((frequency / nyquist - 1) / 0.15) / 2 * np.where(frequency > 0, 1, 0.5)
    pulses = np.exp(-np.outer(ln_k, phase)) * (weight * mellin)
    weights = (pulses @ np.exp(-np.outer(phase, ln_radius))).real * (step * spacing / math.pi)
    # Where J varies slowly the weights are the plain ones, which have no rounding error.
    t = np.exp(np.add.outer(ln_k, ln_radius))
    slow = t < 0.1
    weights[slow] = step * t[slow] ** 2 * special.jv(order, t[slow])
    return weights * np.exp(-2 * ln_radius) / (2 * math.pi)
