"""Does a run's model fit its clusters?"""

from collections.abc import Mapping
from dataclasses import dataclass

from cobaya.model import Model
from matplotlib.figure import Figure

from ..checks import Checks, Row
from ..figures.fits import draw
from ..theories.data_component import DataComponent
from .chains import BURN_IN, Chain, is_input
from .inputs import RunInput, chosen_point, evaluate, model_of, ours, quietly, read_run

# A model is rejected if its least p-value is below this, over the number of tests.
_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class Report:
    """How well a run's model fits.

    Attributes
    ----------
    origin : str
        Where the model was judged, such as "at the minimum".
    checks : dict
        For each cluster likelihood, its `tests` and a table of its `clusters`.
    """

    origin: str
    checks: dict[str, Checks]
    _fitted: dict[str, tuple[DataComponent, list[object]]]

    @property
    def tests(self) -> list[Row]:
        """A row for every test of every likelihood."""
        return [
            {"likelihood": name} | test.row()
            for name, each in self.checks.items()
            for test in each.tests
        ]

    def _least(self) -> tuple[float, str, int]:
        """Give the least p-value, the name of its test, and the number of tests."""
        found = [
            (test.p_value, f"{test.name} of {name}")
            for name, each in self.checks.items()
            for test in each.tests
            if test.p_value >= 0
        ]
        return *min(found, default=(1.0, "")), len(found)

    @property
    def fits(self) -> bool:
        """Whether every p-value is above 0.01 over the number of tests."""
        p_value, _, tests = self._least()
        return p_value * max(tests, 1) >= _SIGNIFICANCE

    @property
    def verdict(self) -> str:
        """A sentence that says whether the model fits."""
        p_value, name, tests = self._least()
        least = f"the least of {tests} p-values is {p_value:.2g}"
        if self.fits:
            return f"It fits: {least}."
        return f"The model does not fit, so quote no limit: {least}, for {name}."

    def figure(self, name: str) -> Figure:
        """Draw the data and the model of the likelihood that has this `name`."""
        with quietly():
            return draw(*self._fitted[name])


def where_to_judge(
    run: "RunInput | Chain", at: Mapping[str, float] | None, samples: int, burn_in: float
) -> tuple[Model, list[dict[str, float]], str]:
    """Give a run's model, the points at which to judge it, and where those came from."""
    chain = run if isinstance(run, Chain) else Chain.open(run, burn_in)
    info = read_run(run) if not isinstance(run, Chain) and is_input(run) else {}
    minimised = "minimize" in (info.get("sampler") or ()) or ".minimize." in str(run)
    if not at and chain.has_samples and not (minimised and chain.minimum):
        points = chain.points(samples)
        return chain.model, points, f"over {len(points)} samples of the chain"
    if not at and (best := chain.minimum):
        model = model_of(chain.record("minimize"))
        return model, [{name: best[name] for name in model.prior.params}], "at the minimum"
    if "likelihood" not in info:
        info = chain.record("minimize" if chain.minimum and not chain.has_samples else None)
    model, sampler = model_of(info), (info.get("sampler") or {}).get("evaluate") or {}
    point = chosen_point(model, (sampler.get("override") or {}) | dict(at or {}))
    values = ", ".join(f"{name} = {value:.5g}" for name, value in point.items())
    return model, [point], "at one point" + (f" ({values})" if values else "")


def report(
    run: "RunInput | Chain",
    at: Mapping[str, float] | None = None,
    samples: int = 100,
    burn_in: float = BURN_IN,
) -> Report:
    """Test a run's model against its clusters.

    It uses the run's chain or its minimum. If there is neither, it uses the centre of each `ref`.

    Parameters
    ----------
    run : str, path-like, dict or Chain
        The run's YAML file, its options, its `output`, or its chain.
    at : mapping, optional
        Values of some sampled parameters, to judge that one point in place of the chain.
    samples : int
        How many samples of the chain to average over, after the `burn_in` of `Chain`.

    Raises
    ------
    InputError
        If the run cannot be set up, or has no cluster likelihood.
    """
    with quietly():
        model, points, origin = where_to_judge(run, at, samples, burn_in)
        fitted = {name: (each, list[object]()) for name, each in ours(model).items()}
        for point in points:
            evaluate(model, point)
            for each, arguments in fitted.values():
                arguments.append(each.current_point())
        checks = {name: each.check(arguments) for name, (each, arguments) in fitted.items()}
    return Report(origin, checks, fitted)
