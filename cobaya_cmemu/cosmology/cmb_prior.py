"""What the CMB measures whatever the dark energy is, as a Gaussian in five parameters."""

import math

import numpy as np

# Planck 2018 TT,TE,EE+lowE (arXiv:1807.06209): the means of its Table 2, with the errors and
# correlations of its wCDM chain. In order: ombh2, omch2, 100 cosmomc_theta, ln(1e10 As) and ns.
_MEANS = np.array([0.02236, 0.1202, 1.04090, 3.045, 0.9649])
_ERRORS = np.array([0.000148, 0.00136, 0.000316, 0.0162, 0.00433])
_CORRELATIONS = np.array(
    [
        (1, -0.578, 0.381, 0.142, 0.448),
        (-0.578, 1, -0.364, -0.043, -0.717),
        (0.381, -0.364, 1, 0.077, 0.358),
        (0.142, -0.043, 0.077, 1, 0.080),
        (0.448, -0.717, 0.358, 0.080, 1),
    ]
)
_PRECISION = np.linalg.inv(_CORRELATIONS * np.outer(_ERRORS, _ERRORS))

NEUTRINO_MASS = 0.06
"""In eV, as Planck assumed."""


def planck_2018(ombh2: float, omch2: float, cosmomc_theta: float, As: float, ns: float) -> float:
    """Compute -chi^2 / 2 of Planck's Gaussian, with `cosmomc_theta` in radians."""
    offset = np.array([ombh2, omch2, 100 * cosmomc_theta, math.log(1e10 * As), ns]) - _MEANS
    return -float(offset @ _PRECISION @ offset) / 2
