"""What the cluster likelihoods share: data sets, options and nuisance parameters."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np
from cobaya.component import get_component_class
from cobaya.input import merge_params_info
from cobaya.likelihood import Likelihood
from cobaya.tools import str_to_list
from cobaya.typing import InfoDict
from cobaya.yaml import yaml_load_file

from cobaya_cmemu.cosmology import MASS_RANGE
from cobaya_cmemu.errors import InputError, Range, boolean, one_of
from cobaya_cmemu.files import existing_file
from cobaya_cmemu.io.downloads import Download
from cobaya_cmemu.numerics.arrays import Array, ArrayLike
from cobaya_cmemu.theories.component import Options
from cobaya_cmemu.theories.data_component import DataComponent, Point
from cobaya_cmemu.user_functions import as_written

from .installing import Installable
from .options import Names, parameters_of

Kind = TypeVar("Kind", bound="ClusterLikelihood")


class ClusterLikelihood(Installable, DataComponent[Point], Likelihood):
    """A Cobaya wrapper of a library likelihood, which it holds as `likelihood`.

    A subclass supplies `set_up`, `point` and `logp`. A data set is a subclass of that in turn, and
    its YAML file fills in the options that a user leaves empty.
    """

    dataset: str | None
    parameter_prefix: str
    _needs = "a cosmology and cobaya_cmemu.Concentration in the theory block"
    _file_options: ClassVar[Names] = ("catalogue",)
    # A data set fixes the first of these. Neither kind applies to the files of a mock.
    _options_of_the_files: ClassVar[Names] = ("columns", "mdef", "mass_unit")
    _options_of_real_data: ClassVar[Names] = ("dataset", "parameters", "path", "columns", "select")
    # What a data set's class says of itself.
    _download: ClassVar[Download | None] = None
    _complete_between: ClassVar[Range] = (0, math.inf)

    @classmethod
    def _general(cls) -> type["ClusterLikelihood"]:
        ours = (each for each in cls.__mro__[::-1] if issubclass(each, ClusterLikelihood))
        return next(each for each in ours if each.get_yaml_file())

    @classmethod
    @cache
    def datasets(cls) -> dict[str, type["ClusterLikelihood"]]:
        """Return the classes of this kind of likelihood's data sets, by their names."""
        module = import_module(".datasets", __package__).__name__
        ours = (each for each in cls._general().__subclasses__() if each.__module__ == module)
        return {yaml_load_file(x.get_yaml_file())["dataset"]: x for x in ours}

    @classmethod
    def _resolved(cls, options: Options) -> InfoDict:
        """Give the options that have a value, from the user or else from the data set."""
        given = {key: value for key, value in options.items() if value is not None}
        bringing = boolean("parameters", given.get("parameters", False))
        if (name := given.get("dataset")) is None:
            if bringing:
                raise InputError("Only a dataset can bring its parameters. Give yours in `params`.")
            return given
        dataset = cls.datasets()[one_of("dataset", name, cls.datasets())]
        if clashes := sorted(given.keys() & set(cls._file_options)):
            raise InputError(f"Give either dataset or your own {', '.join(clashes)}, not both.")
        shipped = yaml_load_file(dataset.get_yaml_file())
        if bringing and not (parameters_of(name) or "params" in shipped):
            raise InputError(f"{name} has no calibration to bring. Remove `parameters`.")
        for key in cls._options_of_the_files:
            if given.get(key, shipped.get(key)) != shipped.get(key):
                raise InputError(f"{key} cannot be changed for {name}. Remove it.")
        if given.keys() & {"top", "threshold"}:
            shipped = {key: x for key, x in shipped.items() if key not in ("top", "threshold")}
        for key, ending in (("catalogue", ".csv"), ("fields", "_fields.csv")):
            if (path := Path(dataset.get_yaml_file()).with_name(name + ending)).is_file():
                shipped[key] = path
        return shipped | given | {"params": shipped.get("params", {})}

    @classmethod
    def get_modified_defaults(
        cls, defaults: InfoDict, input_options: Options | None = None
    ) -> InfoDict:
        """Give Cobaya the parameters that the data set and the options call for."""
        defaults = super().get_modified_defaults(defaults, input_options)
        try:
            options = cls._resolved({**defaults, **(input_options or {}), "params": None})
        except InputError:
            return defaults
        params = cls._general().get_defaults()["params"]
        # A user's subclass has the last word, but only on what it changes.
        own = {name: each for name, each in defaults["params"].items() if each != params.get(name)}
        brought = parameters_of(options.get("dataset")) if options.get("parameters") else {}
        for changes in (options.get("params", {}), brought, own):
            params = merge_params_info([params, changes], default_derived=False)
        named = {options["parameter_prefix"] + name: each for name, each in params.items()}
        return defaults | {"params": named | cls._derived_params(options)}

    @classmethod
    def _derived_params(cls, options: Options) -> dict[str, InfoDict]:
        """Give the derived parameters that these options add to the class's `params` block."""
        return {}

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the files that these options name, which must not change along a chain."""
        options = cls._resolved(options)
        named = (key for key in cls._file_options if options.get(key, False) is not False)
        return [existing_file(options[key], key) for key in named]

    @classmethod
    def all_downloads(cls) -> list[Download]:
        """Return every download that a likelihood of this class could need."""
        datasets = [cls] if cls.get_defaults().get("dataset") else cls.datasets().values()
        return [each._download for each in datasets if each._download]

    @classmethod
    def downloads(cls, options: Options) -> list[Download]:
        """Return what must be fetched before a likelihood with these `options` can run."""
        options = cls.get_defaults() | options
        dataset = cls.datasets().get(options.get("dataset", ""))
        return dataset.all_downloads() if dataset and not options.get("path") else []

    def options(self, *required: str) -> InfoDict:
        """Return the options that have a value, and raise if any of those `required` has none."""
        options = self._resolved(vars(self))
        if missing := [key for key in required if key not in options]:
            raise InputError(
                f"{', '.join(missing)} must be set: there is no default. "
                + f"Or choose a dataset ({', '.join(self.datasets())}). " * bool(self.datasets())
                + f"`cobaya-doc {self.get_qualified_class_name()}` explains each option."
            )
        return options

    def _changed(self, options: Options) -> InfoDict:
        """Give an entry of the general class with those `options` that are not its defaults."""
        general = self._general()
        entry: InfoDict = {"class": f"cmemu_likelihoods.{general.__name__}"}
        for key, default in (general.get_defaults() | {"python_path": None}).items():
            value = options.get(key, default)
            if key not in ("params", "version") and not np.array_equal(value, default):
                entry[key] = as_written(value)
        return entry

    def entry(self) -> InfoDict:
        """Return an entry for a YAML file that names our general class, and means the same."""
        return self._changed(vars(self))

    def entry_without_files(self) -> InfoDict:
        """Return an `entry` that lacks the data set, and whatever describes the real files."""
        label = {"label": self.dataset} if hasattr(self, "label") and self.dataset else {}
        entry, of_real_data = label | self._changed(self.options()), self._options_of_real_data
        kept = {key: x for key, x in entry.items() if key not in of_real_data}
        if type(self).__module__.partition(".")[0] == __package__:
            return kept
        # A user's subclass may change the model, so it stays, but with no defaults for the files.
        del kept["class"]
        unset = [key for key in of_real_data if self.get_defaults().get(key) is not None]
        own = {k: vars(self)[k] for k in ("class", "external", "python_path") if k in vars(self)}
        return own | kept | dict.fromkeys(unset)

    def _downloaded_files(self) -> list[Path]:
        """Find and check the files of a data set, in the option `path` or the packages path."""
        (download,) = self.datasets()[str(self.dataset)].all_downloads()
        folder = Path(self.path or download.below(self.packages_path or "."))
        return download.locate(folder.expanduser().resolve())

    def _require_inside_dataset(self, z_edges: Sequence[float]) -> None:
        low, high = self.datasets().get(str(self.dataset), self)._complete_between
        if z_edges[0] < low or z_edges[-1] > high:
            raise InputError(f"{self.dataset} covers z = {low} to {high}. Keep z_edges inside it.")

    def _vouched_for(self, name: str) -> bool:
        """Say whether the user calls this likelihood independent of the one with that name."""
        return name in str_to_list(getattr(self, "independent_of", None) or [])

    def _neighbours(self, kind: type[Kind]) -> list[Kind]:
        """Give the run's other likelihoods of one kind, but none that is said to be independent."""
        others = (each for each in self._run.components(kind) if each is not self)
        related = (each for each in others if not self._vouched_for(each.get_name()))
        return [each for each in related if not each._vouched_for(self.get_name())]

    def _kept_by_post(self, kind: type[Kind], names: Sequence[str] = ()) -> list[Kind]:
        """In `post:`, reopen the chain's likelihoods of one kind that are not being run anew."""
        chain = self.provider.requirement_providers["cosmology"]
        entries = chain.likelihoods_of_chain() if hasattr(chain, "likelihoods_of_chain") else {}
        reopened = []
        for name, entry in entries.items():
            general = get_component_class(entry["class"], "likelihood")
            kept = name not in self._run.model.likelihood and not self._vouched_for(name)
            if kept and issubclass(general, kind) and (not names or general.__name__ in names):
                reopened.append(general(entry, name, packages_path=self.packages_path))
        return [each for each in reopened if not each._vouched_for(self.get_name())]

    def _require_recomputed(self, *kinds: str) -> None:
        """In `post:`, refuse to be added apart from the chain's likelihoods of some classes."""
        for other in self._kept_by_post(ClusterLikelihood, kinds):
            raise InputError(
                f"It shares its model of the masses with {other.get_name()}. In `post:`, remove "
                "that too, and add both. If it is gone, write `independent_of: "
                f"{other.get_name()}`."
            )

    def _require_concentrations(
        self,
        z: Array,
        mdef: str,
        lightest: ArrayLike = MASS_RANGE[0],
        heaviest: ArrayLike = MASS_RANGE[1],
    ) -> None:
        """Raise if the run's c(M, z) lacks, at one of `z`, every mass between these, in Msun."""
        # The margin is for the h in the unit of a mass.
        mass = np.geomspace(np.divide(lightest, 1.3), np.multiply(heaviest, 1.3), 30, axis=-1)
        self.provider.get_concentration_model().model.require_covers(mass, z, mdef)

    def _share_parameters(self, *others: "ClusterLikelihood") -> None:
        """Have Cobaya pass us the parameters of other likelihoods, and notice when they change."""
        theirs = {name for each in others for name in each.input_params}
        self.input_params_extra.update(theirs - set(self.input_params))

    def _unprefixed(self, params: Mapping[str, float]) -> Mapping[str, float]:
        if not (prefix := self.parameter_prefix):
            return params
        return {key[len(prefix) :]: x for key, x in params.items() if key.startswith(prefix)}

    def compute(self, state: InfoDict, **params: float) -> None:
        """Put ln L and the derived parameters into Cobaya's `state`."""
        state["logp"] = self.logp(_derived=state["derived"], **params)
        if not state["logp"] < math.inf:
            raise InputError(f"ln L is {state['logp']} at {params}. Please report this fault.")
