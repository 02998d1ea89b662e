"""A user's own Gaussian mass function, as a `Multiplicity`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..concentration.mass_definitions import MassDefinition
from ..errors import InputError, OutOfRange
from ..numerics.arrays import Array
from ..user_functions import UserFunction
from .multiplicity import DEFAULT_FIT, MULTIPLICITIES, Haloes, Multiplicity

# A density of zero is given the logarithm at which a float underflows.
_LN_NONE = -745.0


def own_function(given: object, python_path: str | None = None) -> UserFunction:
    """Take a function that gives ln dn/dln M. It may ask for the `mdef` of the masses."""
    return UserFunction.of("model", given, ("mass", "z", "cosmo"), ("mdef",), python_path)


def _ln_multiplicity(function: UserFunction, values: Mapping[str, object], haloes: Haloes) -> Array:
    # A change of definition reaches a little past the range, where the density is held level.
    inside = np.exp(haloes.ln_mass).clip(*haloes.cosmo.mass_range)
    mass, z = np.broadcast_arrays(inside, np.expm1(haloes.ln1pz))
    ln_density = function(
        mass.shape, {**values, "mdef": haloes.requested.name}, mass, z, haloes.cosmo
    )
    if np.isnan(ln_density).any():
        where = np.isnan(ln_density).argmax()
        raise OutOfRange(
            f"The model is NaN at {mass.flat[where]:.3g} Msun and z = {z.flat[where]:.3g}."
        )
    ln_mass_density = ln_density.clip(min=_LN_NONE) + haloes.ln_mass
    ln_f = ln_mass_density - np.log(-haloes.cosmo.rho_cb * haloes.sigma_slope)
    if (ln_f > 4).any():
        raise InputError(
            "The model puts far more mass into haloes than there is. It must give ln of dn/dln M, "
            "per comoving Mpc^3."
        )
    return ln_f


def own_fit(function: UserFunction, parameters: Mapping[str, float]) -> Multiplicity:
    """Make the fit at some values of its parameters. It has the default fit's error."""
    values = dict(function.parameters) | dict(parameters)
    if missing := [name for name, value in values.items() if value is None]:
        raise InputError(f"Give {', '.join(missing)} a value or a prior in `params`.")
    if unknown := values.keys() - dict(function.parameters):
        raise InputError(f"The model has no parameter {min(unknown)}.")
    fit = Multiplicity(
        partial(_ln_multiplicity, function, values), MULTIPLICITIES[DEFAULT_FIT].error
    )
    return replace(fit, ln_threshold=MassDefinition.ln_threshold) if function.asked else fit
