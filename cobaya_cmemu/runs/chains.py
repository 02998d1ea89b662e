"""What a run has stored: its chains or its minimum, as Cobaya and GetDist find them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from cobaya.collection import SampleCollection
from cobaya.model import Model
from cobaya.output import OutputReadOnly, load_samples
from cobaya.typing import InputDict
from cobaya.yaml import yaml_load_file
from getdist import MCSamples
from matplotlib.figure import Figure

from ..checks import Row
from ..errors import InputError, count, one_of
from ..figures import fits, posteriors
from ..figures.largest import against_largest
from ..mass_function.non_gaussianity import CORRECTIONS, floor_notice
from ..theories.versions import Version
from . import limits
from .inputs import RunInput, entries, evaluate, model_of, ours, quietly, read_run

BURN_IN = 0.3
_MIN_SAMPLES, _LOWEST_SAMPLES = 20, 5
_COUNTS = re.compile(r"_(expected|tail_probability)(_\d+)?$")
_OWN_FILE = re.compile(r"(\.minimize)?\.?(updated|input)\.yaml$|(\.|(?<=/))\d+\.txt$")

LCDM = {"f_NL": 0.0, "w": -1.0, "wa": 0.0}
_OF_THE_CMB = ("ombh2", "omch2", "ns", "theta_MC_100", "cosmomc_theta", "logA", "As")
# The data measure a parameter if they cut its sd to this share of the prior's, and a likelihood
# helps if the sd would grow by this factor without it.
_NARROWED, _WIDENED = 0.7, 1.15


def _short_name(name: str, options: InputDict) -> str:
    """Call a likelihood by the user's name for it, or else by its data set or its class."""
    short = options.get("dataset") or name.rpartition(".")[2]
    return short if name.startswith("cmemu_") else name


def prefix_of(info: InputDict) -> str | None:
    """Return the prefix under which a run writes, which for `post:` is not its `output`."""
    if not (post := info.get("post")):
        return info.get("output")
    prefix = post.get("output", info.get("output"))
    return prefix and f"{prefix}.post.{post.get('suffix')}"


def checkpoint_of(prefix: str) -> Path:
    """Find a chain's record of its convergence or, for `post:`, that of the chain it came from."""
    own = Path(f"{prefix}.checkpoint").expanduser()
    parent = prefix.rpartition(".post.")[0]
    return checkpoint_of(parent) if parent and not own.is_file() else own


def is_input(run: object) -> bool:
    """Say whether a run is given by its options or its YAML file, and not by a chain's files."""
    named = str(run).endswith((".yaml", ".yml")) and not _OWN_FILE.search(str(run))
    return named or isinstance(run, Mapping)


