"""Our c(M, z) for halomod. It needs `pip install halomod`."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from halomod.concentration import CMRelation
from hmf.density_field.filters import TopHat
from hmf.halos.mass_definitions import MassDefinition, SOCritical

from ..concentration import ConcentrationRelation
from ..errors import InputError
from ..numerics.arrays import Array
from .continued import continued, relation_at

# In h/Mpc. Up to here the transfer function is 1, so the spectrum has the primordial slope.
_PRIMORDIAL = 2e-4


class Concentration(CMRelation):
    """A `halo_concentration_model` for halomod, at the cosmology and in the masses of its host.

    Masses are in Msun/h. Past the model's range of mass or redshift, c is held level. Choose
    another model of c(M, z) with ``halo_concentration_params={"model": "stacked"}``.
    """

    _defaults: ClassVar[dict[str, str]] = {"model": "extended"}

    def __init__(self, mdef: MassDefinition | None = None, **host: object) -> None:
        # Our relation converts to any definition, so the host's own counts as native.
        self.native_mdefs = (mdef or SOCritical(),)
        super().__init__(mdef=mdef, **host)

    @cached_property
    def _relation(self) -> ConcentrationRelation:
        """The host passes its spectrum but not its sigma8 or ns, so those are read from that."""
        if self.filter is None or (k := self.filter.k)[0] > _PRIMORDIAL / 2:
            raise InputError("Use this inside a halomod model, whose lnk_min is below -9.2.")
        power, cosmo = self.filter.power, self.cosmo.cosmo
        ends = np.log([_PRIMORDIAL / 2, _PRIMORDIAL])
        slope = np.diff(np.interp(ends, np.log(k), np.log(power))) / np.diff(ends)
        return relation_at(
            self.params["model"],
            cosmo.Ok0,
            cosmo.Neff if cosmo.Tcmb0.value else 3.044,
            H0=cosmo.H0.value,
            ombh2=cosmo.Ob0 * cosmo.h**2,
            omch2=cosmo.Odm0 * cosmo.h**2,
            ns=float(slope[0]),
            sigma8=float(np.squeeze(TopHat(k, power).sigma(8.0))),
            w=float(cosmo.w(0)),
            wa=2 * float(cosmo.w(1) - cosmo.w(0)),
            mnu=0.0 if cosmo.m_nu is None else float(cosmo.m_nu.value.sum()),
        )

    def cm(self, m: Array, z: float = 0) -> Array:
        """Return c at masses `m` in Msun/h, and one redshift `z`."""
        mass = np.divide(m, self.cosmo.cosmo.h)
        return continued(self._relation, mass, z, self.mdef.colossus_name)
