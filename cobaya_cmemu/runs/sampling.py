"""Fetching a run's data, and sampling it."""

import contextlib
import io
import shutil
from collections.abc import Iterator
from pathlib import Path

from cobaya import mpi
from cobaya import run as run_cobaya
from cobaya.component import get_component_class
from cobaya.input import update_info
from cobaya.install import install
from cobaya.log import logger_setup
from cobaya.model import Model
from cobaya.output import FileLock, OutputReadOnly, get_output
from cobaya.sampler import Sampler, get_sampler
from cobaya.tools import recursive_update, resolve_packages_path
from cobaya.typing import InputDict
from tqdm import tqdm

from ..errors import InputError
from ..theories.data_component import DataComponent
from . import mocks
from .chains import BURN_IN, Chain, checkpoint_of, prefix_of
from .inputs import RunInput, cobaya_errors, entries, read_run
from .tuning import tune

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n} samples, about {remaining} left{postfix}"


def _samples_needed(sampler: Sampler) -> int:
    """Estimate a chain's length when it stops, from R - 1 falling as 1 / length."""
    length, every = len(sampler.collection), sampler.learn_every.value
    checked = max(length - length % every, every)
    ratio = min(sampler.Rminus1_last, 1) / max(sampler.Rminus1_stop, 1e-9)
    # Cobaya wants two good checks in a row.
    return int(min(max(checked * ratio, checked) + every, sampler.max_samples))


@contextlib.contextmanager
def _progress_bar(sampler: Sampler) -> Iterator[None]:
    """Show how far a chain has come while it runs, if the output is a terminal."""
    step, hidden = sampler.get_new_sample, None if mpi.is_main_process() else True
    options = {"initial": len(sampler.collection), "total": _samples_needed(sampler)}
    with tqdm(desc="Sampling", bar_format=_FORMAT, disable=hidden, leave=False, **options) as bar:

        def counted_step() -> bool:
            if (moved := step()) and not bar.disable:
                bar.total = _samples_needed(sampler)
                bar.set_postfix_str(f"R-1 = {sampler.Rminus1_last:.3f}", refresh=False)
                bar.update(len(sampler.collection) - bar.n)
            return moved

        sampler.get_new_sample = counted_step
        yield


def _install_data(info: InputDict) -> None:
    """Fetch the data that the likelihoods need, and no code, since pip has installed that."""
    path, wanted = resolve_packages_path(info) or str(Path("packages").resolve()), False
    for name, options in entries((info.get("post") or {}).get("add", info), "likelihood").items():
        where = {"class_name": options.get("class"), "component_path": options.get("python_path")}
        kind = options.get("external") or get_component_class(name, "likelihood", **where)
        if isinstance(kind, type) and issubclass(kind, DataComponent):
            for download in kind.downloads(options):
                download.fetch(download.below(path))
                wanted = True
        elif getattr(kind, "install_options", None) and not options.get("path"):
            # Cobaya prints a banner for each component.
            with contextlib.redirect_stdout(io.StringIO()):
                only_this = {"likelihood": {name: dict(options)}}
                install(only_this, path=path, no_set_global=True, skip_global=True)
            wanted = True
    if wanted:
        info["packages_path"] = path


@mpi.from_root
def _prepared(run: RunInput, force: bool) -> InputDict:
    """Give a run's options, once one process has fetched its data and drawn any mock."""
    info = read_run(run)
    if not prefix_of(info):
        raise InputError("The run has no `output`, so it would leave no chain.")
    force = bool(force or info.get("force"))
    # Cobaya deletes a run's records before it asks for their lock, so a live run would lose them.
    if Path(f"{(record := OutputReadOnly(prefix_of(info)).file_input)}.locked").exists():
        FileLock(record, force=force).clear_lock()
    _install_data(info)
    if "mock" in info and mocks.is_due(info, force):
        # The seed gives the same mock again, so a chain on an earlier one resumes.
        seed = (info["mock"] or {}).get("seed", 0)
        info = mocks.mock(run, seed, force=force, resume=True).run
    # The records of a chain that failed before its first sample must not block its corrected file.
    # A mock may have moved the output, so look only now.
    output = OutputReadOnly(prefix_of(info))
    begun = "mcmc" in (info.get("sampler") or ()) and Path(output.file_input).exists()
    anew = force or "post" in info or (begun and not output.find_collections())
    return info | {"force": anew, "resume": not anew}


def _run_mcmc(info: InputDict) -> None:
    """Do as `cobaya.run` does, but tune the sampler between its set-up and its run."""
    logger_setup(info.get("debug"))
    stored = {"resume": info.get("resume"), "force": info.get("force")}
    with mpi.ProcessState("run"), get_output(prefix=info["output"], **stored) as output:
        full = update_info(info)
        output.check_and_dump_info(info, full, cache_old=True, ignore_blocks=["sampler"])
        blocks = map(full.get, ("params", "likelihood", "prior", "theory"))
        options = {key: info.get(key) for key in ("packages_path", "timing", "stop_at_error")}
        with Model(*blocks, allow_renames=False, **options) as model:
            sampler = get_sampler(info["sampler"], model, output, info.get("packages_path"))
            full = recursive_update(full, model.info()) | {"sampler": {"mcmc": sampler.info()}}
            output.check_and_dump_info(None, full, check_compatible=False)
            tune(sampler)
            with _progress_bar(sampler):
                sampler.run()


def sample(run: RunInput, force: bool = False) -> Chain:
    """Fetch the data that a run needs, and sample it or resume its chain.

    Data go to Cobaya's packages path or, if there is none, to the folder `packages`. A run with a
    line `mock: {seed: 1}` first gets any missing catalogue from `mock`. Cobaya's
    `mcmc` is tuned to the posterior. Under MPI, call it from every process.

    Parameters
    ----------
    run : str, path-like or dict
        The run's YAML file, or its options. It must have an `output`.
    force : bool
        Whether to start the chain again, and to draw any mock again.
    """
    with cobaya_errors():
        info = _prepared(run, force)
        other_job = any(map(info.get, ("post", "minimize", "test")))
        if list(info.get("sampler") or ()) == ["mcmc"] and not other_job:
            _run_mcmc(info)
        else:
            run_cobaya(info)
    # Cobaya does not record where a reweighted chain came from, and so whether that converged.
    if "post" in info and mpi.is_main_process():
        with contextlib.suppress(FileNotFoundError):
            copy = Path(f"{prefix_of(info)}.checkpoint").expanduser()
            shutil.copyfile(checkpoint_of(str(info.get("output"))), copy)
    burn_in = 0 if (info.get("post") or {}).get("skip") else BURN_IN
    return Chain(str(prefix_of(info)), burn_in, info.get("packages_path"))
