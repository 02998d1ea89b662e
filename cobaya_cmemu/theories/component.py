"""What all our Cobaya components share: clear errors, the `outside` option and safe resumes."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from cobaya.log import LoggedError
from cobaya.theory import Theory

from ..errors import InputError, NotPositive, OutOfRange, Range, one_of, within
from .versions import Version


def cobaya_local(module: str, name: str) -> Any:
    """Read a local variable of the Cobaya function that is calling us.

    Cobaya tells a component nothing of the rest of the run until its requirements are settled, and
    tells an installer nothing of its entry at all. Ours depend on both.

    Parameters
    ----------
    module : str
        The module of that function, such as "cobaya.model".
    name : str
        The variable.

    Returns
    -------
    object
        None if that module is not among the callers.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") != module:
        frame = frame.f_back
    return None if frame is None else frame.f_locals.get(name)


def central_point(model: Any) -> dict[str, float]:
    """Find a typical point of a run.

    Parameters
    ----------
    model : cobaya.model.Model
        The run.

    Returns
    -------
    dict
        For each sampled parameter the median of its `ref` or, if it has none, of its prior.
    """
    point = {}
    for name, ref, prior in zip(
        model.prior.params, model.prior.ref_pdf, model.prior.pdf, strict=True
    ):
        source = prior if ref is None or ref != ref else ref
        point[name] = float(source.median() if hasattr(source, "median") else source)
    return point


