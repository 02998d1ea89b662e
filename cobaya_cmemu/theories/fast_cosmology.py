"""The Cobaya theory that stands in for camb, with an emulator of it."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
from cobaya.typing import InfoDict

from ..cosmology import FULL_Z_MAX, Cosmology, camb_interface, spectrum_emulator
from ..cosmology.model import ARGUMENT_NAMES, Arguments, require_complete
from ..cosmology.parameters import SPEED_OF_LIGHT, STANDARD_VALUES
from ..errors import InputError, one_of, positive
from ..numerics.arrays import Array, ArrayLike
from .component import Options, explained
from .cosmology_theory import DERIVED, CosmologyTheory

# CAMB's other parameters, with the value that the emulator was trained at, if it has one.
_NOT_MODELLED: dict[str, float | None] = {
    "omk": 0.0,
    **STANDARD_VALUES,
    "num_massive_neutrinos": 1,
    "YHe": None,
}
_WITH_CAMB = "put cobaya_cmemu.CambCosmology beside camb, in place of FastCosmology."

# Cobaya's products that are functions of z, each with the highest z that it reaches.
_BACKGROUND_Z = Cosmology.background_z_range[1]
_PRODUCTS: dict[str, tuple[Callable[[Cosmology, Array], Array], float]] = {
    "Hubble": (Cosmology.hubble, _BACKGROUND_Z),
    "angular_diameter_distance": (Cosmology.angular_diameter_distance, _BACKGROUND_Z),
    "comoving_radial_distance": (Cosmology.comoving_distance, _BACKGROUND_Z),
    "sigma8_z": (Cosmology.sigma8_z, FULL_Z_MAX),
    "fsigma8": (Cosmology.fsigma8, FULL_Z_MAX),
}
_HUBBLE_UNITS = {"km/s/Mpc": 1.0, "1/Mpc": 1 / SPEED_OF_LIGHT}


class FastCosmology(CosmologyTheory):
    """The cosmology for the halo models, BAO and supernovae, from an emulator of CAMB."""

    _needs = "to be alone: it replaces camb and classy, so put CambCosmology beside camb instead"

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the emulator's file."""
        return [spectrum_emulator.FILE]

    def set_up(self) -> None:
        """Start with no redshift requested."""
        self._pools: dict[str, Array] = {}

    def get_can_support_params(self) -> list[str]:
        """Claim CAMB's other parameters too, so that no other component can hide them."""
        return [*ARGUMENT_NAMES, *_NOT_MODELLED]

    def get_can_provide_params(self) -> list[str]:
        """Name the parameters that can be derived."""
        return list(DERIVED)

    def must_provide(self, **requirements: InfoDict | None) -> None:
        """Pool the redshifts at which each product is required."""
        super().must_provide(**requirements)
        with explained(self.log):
            for name in requirements.keys() & _PRODUCTS:
                asked = (requirements[name] or {}).get("z", ())
                z = positive(f"The z of {name}", asked, or_zero=True)
                if z.max(initial=0) > (highest := _PRODUCTS[name][1]):
                    raise InputError(
                        f"{name} is required at z = {z.max():g}, but FastCosmology has it up to "
                        f"{highest:g}. For more, {_WITH_CAMB}"
                    )
                self._pools[name] = np.union1d(self._pools.get(name, ()), z)

    def check_run(self) -> None:
        """Refuse camb or classy, and parameters that are missing, not modelled or out of range."""
        if code := self._run.boltzmann_code:
            raise InputError(
                f"FastCosmology replaces {code.get_name()}, so the two cannot share a run. If a "
                f"likelihood needs more than BAO and supernovae do, {_WITH_CAMB} "
                f"Otherwise remove {code.get_name()}."
            )
        bounds = self._run.bounds
        for name in filter(_NOT_MODELLED.__contains__, self.input_params):
            if bounds[name] != (_NOT_MODELLED[name],) * 2:
                advice = f"{name} is not modelled by FastCosmology. Remove it, or {_WITH_CAMB}"
                raise InputError(camb_interface.CURVED if name == "omk" else advice)
        require_complete(self.input_params)
        self._run.require_reachable(spectrum_emulator.RANGES, spectrum_emulator.DESCRIPTION)

    def compute(self, state: InfoDict, **params: float) -> None:
        """Emulate the cosmology."""
        given = {name: float(params[name]) for name in ARGUMENT_NAMES if name in params}
        self._store(state, Cosmology.emulated(**cast(Arguments, given)))

    def _at(self, name: str, z: ArrayLike) -> Array:
        """Give a product. It is computed once at its pooled redshifts, and anew at any others."""
        state, function, pool = self.current_state, _PRODUCTS[name][0], self._pools[name]
        if name not in state:
            values = function(state["cosmology"], pool)
            state[name] = dict(zip(pool.tolist(), values.tolist(), strict=True))
        z = np.atleast_1d(z)
        try:
            return np.array([state[name][each] for each in z.tolist()])
        except (KeyError, TypeError):
            return self.evaluate_product(function, state["cosmology"], z)

    def get_Hubble(self, z: ArrayLike, units: str = "km/s/Mpc") -> Array:
        """Return H in km/s/Mpc or 1/Mpc, at each of the redshifts `z`, as an array even for one."""
        self.evaluate_product(one_of, "unit of H", units, _HUBBLE_UNITS)
        return self._at("Hubble", z) * _HUBBLE_UNITS[units]

    def get_angular_diameter_distance(self, z: ArrayLike) -> Array:
        """Return the physical angular diameter distance in Mpc, at each of the redshifts `z`."""
        return self._at("angular_diameter_distance", z)

    def get_comoving_radial_distance(self, z: ArrayLike) -> Array:
        """Return the comoving distance in Mpc, at each of the redshifts `z`."""
        return self._at("comoving_radial_distance", z)

    def get_sigma8_z(self, z: ArrayLike) -> Array:
        """Return sigma8 of all matter, at each of the redshifts `z`."""
        return self._at("sigma8_z", z)

    def get_fsigma8(self, z: ArrayLike) -> Array:
        """Return the growth rate times sigma8, at each of the redshifts `z`."""
        return self._at("fsigma8", z)
