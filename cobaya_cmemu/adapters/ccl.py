"""Our c(M, z) for CCL's halo model. It needs `pip install pyccl`."""

import math
from functools import lru_cache

import numpy as np
import pyccl

from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import mass_definition
from ..errors import InputError
from ..numerics.arrays import Array
from .continued import continued, relation_at


class Concentration(pyccl.halos.Concentration):
    """A pyccl concentration, at the CCL cosmology that it is called with.

    Masses are in Msun. Past the model's range of mass or redshift, c is held level.

    Parameters
    ----------
    mass_def : str or pyccl.halos.MassDef
        Any spherical overdensity, such as "200c", "500c", "200m" or "vir".
    model : str
        The model of c(M, z), as in `concentration.load_model`.
    """

    name = "cmemu"
    __repr_attrs__ = __eq_attrs__ = ("mass_def", "model")

    def __init__(
        self, mass_def: "str | pyccl.halos.MassDef" = "200c", model: str = "extended"
    ) -> None:
        self.model = model
        super().__init__(mass_def=mass_def)

    def _check_mass_def_strict(self, mass_def: "pyccl.halos.MassDef") -> bool:
        mass_definition(mass_def.name)
        return False

    def _concentration(self, cosmo: "pyccl.Cosmology", M: Array, a: float) -> Array:
        if cosmo["mu_0"] or cosmo["sigma_0"]:
            raise InputError("Our c(M, z) assumes general relativity, but this cosmology does not.")
        h2, from_As = cosmo["h"] ** 2, math.isfinite(cosmo["A_s"])
        relation = relation_at(
            self.model,
            cosmo["Omega_k"],
            cosmo["Neff"],
            H0=100 * cosmo["h"],
            ombh2=cosmo["Omega_b"] * h2,
            omch2=cosmo["Omega_c"] * h2,
            ns=cosmo["n_s"],
            w=cosmo["w0"],
            wa=cosmo["wa"],
            mnu=cosmo["sum_nu_masses"],
            **({"As": cosmo["A_s"]} if from_As else {"sigma8": cosmo["sigma8"]}),
        )
        c = _remembered(relation, np.asarray(M, float).tobytes(), float(a), self.mass_def.name)
        return c.reshape(np.shape(M)).copy()


@lru_cache(maxsize=256)
def _remembered(relation: ConcentrationRelation, masses: bytes, a: float, mdef: str) -> Array:
    """Give `continued`, which a halo model asks for many times at each scale factor."""
    return continued(relation, np.frombuffer(masses), 1 / a - 1, mdef)
