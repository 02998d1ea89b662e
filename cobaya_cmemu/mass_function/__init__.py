"""The halo mass function, with primordial non-Gaussianity.

>>> mass_function.dn_dlnM(cosmo, 1e15, z=0.5, mdef="500c", f_NL=100)
"""

from typing import Any

from ..cosmology import Cosmology
from ..numerics.arrays import Array, ArrayLike
from .abundance import HaloAbundance
from .factor import AbundanceFactor, Peaks
from .model import MassFunctionModel

__all__ = ["AbundanceFactor", "HaloAbundance", "MassFunctionModel", "Peaks", "dn_dlnM"]


def dn_dlnM(
    cosmo: Cosmology,
    mass: ArrayLike,
    z: ArrayLike,
    mdef: str = "vir",
    f_NL: float = 0.0,
    f_NL_running: float = 0.0,
    **choices: Any,
) -> Array:
    """Compute the halo mass function.

    Parameters
    ----------
    cosmo : Cosmology
        The cosmology.
    mass : array_like
        Halo masses in Msun.
    z : array_like
        Redshifts, which broadcast with the masses.
    mdef : str
        The mass definition, such as "200c", "500c", "200m" or "vir".
    f_NL : float
        The amplitude of local non-Gaussianity, in the CMB convention.
    f_NL_running : float
        f_NL goes as (k / 0.05 per Mpc) to this power.
    **choices
        Those of `MassFunctionModel`: model, non_gaussianity, skewness and parameters.

    Returns
    -------
    ndarray
        Haloes per comoving Mpc^3 and unit ln M.
    """
    model = MassFunctionModel(model_error=False, **choices)
    factor = AbundanceFactor(f_NL, f_NL_running=f_NL_running)
    return HaloAbundance(cosmo, model, factor=factor).dn_dlnM(mass, z, mdef)
