"""A progress bar for Cobaya's MCMC."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cobaya import mpi
from tqdm import tqdm

if TYPE_CHECKING:
    from cobaya.samplers.mcmc import MCMC

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n} samples, about {remaining} left{postfix}"


def samples_needed(sampler: "MCMC") -> int:
    """Estimate a chain's length when it stops, from R - 1 falling as 1 / length."""
    length, every = len(sampler.collection), sampler.learn_every.value
    checked = max(length - length % every, every)
    ratio = min(sampler.Rminus1_last, 1) / max(sampler.Rminus1_stop, 1e-9)
    # Cobaya wants two good checks in a row.
    return int(min(max(checked * ratio, checked) + every, sampler.max_samples))


@contextmanager
def progress_bar(sampler: "MCMC") -> Iterator[None]:
    """Show how far a chain has come while it runs, if the output is a terminal."""
    step, hidden = sampler.get_new_sample, None if mpi.is_main_process() else True
    options = {"initial": len(sampler.collection), "total": samples_needed(sampler)}
    with tqdm(desc="Sampling", bar_format=_FORMAT, disable=hidden, leave=False, **options) as bar:
        if bar.disable:
            yield
            return

        def counted_step() -> bool:
            if moved := step():
                bar.total = samples_needed(sampler)
                bar.set_postfix_str(f"R-1 = {sampler.Rminus1_last:.3f}", refresh=False)
                bar.update(len(sampler.collection) - bar.n)
            return moved

        sampler.get_new_sample = counted_step
        yield
