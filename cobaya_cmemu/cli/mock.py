"""`cmemu mock`: draw catalogues that a run's likelihoods can read."""

import argparse
import copy
import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, count
from ..files import checksum, existing_file, replacing
from . import runs
from .arguments import add_command, add_list, assignments
from .output import free_path, report

# Options that describe the real files, and so must not be applied to the mock ones.
_OF_THE_REAL_FILES = (
    *("dataset", "path", "columns", "select", "field_columns", "profile_columns", "source_columns"),
    *("observable", "delta_sigma_unit", "comoving", "radius_min", "radius_max", "covariance"),
    *("z_source", "sources", "miscentring_scale", "mass_noise"),
)
_FOR_RUN = "for the run"
_BLANK = "name,z,mass,mass_err,signal,field\n"


def _unfilled(info: dict[str, Any]) -> dict[str, Path]:
    """The surveys whose own catalogue does not exist yet, or is an earlier mock."""
    from ..io.mock_files import is_mock

    named = {
        name: Path(options["catalogue"]).expanduser()
        for name, options in (info.get("likelihood") or {}).items()
        if isinstance(options, dict) and options.get("catalogue") and "z_edges" in options
    }
    return {name: path for name, path in named.items() if not path.is_file() or is_mock(path)}


def _model(info: dict[str, Any], unfilled: dict[str, Path], folder: str) -> Any:
    """The run's model, in which those surveys have found nothing."""
    from ..figures.chains import model_of

    info, blank = copy.deepcopy(info), Path(folder, "blank.csv")
    blank.write_text(_BLANK)
    for name, path in unfilled.items():
        options = info["likelihood"][name]
        # A mass or signal from which the search for a list of `top` clusters can go down.
        high, given = 3e15 if "mass_unit" in options else 200, options.get("threshold")
        threshold = [each or high for each in given] if isinstance(given, list) else given or high
        options |= {"catalogue": str(blank), "top": None, "threshold": threshold}
        options |= {"columns": None, "select": None, "label": options.get("label") or path.stem}
    return model_of(info)


def _reads_as_written(options: Any, unfilled: Path | None) -> bool:
    """Whether a survey's own `options` suit a mock that takes the place of its catalogue."""
    if unfilled is None or unfilled.suffix != ".csv":
        return False
    return not any(map(options.get, ("columns", "select", "eddington_corrected")))


def _entry(component: Any, changes: dict[str, Any]) -> dict[str, Any]:
    """The likelihood's options with its data set's filled in, for the mock files."""
    kept = {k: x for k, x in component.written_options().items() if k not in _OF_THE_REAL_FILES}
    return kept | changes


def _fingerprint(info: dict[str, Any]) -> str:
    """Digest everything in a run that its mock depends on."""
    model = {key: info.get(key) for key in ("theory", "likelihood", "params")}
    entries = (each or {} for each in info["likelihood"].values())
    fields = [existing_file(each["fields"], "fields") for each in entries if each.get("fields")]
    text = json.dumps(model, sort_keys=True, default=str) + checksum(fields)
    return f"{_FOR_RUN} {hashlib.sha256(text.encode()).hexdigest()[:12]}"


def is_due(info: dict[str, Any], force: bool) -> bool:
    """Say whether a run with a line `mock:` must draw it, and refuse a mock of an older run."""
    paths = list(_unfilled(info).values())
    if paths and (force or not all(path.is_file() for path in paths)):
        return True
    for path in paths:
        with path.open(encoding="utf-8") as file:
            note = file.readline()
        if _FOR_RUN in note and _fingerprint(info) not in note:
            raise InputError(
                f"{path} was drawn before this run was changed. Add --force to draw it again, or "
                "remove the line `mock:` to fit it as it is."
            )
    return False


