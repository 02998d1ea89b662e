"""`cmemu report`: does a run's model fit its clusters?"""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, count
from . import runs
from .arguments import add_command, add_list, assignments
from .output import free_path, free_picture, print_table, write_picture, write_table
from .plot import BURN_IN

_SHOWN, _FOR_VERDICT = 10, 30


def _from_chain(prefix: Path, names: list[str], arguments: argparse.Namespace) -> list[Any]:
    """The most probable sample, then some that are evenly spaced in the chain's weight."""
    from cobaya.output import load_samples

    whole = sum(map(len, load_samples(str(prefix))))
    chains = load_samples(str(prefix), skip=(arguments.burn_in if whole > 20 else 0) or 0)
    chains[0].reset_temperature(with_batch=chains[1:])
    values = np.concatenate([each.data[names].to_numpy() for each in chains])
    weights, cost = (np.concatenate([c[key] for c in chains]) for key in ("weight", "minuslogpost"))
    size = min(count("--samples", arguments.samples), len(values)) - 1
    rows = np.searchsorted(weights.cumsum(), (np.arange(size) + 0.5) * weights.sum() / max(size, 1))
    return [dict(zip(names, values[row], strict=True)) for row in (cost.argmin(), *rows)]


def _at_minimum(path: Path, names: list[str]) -> dict[str, float]:
    labels, values = path.read_text(encoding="utf-8").lstrip("#").splitlines()[:2]
    best = dict(zip(labels.split(), map(float, values.split()), strict=True))
    return {name: best[name] for name in names}


def _open(arguments: argparse.Namespace) -> tuple[dict[str, Any], Path, Path | None]:
    """The run's options, the start of its files' names, and the file of its chain or minimum."""
    from ..figures import chains

    file, info = str(arguments.file), {}
    # Cobaya's own copies of a run give its `output` without the folder, so their paths must serve.
    name = re.sub(r"(\.minimize)?\.(updated|input)\.yaml$", "", file)
    if name.endswith((".yaml", ".yml")):
        info = runs.read_run(file)
    if info and "post" not in info:
        if (name := info.get("output") or file.rpartition(".")[0]).endswith("/"):
            raise InputError(
                f"The `output` of {file} is a folder. Give it a name, as in {name}run."
            )
        prefix = Path(name)
    else:
        minimised = Path(f"{name}.minimize.updated.yaml").is_file()
        prefix = Path(name) if minimised else chains.prefix_of(file)
        info = {key: info[key] for key in info.keys() & {"packages_path"}}
    if arguments.at and "likelihood" in info:
        return info, prefix, None
    minimum_first = "minimize" in (info.get("sampler") or ()) or ".minimize." in file
    stored = [("", "1.txt"), (".minimize", "minimum.txt"), (".minimize", "bestfit.txt")]
    for infix, end in stored[::-1] if minimum_first else stored:
        if (result := Path(f"{prefix}.{end}")).is_file():
            # The run's own record, which notices if a data file has changed since.
            return info | chains.run_info(Path(f"{prefix}{infix}")), prefix, result
    return info if "likelihood" in info else info | chains.run_info(prefix), prefix, None


def _points(
    model: Any, info: Any, prefix: Path, result: Path | None, arguments: argparse.Namespace
) -> tuple[list[Any], str]:
    """The points at which to judge the model, and where they came from."""
    names = list(model.parameterization.sampled_params())
    if arguments.at or not (names and result):
        given = ((info.get("sampler") or {}).get("evaluate") or {}).get("override") or {}
        point = runs.chosen_point(model, given | assignments(arguments.at, float))
        values = ", ".join(f"{name} = {value:.5g}" for name, value in point.items())
        return [point], "at one point" + (f" ({values})" if values else "")
    if result.name.endswith(".1.txt"):
        points = _from_chain(prefix, names, arguments)
        return points, f"over {len(points)} samples of the chain"
    return [_at_minimum(result, names)], "at the minimum"


