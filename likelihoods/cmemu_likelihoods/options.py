"""From a likelihood's options to the library's objects."""

import re
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cobaya.typing import InfoDict
from cobaya.yaml import yaml_load_file

from cobaya_cmemu.cosmology import Cosmology
from cobaya_cmemu.cosmology.standard import fiducial_cosmology
from cobaya_cmemu.files import existing_file
from cobaya_cmemu.observables.conventions import MassConventions
from cobaya_cmemu.theories.component import Options

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Names = tuple[str, ...]
Built = TypeVar("Built", bound="DataclassInstance")


def build_from(kind: type[Built], options: Options, **others: object) -> Built:
    """Make a dataclass from the options that are named as its fields, and from some `others`."""
    names = kind.__dataclass_fields__
    return kind(**{name: options[name] for name in names if name in options} | others)


def field_names(kind: type[Built], prefix: str = "") -> list[str]:
    """Return the names of the fields of a dataclass, after a prefix."""
    return [prefix + field.name for field in fields(kind)]


def fiducial_from(options: Options) -> Cosmology:
    """Return the cosmology of the options fiducial_omegam, fiducial_H0 and fiducial_sigma8."""
    names = (name for name in options if name.startswith("fiducial_"))
    return fiducial_cosmology(**{name.removeprefix("fiducial_"): options[name] for name in names})


def conventions_from(options: Options) -> MassConventions:
    """Return what a component's `options` say that its catalogue's masses mean."""
    return build_from(MassConventions, options, fiducial=fiducial_from(options))


def reading_options(options: Options) -> InfoDict:
    """Return the arguments of `read_catalogue`, from a component's `options`."""
    given = {key: options.get(key) for key in ("mdef", "mass_unit", "columns", "select")}
    return {"path": existing_file(options["catalogue"], "catalogue")} | given


def parameters_of(name: object) -> dict[str, InfoDict]:
    """Return the parameters that `parameters: true` brings, for a data set or a likelihood."""
    return yaml_load_file(str(Path(__file__).with_name("parameters.yaml"))).get(name, {})


def identifier(text: object) -> str:
    """Return users' `text` as part of a parameter's name."""
    return re.sub(r"\W", "_", str(text), flags=re.ASCII)
