import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.special import j1

from cobaya_cmemu.surveys.slices import cylinder_variance

from oracles import brute_force
from support import FIDUCIAL


@pytest.mark.parametrize(("radius", "length"), [(10, 1500), (200, 800), (300, 30)])
def test_a_cylinder_against_a_direct_integral(cosmo, radius, length):
    world = brute_force.universe(**FIDUCIAL)
    across, along = (
        np.linspace(1e-6, 300 / radius, 6000)[:, None],
        np.linspace(0, 400 / length, 2000),
    )
    power = np.exp(
        np.interp(np.log(np.hypot(across, along)), np.log(world.k), np.log(world.power_today))
    )
    window = 2 * j1(across * radius) / (across * radius) * np.sinc(along * length / (2 * np.pi))
    expected = simpson(simpson(across * power * window**2, x=along), x=across[:, 0]) / (
        2 * np.pi**2
    )
    assert cylinder_variance(cosmo, radius, length) == pytest.approx(expected, rel=0.02)
