"""What a component may know of its whole run, once Cobaya has given it the provider."""

import math
from collections.abc import Mapping
from typing import TypeVar

from cobaya.model import Model
from cobaya.theory import Theory

from ..cosmology import camb_interface
from ..errors import InputError, OutOfRange, Range, within

Kind = TypeVar("Kind")


def central_point(model: Model) -> dict[str, float]:
    """Give each sampled parameter the median of its `ref` or, if it has none, of its prior."""
    point = {}
    for name, ref, prior in zip(
        model.prior.params, model.prior.ref_pdf, model.prior.pdf, strict=True
    ):
        source = prior if ref is None or ref != ref else ref
        point[name] = float(source.median() if hasattr(source, "median") else source)
    return point


class Run:
    """The parameters and components of a Cobaya model.

    `bounds` holds the lowest and highest value of each input parameter, as far as they are known.
    In `post:`, a derived parameter of the chain that is not listed anew is an input that is fixed
    to NaN, and `carried_over` names those.
    """

    def __init__(self, model: Model) -> None:
        self.model, parameters = model, model.parameterization
        constants = parameters.constant_params()
        self.carried_over = {name for name, value in constants.items() if value != value}
        self.bounds: dict[str, Range] = dict.fromkeys(
            parameters.input_params(), (-math.inf, math.inf)
        )
        self.bounds |= {name: (value, value) for name, value in constants.items()}
        self.bounds |= zip(
            parameters.sampled_params(), map(tuple, model.prior.bounds()), strict=True
        )

    def components(self, kind: type[Kind]) -> list[Kind]:
        """Return the run's theories and likelihoods of one kind."""
        return [each for each in self.model.components if isinstance(each, kind)]

    def varies(self, name: str) -> bool:
        """Say whether an input parameter has more than one value in the run."""
        low, high = self.bounds.get(name, (0, 0))
        return low < high

    def require_reachable(self, ranges: Mapping[str, Range], model: str) -> None:
        """Refuse a parameter that is outside a model's range at every point of the run."""
        for name in sorted(ranges.keys() & self.bounds.keys() - self.carried_over):
            nearest = min(max(ranges[name][0], self.bounds[name][0]), self.bounds[name][1])
            try:
                within(name, nearest, ranges[name], model)
            except OutOfRange as error:
                raise InputError(
                    f"{error} No point of this run is inside it. Change {name}, or the model."
                ) from None

    @property
    def boltzmann_code(self) -> Theory | None:
        """The run's camb or classy, if it has one."""
        return next((x for x in self.model.theory.values() if hasattr(x, "get_Pk_grid")), None)

    def camb_bounds(self) -> dict[str, Range]:
        """Give the bounds of all that a Boltzmann code may be told, as parameters or options."""
        if (code := self.boltzmann_code) is None:
            return {}
        stale = self.carried_over - set(code.get_attr_list_with_helpers("input_params"))
        bounds = {name: each for name, each in self.bounds.items() if name not in stale}
        options = getattr(code, "extra_args", None) or {}
        return bounds | {name: (x, x) for name, x in options.items()}

    def extensions(self) -> tuple[str, ...]:
        """Name the `Cosmology.extensions` that this run may have."""
        bounds = self.camb_bounds().items()
        values = {name: low if low is high else math.nan for name, (low, high) in bounds}
        return camb_interface.extensions_among(values)
