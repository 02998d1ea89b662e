"""CAMB runs that are kept on disk, so that an interrupted rebuild resumes where it stopped."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..cosmology import camb_interface, spectrum
from ..cosmology.camb_interface import CambOutput
from ..cosmology.parameters import PARAMETER_NAMES, Parameters
from ..files import replacing


def run_all(cosmologies: Sequence[Parameters], folder: Path) -> list[CambOutput]:
    """Run CAMB for each cosmology that `folder` does not hold yet. Their sigma8 is not used."""
    outputs = []
    quiet = None if len(cosmologies) > 1 else True
    for parameters in tqdm(cosmologies, desc="CAMB", unit="run", disable=quiet):
        values = {name: getattr(parameters, name) for name in PARAMETER_NAMES}
        described = f"{values} {spectrum.redshift_nodes()} {[x.name for x in fields(CambOutput)]}"
        path = folder / f"{hashlib.sha256(described.encode()).hexdigest()[:16]}.npz"
        if not path.exists():
            output = camb_interface.run(values)
            with replacing(path) as partial:
                np.savez(partial, **vars(output))
        with np.load(path) as stored:
            outputs.append(CambOutput(**{name: stored[name][()] for name in stored}))
    return outputs