def _arguments_at(model: Any, samples: list[Any]) -> dict[str, list[Any]]:
    points: dict[str, list[Any]] = {name: [] for name in runs.ours(model)}
    for sample in samples:
        runs.evaluate(model, sample)
        for name, each in runs.ours(model).items():
            points[name].append(each.current_point())
    return points


def _verdict(tests: list[dict[str, Any]]) -> str:
    tests = [test for test in tests if test["p-value"] is not None]
    worst = min(tests, key=lambda test: test["p-value"])
    least = f"the least of {len(tests)} p-values is {worst['p-value']:.2g}"
    if worst["p-value"] >= 0.01 / len(tests):
        return f"It fits: {least}."
    return (
        f"The model does not fit, so quote no limit: {least}, for {worst['test']} of "
        f"{worst['likelihood']}."
    )


def _report(arguments: argparse.Namespace) -> None:
    from ..figures import chains, reports

    chains.require_burn_in(arguments.burn_in)
    info, prefix, result = _open(arguments)
    model = chains.model_of(runs.with_packages(info))
    stem = arguments.output or f"{prefix}.report"
    likelihoods, summary_path = runs.ours(model), free_path(f"{stem}.csv", arguments.force)
    paths = {
        name: (
            free_path(f"{stem}.{runs.file_word(name)}.csv", arguments.force),
            free_picture(f"{stem}.{runs.file_word(name)}.png", arguments.force),
        )
        for name in likelihoods
    }
    samples, origin = _points(model, info, prefix, result, arguments)
    points = _arguments_at(model, samples)
    summary: list[dict[str, Any]] = []
    for name, each in likelihoods.items():
        report = reports.report(each.likelihood, points[name])
        print(f"\n{name}, {origin}:")
        print_table(report.tests)
        if report.rows:
            print()
            print_table(report.rows[: None if len(report.rows) <= 2 * _SHOWN else _SHOWN])
            write_table(report.rows, paths[name][0])
        write_picture(report.figure, paths[name][1])
        summary += [{"likelihood": name} | test for test in report.tests]
    write_table(summary, summary_path)
    print(f"\n{_verdict(summary)}")


def print_verdict(file: str, burn_in: float) -> None:
    """Say in a line whether the chain of a run fits its clusters, if it has any."""
    from ..figures import chains, reports

    arguments = argparse.Namespace(file=file, at=None, burn_in=burn_in, samples=_FOR_VERDICT)
    with runs.quiet_cobaya():
        info, prefix, result = _open(arguments)
        model = chains.model_of(runs.with_packages(info))
        if not any(hasattr(each, "point") for each in model.likelihood.values()):
            return
        points = _arguments_at(model, _points(model, info, prefix, result, arguments)[0])
        tests = [
            {"likelihood": name} | test
            for name, each in runs.ours(model).items()
            for test in reports.report(each.likelihood, points[name]).tests
        ]
    print(f"{_verdict(tests)} For every test: cmemu report {file}")


def run(arguments: argparse.Namespace) -> None:
    """Say whether a run's model fits, with p-values, plots and a row for each cluster.

    It uses the run's chain or its minimum. If there is neither, it uses the centre of each
    parameter's `ref`. The verdict allows for the number of tests.
    """
    with runs.quiet_cobaya():
        _report(arguments)


def add_commands(commands: Any) -> None:
    """Add `report` to argparse's `commands`."""
    parser = add_command(commands, "report", run, "spt_detections.yaml")
    parser.add_argument("file", help="the YAML file of a run, or its `output`")
    add_list(parser, "--at", "NAME=VALUE", "judge this one point, and not the chain")
    parser.add_argument("-o", "--output", metavar="PREFIX", help="by default OUTPUT.report")
    parser.add_argument("--samples", type=int, default=100, help="of the chain, to use (100)")
    parser.add_argument(
        "--burn-in", type=float, default=BURN_IN, metavar="SHARE", help="of each chain (0.3)"
    )
