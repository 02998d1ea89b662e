import logging
import sys

from . import (
    any_survey,
    concentrations,
    error_budget,
    extreme_values,
    galaxies,
    lensing,
    mass_functions,
    spectra,
    stacks,
    surveys,
)
from support import ROOT
from support.report import run_sections

logging.disable(logging.WARNING)
(ROOT / "build").mkdir(exist_ok=True)
MODULES = spectra, concentrations, mass_functions, extreme_values, lensing, surveys, error_budget
MODULES += (any_survey, stacks, galaxies)
run_sections([section for module in MODULES for section in module.SECTIONS], sys.argv[1:])
