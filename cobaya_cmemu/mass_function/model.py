"""The choices that define a mass function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..concentration.mass_definitions import VIRIAL, MassDefinition
from ..cosmology import Cosmology
from ..errors import InputError, boolean, one_of
from ..numerics.arrays import Array
from ..user_functions import Function, UserFunction
from .multiplicity import DEFAULT_FIT, MULTIPLICITIES, Multiplicity
from .non_gaussianity import CORRECTIONS, Correction
from .own_fit import own_fit, own_function


@dataclass(frozen=True)
class MassFunctionModel:
    """The choice of a Gaussian fit, of its correction for f_NL, and of the skewness in that.

    Attributes
    ----------
    model : str or callable
        The Gaussian fit: "castro23", "sheth_tormen", "press_schechter", "jenkins01", "reed03",
        "maggiore_riotto", "tinker08", "despali16", "bocquet16" or "yung24". Or a function
        (mass, z, cosmo, ...) that gives ln dn/dln M, as MassFunction.yaml describes.
    non_gaussianity : str
        The correction: "log_edgeworth", "lmsv", "maggiore_riotto" or "mvj".
    skewness : str
        "constant" sets sigma S_3 = 3e-4 f_NL. "spectrum" computes it from the local bispectrum.
    model_error : bool
        Whether the likelihoods of counts integrate out the fit's own error, or take it as exact.
    parameters : mapping
        The values of such a function's further arguments.
    """

    model: str | Function | UserFunction = DEFAULT_FIT
    non_gaussianity: str = "log_edgeworth"
    skewness: str = "constant"
    model_error: bool = True
    parameters: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if isinstance(self.model, str) and self.model.isidentifier():
            one_of("mass function model", self.model, MULTIPLICITIES)
        else:
            object.__setattr__(self, "model", own_function(self.model))
        one_of("non_gaussianity", self.non_gaussianity, CORRECTIONS)
        one_of("skewness", self.skewness, ("constant", "spectrum"))
        boolean("model_error", self.model_error)

    @property
    def correction(self) -> Correction:
        """The correction that `non_gaussianity` names."""
        return CORRECTIONS[self.non_gaussianity]

    @cached_property
    def fit(self) -> Multiplicity:
        """The Gaussian fit that `model` names or is."""
        if isinstance(self.model, str):
            return MULTIPLICITIES[self.model]
        return own_fit(own_function(self.model), self.parameters)

    @property
    def description(self) -> str:
        """What error messages call the fit."""
        published = isinstance(self.model, str)
        return f"the {self.model} mass function" if published else "your own model"

    def converts(self, definition: MassDefinition, cosmo: Cosmology, ln1pz: Array) -> bool:
        """Say whether the fit lacks a mass definition at any ln(1 + z), and so needs c(M, z)."""
        own = self.fit.ln_threshold(definition, cosmo, ln1pz)
        return bool(np.count_nonzero(own != definition.ln_threshold(cosmo, ln1pz)))

    def lacks_virial_mass(self, definition: MassDefinition) -> bool:
        """Say whether the factor for f_NL needs a conversion of mass that the fit does not."""
        return not self.fit.only_virial and definition != VIRIAL

    def require_modelled(self, extensions: Sequence[str]) -> None:
        """Refuse any of a cosmology's extra parameters that these choices would ignore."""
        if self.skewness == "spectrum" and {"nrun", "nrunrun"} & set(extensions):
            raise InputError(
                "skewness: spectrum assumes a power-law primordial spectrum, so it would ignore "
                "nrun. Use skewness: constant."
            )

    def require_integrable(self) -> None:
        """Refuse a correction for f_NL under which the number of massive haloes is infinite."""
        if not self.correction.integrable:
            raise InputError(
                f"non_gaussianity: {self.non_gaussianity} diverges at high mass, so it gives no "
                "count of massive haloes. Use log_edgeworth or lmsv."
            )
