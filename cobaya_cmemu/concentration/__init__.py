"""Halo concentrations c(M, z).

>>> concentration.relation(cosmo).mean(1e15, z=0.3, mdef="500c")
"""

from functools import cache
from pathlib import Path

from ..cosmology import Cosmology
from ..errors import one_of
from ..files import FilePath, existing_file
from . import literature, stacked, trained
from .base import SCATTER, ConcentrationModel, ConcentrationRelation

__all__ = [
    "SCATTER",
    "ConcentrationModel",
    "ConcentrationRelation",
    "data_files",
    "load_model",
    "relation",
]

_SHIPPED = {
    "extended": [stacked.QUADRATIC_FILE, stacked.INDIVIDUAL_FILE],
    "stacked": [stacked.QUADRATIC_FILE],
    "coyote": [trained.COYOTE_FILE],
}


def _is_file(model: FilePath) -> bool:
    text = str(model)
    if text.isidentifier():
        return text not in _SHIPPED and text not in literature.names() and Path(text).is_file()
    return True


@cache
def _coyote() -> ConcentrationModel:
    return trained.TrainedModel.load(trained.COYOTE_FILE, "coyote").as_model()


def data_files(model: FilePath) -> list[Path]:
    """List the files on which a model's predictions depend. A published fit has none.

    `model` is as in `load_model`. The path of a file that does not exist raises `InputError`.
    """
    if _is_file(model):
        return [existing_file(model, "emulator file")]
    return _SHIPPED.get(str(model), [])


def load_model(model: FilePath = "extended") -> ConcentrationModel:
    """Load a model of c(M, z), which gives its relation when it is called with a cosmology.

    `model` is "extended", "stacked", "coyote", "neto07", "bullock_maccio", the name of a colossus
    model, or the path of a file from `cmemu train`.
    """
    if model in ("extended", "stacked"):
        return stacked.model(str(model))
    if model == "coyote":
        return _coyote()
    if _is_file(model):
        return trained.TrainedModel.load(model, Path(str(model)).name).as_model()
    name = one_of("concentration model", model, [*_SHIPPED, *literature.names()])
    return literature.model(name)


def relation(cosmo: Cosmology, model: FilePath = "extended") -> ConcentrationRelation:
    """Give the `ConcentrationRelation` of a model at one cosmology.

    `model` is a name or a path, as in `load_model`. A model that cannot be loaded raises
    `InputError`, and a cosmology outside its range raises `OutOfRange`.
    """
    return load_model(model)(cosmo)
