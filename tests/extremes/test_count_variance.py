"""The variance of a survey's counts, against a direct integral of CAMB's spectrum."""

import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.special import j1

from cobaya_cmemu.surveys.sample_variance import count_variance

from oracles import brute_force
from support import FIDUCIAL


def slices_in_a_row(world, radius, edges, weights):
    """The variance today of a weighted sum of the mean densities of slices of a cylinder."""
    across = np.linspace(1e-6, 60 / radius, 600)[:, None]
    along = np.linspace(0, 200 / np.ptp(edges), 1500)
    phases = np.outer(along, (edges[1:] + edges[:-1]) / 2)
    slabs = np.sinc(np.outer(along, np.diff(edges)) / (2 * np.pi)) * np.exp(1j * phases)
    window = 2 * j1(across * radius) / (across * radius) * np.abs(slabs @ weights)
    ln_k = np.log(np.hypot(across, along))
    power = np.exp(np.interp(ln_k, np.log(world.k), np.log(world.power_today)))
    return simpson(simpson(across * power * window**2, x=along), x=across[:, 0]) / (2 * np.pi**2)


@pytest.mark.parametrize(
    ("z_edges", "counts", "bias", "sky", "tolerance"),
    [
        # One slice is exactly a cylinder.
        ([0.45, 0.55], [7.0], [3.0], 0.002, 0.02),
        ([0.9, 1.1], [0.1], [6.0], 0.01, 0.02),
        # A narrow beam of unequal slices is only treated as one.
        ([0.8, 0.9, 1.0, 1.1], [5.0, 2.0, 0.5], [4.0, 5.0, 6.0], 1e-5, 0.1),
    ],
)
def test_against_a_direct_integral(cosmo, z_edges, counts, bias, sky, tolerance):
    world = brute_force.universe(**FIDUCIAL)
    z_edges, counts, bias = map(np.array, (z_edges, counts, bias))
    z, distance = (z_edges[1:] + z_edges[:-1]) / 2, world.results.comoving_radial_distance
    weights = counts / counts.sum() * bias * world.sigma(1e15, z) / world.sigma(1e15, 0)
    area = 4 * np.pi * sky * np.average(distance(z), weights=weights) ** 2
    direct = slices_in_a_row(world, np.sqrt(area / np.pi), distance(z_edges), weights)
    ours = count_variance(cosmo, z, np.diff(z_edges), counts, bias, sky)
    assert ours == pytest.approx(direct, rel=tolerance)


def test_an_empty_slice_changes_nothing(cosmo):
    z, dz, counts, bias = np.array([[0.5, 2], [0.1, 1], [7, 0], [3, 9]])
    alone = count_variance(cosmo, z[:1], dz[:1], counts[:1], bias[:1], 0.002)
    assert count_variance(cosmo, z, dz, counts, bias, 0.002) == pytest.approx(alone)