@contextmanager
def explained(log: Any) -> Iterator[None]:
    """Turn our errors into the one kind that Cobaya always stops on.

    Parameters
    ----------
    log : logging.Logger or str
        Who reports them.

    Raises
    ------
    cobaya.log.LoggedError
        In place of an `InputError`.
    """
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
    _at_resume_prefer_new: ClassVar[list[str]] = ["version", "outside", "speed"]
    _recorded_options: ClassVar[tuple[str, ...]] = ()
    _same_model_since: ClassVar[str] = "0.2.0"
    _needs: ClassVar[str] = ""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Cobaya's own refusal of a changed option gives no reason, and suggests overriding it.
        cls._at_resume_prefer_new = [*cls._at_resume_prefer_new, *cls._recorded_options]

    def __repr__(self) -> str:
        # Cobaya quotes this when a requirement is missing, before any of our checks can run.
        unresolved = self._needs and getattr(self, "provider", None) is None
        return self.get_name() + (f" (which needs {self._needs})" if unresolved else "")

    def set_up(self) -> None:
        """Check the options and read the data."""

    def check_run(self) -> None:
        """Refuse what is wrong at every point, now that the providers are known."""

    def compute(self, state: dict[str, Any], **params: float) -> None:
        """Put our results for the input `params` into `state`, and any derived ones in its dict."""
        raise NotImplementedError

    @classmethod
    def data_files(cls, options: Mapping[str, Any]) -> list[Path]:
        """Return the files that these `options` name, which must not change along a chain."""
        return []

    def initialize(self) -> None:
        """Call `set_up`, and check that the data are those which a stored chain began with."""
        self._run = cobaya_local("cobaya.model", "self")
        # Why a point was last given zero likelihood, if one has been.
        self.last_rejection = ""
        # How many points were outside a range.
        self.rejections = 0
        with explained(self.log):
            one_of("value of outside", self.outside, ("error", "reject"))
            self.set_up()
            current = self._version(vars(self))
            # A chain with other models is never resumed, so it may be plotted with today's files.
            if not (recorded := Version.read(self.version)).predates(self._same_model_since):
                recorded.require_same_data(current, type(self).__name__)
            self.version = str(current)

    def initialize_with_provider(self, provider: Any) -> None:
        """Call `check_run`."""
        super().initialize_with_provider(provider)
        # In `post:`, a derived parameter that is not listed anew is an input that is fixed to NaN.
        constants = provider.model.parameterization.constant_params()
        self._carried_over = {name for name, value in constants.items() if value != value}
        with explained(self.log):
            self.check_run()

    def calculate(self, state: dict[str, Any], want_derived: bool = True, **params: float) -> bool:
        """Call `compute`, and return False if the point is rejected."""
        state["derived"] = {}
        try:
            self.compute(state, **params)
        except InputError as error:
            self._refuse(error)
            return False
        return True

    def check_cache_and_compute(self, *args: Any, **options: Any) -> bool:
        """Evaluate a point. In `post:`, also replace the chain's values of what we derive."""
        done = super().check_cache_and_compute(*args, **options)
        if done and self._carried_over:
            derived = self.current_state["derived"]
            self.provider.params.update({n: derived[n] for n in self._carried_over if n in derived})
        return done

    def evaluate_product(self, product: Callable[..., Any], *arguments: Any) -> Any:
        """Evaluate a product for another component, under our `outside` option.

        Parameters
        ----------
        product : callable
            A function of the library.
        *arguments
            What it is given.

        Returns
        -------
        object
            What it returns.

        Raises
        ------
        OutOfRange
            Under `outside: reject`. Cobaya gives zero likelihood to whatever this passes through.
        """
        try:
            return product(*arguments)
        except InputError as error:
            self._refuse(error)
            raise

    def _refuse(self, error: InputError) -> None:
        """Stop the run, unless this point has no meaning or the user chose to reject it."""
        if isinstance(error, NotPositive) and self._may_be_positive(error.parameter):
            # Under a Gaussian prior, a healthy chain now and then proposes such a point.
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

    def close(self, *args: Any) -> None:
        """Report how many points were rejected."""
        if self.rejections:
            self.log.warning("Rejected %d points in all, as out of range.", self.rejections)

    # What the rest of the run holds.

    def _theory_with(self, attribute: str) -> Any:
        """The run's theory that has this attribute, or None. It need not have been required."""
        return next((each for each in self._run.theory.values() if hasattr(each, attribute)), None)

    def _input_bounds(self) -> dict[str, Range]:
        """The lowest and highest value of each input parameter, as far as they are known."""
        parameters = self._run.parameterization
        bounds = dict.fromkeys(parameters.input_params(), (-math.inf, math.inf))
        bounds |= {name: (value, value) for name, value in parameters.constant_params().items()}
        sampled = zip(
            parameters.sampled_params(), map(tuple, self._run.prior.bounds()), strict=True
        )
        return bounds | dict(sampled)

    def _may_be_positive(self, name: str) -> bool:
        """Whether our parameter of this name, with any prefix, is positive anywhere in the run."""
        bounds = self._input_bounds().get(getattr(self, "parameter_prefix", "") + name)
        return bounds is not None and bounds[1] > 0

    def _require_reachable(self, ranges: Mapping[str, Range], model: str) -> None:
        """Raise if a parameter is outside a model's range at every point of the run."""
        bounds = self._input_bounds()
        for name in sorted(ranges.keys() & bounds.keys() - self._carried_over):
            nearest = min(max(ranges[name][0], bounds[name][0]), bounds[name][1])
            try:
                within(name, nearest, ranges[name], model)
            except OutOfRange as error:
                raise InputError(
                    f"{error} No point of this run is inside it. Change {name}, or the model."
                ) from None

    def _run_extensions(self) -> tuple[str, ...]:
        """The `Cosmology.extensions` that this run may have."""
        camb_cosmology = self._theory_with("possible_extensions")
        return camb_cosmology.possible_extensions() if camb_cosmology else ()

    # Resuming.

    @classmethod
    def _version(cls, options: Mapping[str, Any]) -> Version:
        recorded = {name: options.get(name) for name in cls._recorded_options}
        return Version.of(cls.data_files(options), recorded)

    @classmethod
    def get_modified_defaults(
        cls, defaults: dict[str, Any], input_options: Any = None
    ) -> dict[str, Any]:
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
