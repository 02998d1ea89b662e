"""The design of Kwan et al. (2013), with training targets that are reconstructed.

The authors' measurements are not public. Each target is their M000 relation, as recovered from
their comparison with Bhattacharya et al. (2013), times the ratio that `stacked` predicts.
"""

from functools import cache

import numpy as np

from .. import concentration
from ..concentration import colossus_interface
from ..cosmology import Cosmology
from ..emulator import Emulator
from ..files import DATA
from ..io.tables import read_table
from ..numerics.arrays import Array
from .concentration import Measured, TrainingSet, camb_parameters

CONTROL = "M000"
HOLD_OUTS = ("M004", "M008", "M013", "M016", "M020", "M026")
MASS_RANGE = (2e12, 1e15)
# Eq. 9, with sigma8 reaching down to M019.
RANGES = {
    "ommh2": (0.120, 0.155),
    "ombh2": (0.0215, 0.0235),
    "ns": (0.85, 1.05),
    "w": (-1.3, -0.7),
    "sigma8": (0.6159, 0.9),
}
PROVENANCE = (
    "The design and method of Kwan et al. (2013, arXiv:1210.1576). The training targets are "
    "reconstructed by `cmemu rebuild coyote`, and are not the authors' measurements."
)
# Section 4.3: Bhattacharya et al. over the emulator, at the lowest and highest mass.
_BHATTACHARYA_EXCESS = {0.0: (1.02, 1.06), 1.0: (1.04, 1.17)}
# Section 5: the accuracy that the authors claim.
_SYSTEMATIC_ERROR = 0.05
_MASS = np.geomspace(*MASS_RANGE, 16)


@cache
def design() -> dict[str, dict[str, float]]:
    """Read Table 1, which gives the parameters of each model and of the control."""
    names = (*RANGES, "h")
    table = read_table(DATA / "coyote_design.csv", ("model", *names))
    columns = {name: table.numbers(name).tolist() for name in names}
    models = table.text("model").tolist()
    return {model: {name: columns[name][i] for name in names} for i, model in enumerate(models)}


def cosmology(model: str) -> Cosmology:
    """Make the cosmology of one model of Table 1, from "M000" to "M037"."""
    return Cosmology.emulated(**camb_parameters(design()[model]))


@cache
def _control_over_stacked(z: float) -> Array:
    control = cosmology(CONTROL)
    published = colossus_interface.published("bhattacharya13", control, _MASS, z)
    excess = np.linspace(*_BHATTACHARYA_EXCESS[z], len(_MASS))
    return published / excess / concentration.relation(control, "stacked").mean(_MASS, z)


def reconstructed(model: str) -> dict[float, Measured]:
    """Reconstruct one model's c200c at z = 0 and z = 1, before it is fitted by a power law."""
    stacked = concentration.relation(cosmology(model), "stacked")
    return {
        z: Measured(_MASS, _control_over_stacked(z) * stacked.mean(_MASS, z))
        for z in _BHATTACHARYA_EXCESS
    }


def training_set(*, with_control: bool = False, components: int = 3) -> TrainingSet:
    """Assemble the 37 models of the design, and M000 too if `with_control`."""
    models = {name: row for name, row in design().items() if with_control or name != CONTROL}
    relations = {model: reconstructed(model) for model in models}
    return TrainingSet(
        models, relations, lock_h=True, ranges=RANGES, mass_range=MASS_RANGE, components=components
    )


def build() -> Emulator:
    """Train the emulator behind `model: coyote`."""
    return training_set().train(PROVENANCE, systematic_error=_SYSTEMATIC_ERROR, progress=True)