@dataclass(frozen=True, eq=False)
class Chain:
    """What a run has stored. Get one from `sample` or `Chain.open`.

    Attributes
    ----------
    prefix : str
        The start of the names of its files.
    burn_in : float
        The share of each chain that is dropped from its start.
    packages_path : str, optional
        Where its data are installed, if the chain does not say.
    """

    prefix: str
    burn_in: float = BURN_IN
    packages_path: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.burn_in < 1:
            raise InputError(f"The burn-in is a share of the chain, 0 to 1, not {self.burn_in:g}.")

    @classmethod
    def open(cls, run: RunInput, burn_in: float = BURN_IN) -> "Chain":
        """Find a run's files, given its YAML file, its options, its `output`, or one of them.

        A run that has no `output` is named after its file.
        """
        if not is_input(run):
            return cls(_OWN_FILE.sub("", str(run)), burn_in)
        with quietly():
            info = read_run(run)
        unnamed = "run" if isinstance(run, Mapping) else str(Path(run).with_suffix(""))
        return cls(prefix_of(info) or unnamed, burn_in, info.get("packages_path"))

    def path(self, ending: str) -> Path:
        """Return the path of a file beside the chain, which has this ending after its prefix."""
        return Path(OutputReadOnly(self.prefix).add_suffix(ending, separator=".")).expanduser()

    @property
    def picture(self) -> Path:
        """The path of the chain's triangle plot."""
        return path if (path := self.path("png")).suffix else self.path("triangle.png")

    @property
    def has_samples(self) -> bool:
        """Whether any chain has been written."""
        output = OutputReadOnly(self.prefix)
        return Path(output.file_updated).is_file() and bool(output.find_collections())

    @property
    def minimum(self) -> dict[str, float] | None:
        """The point that Cobaya's minimiser found, if it has run."""
        for path in filter(Path.is_file, map(self.path, ("minimum.txt", "bestfit.txt"))):
            labels, values = path.read_text(encoding="utf-8").lstrip("#").splitlines()[:2]
            return dict(zip(labels.split(), map(float, values.split()), strict=True))
        return None

    @property
    def converged(self) -> bool:
        """Whether the sampler stopped because the chain had converged, where it says."""
        checkpoint = checkpoint_of(self.prefix)
        samplers = yaml_load_file(str(checkpoint))["sampler"] if checkpoint.is_file() else {}
        return all(each.get("converged") for each in samplers.values())

    def record(self, infix: str | None = None) -> InputDict:
        """Return the options that the chain was run with, or with "minimize" its minimiser."""
        if (info := OutputReadOnly(self.prefix, infix).get_updated_info()) is None:
            where = Path(self.prefix).resolve()
            raise InputError(f"There is no chain at {where}. Give the `output` of its YAML file.")
        return read_run({"packages_path": self.packages_path} | info)

    @cached_property
    def model(self) -> Model:
        """The Cobaya model of the chain, which notices if a data file has changed since."""
        info = self.record()
        if ".post." in self.prefix:
            # The record keeps the counts of a survey that was removed. The others add theirs again.
            info["params"] = {
                name: each
                for name, each in info["params"].items()
                if not (_COUNTS.search(name) and each.get("derived") is True)
            }
            # A cosmology's version lists the first chain's likelihoods, as if they were all kept.
            for each in entries(info, "theory").values():
                if each.get("version"):
                    each["version"] = str(replace(Version.read(each["version"]), likelihoods={}))
            # Cobaya's empty likelihood takes any parameter that only a removed one used.
            info["likelihood"] = info["likelihood"] | {"one": None}
        with quietly():
            return model_of(info)

    def _collections(self, burn_in: float) -> list[SampleCollection]:
        self.record()
        # Cobaya takes zero for a number of rows, which must be an integer.
        with quietly():
            chains = [each for each in load_samples(self.prefix, skip=burn_in or 0) if len(each)]
        if chains:
            chains[0].reset_temperature(with_batch=chains[1:])
        return chains

    @cached_property
    def samples(self) -> MCSamples:
        """All the chains as GetDist's samples, at a temperature of 1."""
        if sum(map(len, chains := self._collections(self.burn_in))) < _MIN_SAMPLES:
            raise InputError(f"The chain at {self.prefix} has too few samples. Let it run longer.")
        with quietly():
            return chains[0].to_getdist(combine_with=chains[1:])

    def points(self, size: int) -> list[dict[str, float]]:
        """Return the most probable sample, then others that are evenly spaced in weight."""
        chains = self._collections(0)
        chains = self._collections(self.burn_in) if sum(map(len, chains)) > _MIN_SAMPLES else chains
        names = list(chains[0].sampled_params)
        values = np.concatenate([each.data[names].to_numpy() for each in chains])
        weights = np.concatenate([each["weight"] for each in chains])
        cost = np.concatenate([each["minuslogpost"] for each in chains])
        size = min(count("--samples", size), len(values)) - 1
        quantiles = (np.arange(size) + 0.5) * weights.sum() / max(size, 1)
        rows = np.searchsorted(weights.cumsum(), quantiles)
        return [dict(zip(names, values[row], strict=True)) for row in (cost.argmin(), *rows)]

    def parameters(self, names: Sequence[str] | None = None) -> list[str]:
        """Check the `names` of some parameters, or return those of the sampled ones."""
        known = self.samples.paramNames
        names = [one_of("parameter", x, known.list()) for x in names or known.getRunningNames()]
        for name in (each for each in names if not np.isfinite(self.samples[each]).all()):
            raise InputError(f"{name} is not finite in every sample of the chain. Leave it out.")
        return names

    def limits(self, names: Sequence[str] | None = None) -> list[Row]:
        """Summarise the posterior of some parameters, and say how much of it is the prior's doing.

        By default, `names` are those of the sampled parameters.

        Returns
        -------
        list of dict
            A row for each, with its mean, its standard deviation (sd) and the ends of its central
            68% and 95% intervals. "sd / prior sd" is near 1 if the data add little. "cut by prior"
            names the edges of the prior, or of a model's range, that the posterior reaches.
        """
        names, info = self.parameters(names), self.record()
        components = entries(info, "theory", "likelihood").values()
        rejects = any(each.get("outside") == "reject" for each in components)
        with quietly():
            ranges = limits.range_edges(self.samples, names, self.model) if rejects else {}
            return limits.summarise(self.samples, names, info, ranges, self.converged)

    def floor_warning(self) -> str | None:
        """Return a warning if the floor of a linear correction sets the lower limit on f_NL."""
        theories, samples = entries(self.record(), "theory").values(), self.samples
        name = next((x["non_gaussianity"] for x in theories if "non_gaussianity" in x), None)
        if name is None or not CORRECTIONS[name].floored:
            return None
        if "f_NL" not in self.parameters() or samples["f_NL"].min() >= 0:
            return None
        try:
            likelihoods = ours(self.model, required=False).values()
        except InputError:
            return floor_notice(name, "any lower limit on f_NL far below zero")
        for row in np.argsort(samples["f_NL"])[:_LOWEST_SAMPLES]:
            with quietly():
                evaluate(self.model, {key: samples[key][row] for key in self.parameters()})
            if any(each.near_floor() for each in likelihoods):
                return floor_notice(name, "the lower limit on f_NL")
        return None

    @cached_property
    def measured(self) -> list[str]:
        """The sampled parameters that the data measure, and always f_NL, w and wa.

        Those that mostly return their prior are left out, and so are the five of the CMB prior.
        """
        names = self.parameters()
        beside_cmb = any("Planck2018Prior" in x for x in self.record()["likelihood"])
        with quietly():
            widths = limits.prior_widths(self.record())

        def narrowed(name: str) -> bool:
            ratio = self.samples.std(name) / (widths[name] or math.inf)
            return ratio < _NARROWED and not (beside_cmb and name in _OF_THE_CMB)

        return [name for name in names if name in LCDM or narrowed(name)] or names

    def sources(self) -> dict[str, list[str]]:
        """Name the likelihoods without which each `measured` parameter would be much less so."""
        likelihoods = self.record()["likelihood"]
        labels = [_short_name(*each) for each in likelihoods.items()]
        factors = limits.widening_without(self.samples, list(likelihoods))
        return {
            name: [label for label, x in zip(labels, factors[name], strict=True) if x > _WIDENED]
            for name in self.measured
        }

    def triangle(self, names: Sequence[str] | None = None) -> Figure:
        """Draw the posterior of some parameters, which by default are the `measured` ones."""
        with quietly():
            return posteriors.triangle(self.samples, self.parameters(names or self.measured), LCDM)

    def largest_haloes(self) -> Figure | None:
        """Draw any surveys' clusters against the largest haloes, at the most probable point."""
        with quietly():
            evaluate(self.model, self.points(1)[0])
            surveys = {
                _short_name(name, vars(each)): (each.windows(), each.current_point())
                for name, each in ours(self.model, required=False).items()
                if each.windows()
            }
            return against_largest(surveys) if surveys else None

    def best_fits(self) -> dict[str, Figure]:
        """Draw each cluster likelihood's fit at the most probable point, under its name."""
        with quietly():
            evaluate(self.model, self.points(1)[0])
            likelihoods = ours(self.model, required=False).items()
            return {name: fits.draw(each, [each.current_point()]) for name, each in likelihoods}
