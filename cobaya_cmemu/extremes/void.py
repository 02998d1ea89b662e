"""The largest halo from the void probability: Harrison & Coles (2011), eqs. 14 and 15."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from ..cosmology import Cosmology
from ..mass_function import MassFunctionModel
from ..mass_function.bias import sheth_tormen_bias
from ..mass_function.multiplicity import DEFAULT_FIT
from .halo_counts import HaloCounts
from .largest_haloes import HaloChoices
from .order_statistics import OrderStatistic


def _clustered(counts: HaloCounts, cosmo: Cosmology, volume: float, z: float) -> HaloCounts:
    """Give counts whose Poisson void probability is that of clustered haloes (Davis et al. 2011).

    -ln P_0 = Lambda (1 + theta/2) exp(-theta), where theta exp(theta) = Lambda b^2 sigma^2,
    with the mean bias b of the haloes above M, and the sigma of the matter in the sphere.

    The paper is MNRAS 413, 2087. Its abstract confirms the method, counts in cells with the
    Sheth-Tormen bias, but this formula has not been checked against its equations. To first order
    it is Lambda - (Lambda b sigma)^2 / 2, as it must be for counts with that variance.
    """
    bias = sheth_tormen_bias(cosmo.sigma(np.exp(counts.ln_mass), z))
    ln_biased = HaloCounts.from_density(counts.ln_mass, counts.ln_per_ln_mass + np.log(bias))
    mean_bias = np.exp(ln_biased.ln_above_nodes - counts.ln_above_nodes)
    # Past the cosmology's largest mass the variance, by then negligible, falls as P(k) ~ k.
    mass = volume * cosmo.rho_cb
    tabulated = min(mass, cosmo.mass_range[1])
    variance = cosmo.sigma(tabulated, z) ** 2 * (tabulated / mass) ** (4 / 3)
    theta = special.lambertw(np.exp(counts.ln_above_nodes) * mean_bias**2 * variance).real
    ln_above = counts.ln_above_nodes + np.log1p(theta / 2) - theta
    fall = np.maximum(-np.gradient(ln_above, counts.ln_mass), 1e-300)
    return HaloCounts.from_density(counts.ln_mass, ln_above + np.log(fall))


def void_form(
    cosmo: Cosmology,
    volume: float,
    z: float,
    f_NL: float = 0.0,
    *,
    clustering: bool = False,
    model: str = DEFAULT_FIT,
    non_gaussianity: str = MassFunctionModel.non_gaussianity,
) -> OrderStatistic:
    """Give the distribution of the largest virial mass in a sphere, from its void probability.

    Its cdf is the chance P_0 that the sphere is void of larger haloes. Masses are in Msun.

    Parameters
    ----------
    cosmo, volume, z, f_NL, model, non_gaussianity
        As for `in_box`, which raises the same errors. The volume is in comoving Mpc^3.
    clustering : bool
        Whether haloes cluster. They then take the Sheth-Tormen bias, whatever the `model`.
        The formula follows Davis et al. (2011), but has not been checked against that paper.
    """
    choices = HaloChoices(model=model, non_gaussianity=non_gaussianity)
    counts = choices.counts_in_box(cosmo, volume, z, f_NL, 1)
    if clustering:
        counts = _clustered(counts, cosmo, volume, z)
    return OrderStatistic(replace(counts, total=math.inf))
