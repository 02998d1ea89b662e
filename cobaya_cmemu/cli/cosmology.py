"""The options that choose a cosmology."""

import argparse

from ..cosmology.parameters import PARAMETER_NAMES, Parameters
from .arguments import Parser, add_option

# Planck 2018 (TT,TE,EE+lowE+lensing): colossus's planck18-only, less 0.06 eV of neutrinos.
_PLANCK = Parameters(H0=67.36, ombh2=0.02237, omch2=0.1200, ns=0.9649, sigma8=0.8111)


def add_cosmology(parser: Parser) -> None:
    """Add an option for each cosmological parameter, with Planck 2018 as the default."""
    group = parser.add_argument_group("cosmology", "Flat, with Planck 2018 as the default.")
    for name in PARAMETER_NAMES:
        add_option(group, f"--{name}", getattr(_PLANCK, name), "X")


def parameters_from(arguments: argparse.Namespace) -> dict[str, float]:
    """Collect the options of `add_cosmology`, as arguments for `Cosmology.emulated`."""
    return {name: getattr(arguments, name) for name in PARAMETER_NAMES}
