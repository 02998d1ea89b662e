"""What all our Cobaya components share: clear errors, the `outside` option and safe resumes."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from logging import Logger
from pathlib import Path
from typing import Any, ClassVar, ParamSpec, TypeAlias, TypeVar

from cobaya.log import LoggedError
from cobaya.theory import Provider, Theory
from cobaya.typing import InfoDict

from ..errors import InputError, Meaningless, OutOfRange, one_of
from ..user_functions import as_written
from .run import Run
from .versions import Version

Options: TypeAlias = Mapping[str, Any]
"""A component's options as they come from a YAML file, so unchecked."""

Arguments = ParamSpec("Arguments")
Product = TypeVar("Product")


@contextmanager
def explained(log: Logger | str) -> Iterator[None]:
    """Turn our errors into the one kind that Cobaya always stops on."""
    try:
        yield
    except InputError as error:
        raise LoggedError(log, "%s", error) from None


class Component(Theory):
    """The base of our theories and likelihoods.

    A subclass supplies `set_up`, `check_run` and `compute`, and names its data in `data_files`. All
    three may raise our errors. The other public methods are hooks that Cobaya calls, or helpers.
    """

    outside: str
    version: str
    _run: Run
    _at_resume_prefer_new: ClassVar[list[str]] = [
        "version",
        "outside",
        "speed",
        "independent_of",
        "parameters",
    ]
    _recorded_options: ClassVar[tuple[str, ...]] = ()
    _same_model_since: ClassVar[str] = "0.3.0"
    _needs: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Cobaya's own refusal of a changed option gives no reason, and suggests overriding it.
        cls._at_resume_prefer_new = [*cls._at_resume_prefer_new, *cls._recorded_options]

    def __repr__(self) -> str:
        # Cobaya quotes this when it cannot connect us, before any of our checks can run.
        unresolved = self._needs and getattr(self, "provider", None) is None
        return self.get_name() + (f" (which needs {self._needs})" if unresolved else "")

    def set_up(self) -> None:
        """Check the options and read the data."""

    def check_run(self) -> None:
        """Refuse what is wrong at every point, now that the providers are known."""

    def compute(self, state: InfoDict, **params: float) -> None:
        """Put our results for the input `params` into `state`, and any derived ones in its dict."""
        raise NotImplementedError

    @classmethod
    def data_files(cls, options: Options) -> list[Path]:
        """Return the files that these `options` name, which must not change along a chain."""
        return []

    def initialize(self) -> None:
        """Call `set_up`, and check that the data are those which a stored chain began with."""
        # Why a point was last given zero likelihood, and how many were outside a range.
        self.last_rejection, self.rejections = "", 0
        # While a run only explores, a point at which we fail is rejected in silence.
        self.tentative = False
        self._own_values: dict[str, float] = {}
        with explained(self.log):
            one_of("value of outside", self.outside, ("error", "reject"))
            self.set_up()
            self._recorded, current = Version.read(self.version), self._version(vars(self))
            # A chain with other models is never resumed, so it may be plotted with today's files.
            if not self._recorded.predates(self._same_model_since):
                self._recorded.require_same_data(current, type(self).__name__)
            self.version = str(current)

    def initialize_with_params(self) -> None:
        """Keep the defaults that the run lacks, as it does if it was given us as an instance."""
        params = getattr(self, "params", None) or {}
        known = {
            name: params[name]
            for name in (*self.input_params, *self.output_params)
            if name in params
        }
        for name in params.keys() - known.keys():
            value = params[name].get("value") if isinstance(params[name], Mapping) else params[name]
            if isinstance(value, float | int):
                self._own_values[name] = value
        self.params = known

    def initialize_with_provider(self, provider: Provider) -> None:
        """Learn of the run, and call `check_run`."""
        self.connect(provider)
        with explained(self.log):
            self.check_run()

    def connect(self, provider: Provider) -> None:
        """Learn of the run. Another component may call this, if it needs us before Cobaya has."""
        if hasattr(self, "_run") and self._run.model is not provider.model:
            raise LoggedError(
                self.log, "This instance is set up for another model. Make a new one for each."
            )
        super().initialize_with_provider(provider)
        self._run = Run(provider.model)
        self._run.bounds |= {name: (value, value) for name, value in self._own_values.items()}

    def calculate(self, state: InfoDict, want_derived: bool = True, **params: float) -> bool:
        """Call `compute`, and return False if the point is rejected."""
        state["derived"] = {}
        try:
            self.compute(state, **self._own_values, **params)
        except InputError as error:
            self._refuse(error)
            return False
        return True

    def check_cache_and_compute(self, *arguments: object, **options: object) -> bool:
        """Evaluate a point. In `post:`, also replace the chain's values of what we derive."""
        done = super().check_cache_and_compute(*arguments, **options)
        if done and (carried_over := self._run.carried_over):
            derived = self.current_state["derived"]
            self.provider.params.update({n: derived[n] for n in carried_over if n in derived})
        return done

    def evaluate_product(
        self,
        product: Callable[Arguments, Product],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Product:
        """Call a function of the library for another component, under our `outside` option.

        Under `outside: reject` it raises `OutOfRange`, and Cobaya gives zero likelihood to whatever
        that passes through.
        """
        try:
            return product(*arguments, **keywords)
        except InputError as error:
            self._refuse(error)
            raise

    def require_own(self, getter: str, owner: type, remedy: str) -> None:
        """Refuse a subclass that overrides a `getter` of its `owner`, which we would not call."""
        if getattr(type(self), getter) is not getattr(owner, getter):
            raise InputError(
                f"{type(self).__name__} overrides {getter}, but the cluster likelihoods do not "
                f"call it, and would ignore the change. {remedy}"
            )

    def _refuse(self, error: InputError) -> None:
        """Stop the run, unless this point has no meaning or the user chose to reject it."""
        if self.tentative:
            return
        if isinstance(error, Meaningless):
            name = getattr(self, "parameter_prefix", "") + error.parameter
            # Under a Gaussian prior, a healthy chain now and then proposes such a point.
            low, high = self._run.bounds.get(name, (math.inf, -math.inf))
            if high > error.bounds[0] and low < error.bounds[1]:
                self.last_rejection = str(error)
                return
        if not isinstance(error, OutOfRange):
            raise LoggedError(self.log, "%s", error) from None
        if self.outside == "error":
            raise LoggedError(
                self.log,
                "%s Either use a narrower prior, or set `outside: reject` for %s to give such "
                "points zero likelihood.",
                error,
                self.get_name(),
            ) from None
        self.last_rejection = f"{error} {self.get_name()} has `outside: reject`."
        self.rejections += 1
        # At 1, 10, 100 and so on.
        if str(self.rejections).rstrip("0") == "1":
            self.log.warning(
                "Rejected %d points so far (outside: reject). %s", self.rejections, error
            )

    def close(self, *arguments: object) -> None:
        """Report how many points were rejected."""
        if self.rejections:
            self.log.warning("Rejected %d points in all, as out of range.", self.rejections)

    # Resuming.

    @classmethod
    def _version(cls, options: Options) -> Version:
        recorded = {name: as_written(options.get(name)) for name in cls._recorded_options}
        return Version.of(cls.data_files(options), recorded)

    @classmethod
    def get_modified_defaults(
        cls, defaults: InfoDict, input_options: Options | None = None
    ) -> InfoDict:
        """Give Cobaya the `version` that these options have."""
        try:
            return defaults | {"version": str(cls._version({**defaults, **(input_options or {})}))}
        except InputError:
            # `initialize` reports it, in the component's own words.
            return defaults

    def get_version(self) -> str:
        """Return what is recorded with the chain."""
        return self.version

    @classmethod
    def compare_versions(cls, version_a: str, version_b: str, equal: bool = True) -> bool:
        """Stop a resume that would mix models or data. Otherwise compare the releases."""
        old, new = Version.read(version_a), Version.read(version_b)
        with explained(cls.__name__):
            old.require_resumable(new, cls.__name__, cls._same_model_since)
        return super().compare_versions(old.release, new.release, equal)
