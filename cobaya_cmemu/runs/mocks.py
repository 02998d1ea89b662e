"""Mock data that a run's likelihoods can read."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cobaya.typing import InputDict
from cobaya.yaml import yaml_dump

from ..errors import InputError, count
from ..files import FilePath, checksum, existing_file, free_path, replacing
from ..io.mock_files import MockFiles, note_of
from ..observables.measurements import Measurements
from ..observables.signals import signal_functions
from .inputs import (
    RunInput,
    chosen_point,
    entries,
    evaluate,
    file_word,
    model_of,
    ours,
    quietly,
    read_run,
)


class Mock(NamedTuple):
    """The options of the `run` that reads a mock, and the `files` that were written."""

    run: InputDict
    files: list[Path]


def _unfilled(info: InputDict) -> dict[str, Path]:
    """Find the surveys whose own catalogue does not exist yet, or is an earlier mock."""
    named = {
        name: Path(options["catalogue"]).expanduser()
        for name, options in entries(info, "likelihood").items()
        if options.get("catalogue") and "z_edges" in options
    }
    return {name: path for name, path in named.items() if not path.is_file() or note_of(path)}


def _reads_as_written(options: InputDict, catalogue: Path | None) -> bool:
    """Say whether a survey's own options suit a mock that takes the place of its catalogue."""
    of_real_file = ("columns", "field_columns", "select", "eddington_corrected")
    is_csv = catalogue is not None and catalogue.suffix == ".csv"
    return is_csv and not any(map(options.get, of_real_file))


def _fingerprint(info: InputDict) -> str:
    """Digest everything in a run that its mock depends on."""
    model = {key: info.get(key) for key in ("theory", "likelihood", "params", "mock")}
    text = json.dumps(
        model, sort_keys=True, default=lambda each: getattr(each, "__name__", str(each))
    )
    for options in entries(info, "likelihood").values():
        files = [existing_file(options[k], k) for k in ("fields", "completeness") if options.get(k)]
        files += [path for each in signal_functions(options).values() for path in each.source_files]
        text += checksum(files) if files else ""
    return f"for the run {hashlib.sha256(text.encode()).hexdigest()[:12]}"


def is_due(info: InputDict, force: bool) -> bool:
    """Say whether a run with a line `mock:` must draw it, and refuse a mock of an older run."""
    paths = list(_unfilled(info).values())
    if paths and (force or not all(path.is_file() for path in paths)):
        return True
    for path in paths:
        if _fingerprint(info) not in note_of(path):
            raise InputError(
                f"{path} was drawn before this run was changed, or by another release. Add --force "
                "to draw it again, or remove the line `mock:` to fit it as it is."
            )
    return False


def mock(
    run: RunInput,
    seed: int = 0,
    truth: Mapping[str, float] | None = None,
    folder: FilePath | None = None,
    force: bool = False,
    *,
    resume: bool = False,
) -> Mock:
    """Write a mock of each cluster likelihood of a run.

    A survey whose CSV `catalogue` does not exist yet gets it there. Otherwise the mocks go into a
    folder, with a copy of the run that reads them. Real data are never replaced.

    Parameters
    ----------
    run : str, path-like or dict
        The run's YAML file, or its options.
    seed : int
        The seed of the random numbers.
    truth : mapping, optional
        Values of sampled parameters. The rest take the centre of their `ref`.
    folder : str or path-like, optional
        Where to put the mocks and the copy. By default it is RUN_mock.
    force : bool
        Whether to replace earlier mocks that differ.
    resume : bool
        Whether an earlier copy of the run may simply stay as it is.

    Raises
    ------
    InputError
        If the run cannot be set up, or a file is in the way.
    """
    source = Path("run.yaml" if isinstance(run, Mapping) else run)
    with quietly():
        info, rng = read_run(run), np.random.default_rng(count("--seed", seed, least=0))
        if "post" in info:
            raise InputError(f"{source} reweights a chain. Give the YAML file of a whole run.")
        unfilled, given = _unfilled(info), info["likelihood"]
        empty = {
            name: given[name] | {"catalogue": False, "label": given[name].get("label") or path.stem}
            for name, path in unfilled.items()
        }
        model = model_of(info | {"likelihood": given | empty})
        evaluate(model, point := chosen_point(model, truth or {}))
        values = ", ".join(f"{name} = {x:.6g}" for name, x in point.items())
        files = MockFiles(f"with seed {seed} at {values} {_fingerprint(info)}", force)
        likelihoods = dict(sorted(ours(model).items(), key=lambda item: item[1]._mock_order))
        drawn: dict[str, Measurements] = {}
        if not folder and all(_reads_as_written(given[x], unfilled.get(x)) for x in likelihoods):
            for name, each in likelihoods.items():
                each.write_mock(files, unfilled[name].with_suffix(""), rng, drawn)
            return Mock(info, files.written)
        folder = Path(folder or f"{source.stem}_mock")
        copied = folder / source.name
        free_path(copied, (force or resume) and copied.resolve() != source.resolve())
        for name, each in likelihoods.items():
            changes = each.write_mock(files, folder / file_word(name), rng, drawn)
            given[name] = each.entry_without_files() | changes
    # A data set's priors and calibrations are now the run's own.
    inputs = (name for each in likelihoods.values() for name in each.input_params)
    info["params"] = (info.get("params") or {}) | {n: model.info()["params"][n] for n in inputs}
    info.pop("mock", None)
    info["output"] = str(folder / "chains" / source.stem)
    if force or not copied.exists():
        with replacing(copied) as temporary:
            text = f"# A copy of {source.name} that reads mock data.\n{yaml_dump(info)}"
            temporary.write_text(text, "utf-8")
        files.written.append(copied)
    return Mock(info, files.written)