def draw(
    path: Path,
    seed: int,
    truth: Any = None,
    folder: Path | None = None,
    force: bool = False,
    *,
    resume: bool = False,
) -> dict[str, Any]:
    """Write a mock of each cluster likelihood of a run.

    Parameters
    ----------
    path : Path
        The run's YAML file.
    seed : int
        Of the random numbers.
    truth : dict, optional
        Values of sampled parameters. The rest take the centre of their `ref`.
    folder : Path, optional
        Where to put the mocks, and a copy of the run that reads them.
    force : bool
        Whether to replace earlier mocks that differ.
    resume : bool
        Whether an earlier copy of the run may simply stay as it is.

    Returns
    -------
    dict
        The run that reads the mocks.

    Raises
    ------
    InputError
        If the run cannot be set up, or a file is in the way.
    """
    from cobaya.yaml import yaml_dump

    from ..extremes.counts import CountsLikelihood
    from ..io.mock_files import of_fields
    from ..lensing.shear_likelihood import ShearLikelihood
    from . import mock_data

    info, rng = runs.read_run(path), np.random.default_rng(count("--seed", seed, least=0))
    if "post" in info:
        raise InputError(f"{path} reweights a chain. Give the YAML file of a whole run.")
    unfilled = _unfilled(info)
    with tempfile.TemporaryDirectory() as scratch:
        model = _model(info, unfilled, scratch)
    runs.evaluate(model, point := runs.chosen_point(model, truth or {}))
    note = f"with seed {seed} at " + ", ".join(f"{name} = {x:.6g}" for name, x in point.items())
    note += f" {_fingerprint(info)}"
    components, entries = runs.ours(model), info["likelihood"]
    surveys = {
        each: mock_data.draw_survey(each, entries[name] if name in unfilled else None, rng)
        for name, each in components.items()
        if isinstance(each.likelihood, CountsLikelihood)
    }
    if not folder and all(_reads_as_written(entries[n], unfilled.get(n)) for n in components):
        for name, each in components.items():
            mock_data.write_survey(surveys[each], mock_data.Files(unfilled[name], note, force), "")
        return info
    folder = folder or Path(f"{path.stem}_mock")
    copied = folder / path.name
    free_path(copied, (force or resume) and copied.resolve() != path.resolve())
    for name, each in components.items():
        files = mock_data.Files(folder / runs.file_word(name), note, force)
        if each in surveys:
            changes = mock_data.write_survey(surveys[each], files)
            changes |= {k: entries[name].get(k) for k in ("top", "threshold") if name in unfilled}
            if each.options().get("fields"):
                changes["fields"] = files.write([of_fields(surveys[each][0])], ".fields.csv")
        elif isinstance(each.likelihood, ShearLikelihood):
            changes = mock_data.write_lenses(each, surveys, rng, files)
        else:
            changes = mock_data.write_concentrations(each, rng, files)
        entries[name] = _entry(each, changes)
    # A data set's priors and calibrations are now the run's own.
    inputs = (name for each in components.values() for name in each.input_params)
    info["params"] = (info.get("params") or {}) | {n: model.info()["params"][n] for n in inputs}
    info.pop("mock", None)
    info["output"] = str(folder / "chains" / path.stem)
    if force or not copied.exists():
        with replacing(copied) as temporary:
            text = f"# A copy of {path.name} that reads mock data.\n{yaml_dump(info)}"
            temporary.write_text(text, "utf-8")
        report(copied)
    return info


def run(arguments: argparse.Namespace) -> None:
    """Draw seeded mock data for each cluster likelihood of a run.

    The truth is the centre of each sampled parameter's `ref`, unless --at gives it. A survey whose
    `catalogue` does not exist yet gets it there. Otherwise the mocks go into a folder, with a copy
    of the YAML file that reads them. Real data are never replaced, and others, such as BAO, are
    kept.
    """
    with runs.quiet_cobaya():
        truth = assignments(arguments.at, float)
        draw(arguments.file, arguments.seed, truth, arguments.output, arguments.force)


def add_commands(commands: Any) -> None:
    """Add `mock` to argparse's `commands`."""
    parser = add_command(commands, "mock", run, "forecast.yaml --seed 2 --at f_NL=100")
    parser.add_argument("file", type=Path, help="the YAML file of a run")
    parser.add_argument("--seed", type=int, default=0, help="of the random numbers (0)")
    add_list(parser, "--at", "NAME=VALUE", "the true value of a sampled parameter")
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="by default RUN_mock")
