from . import concentration as concentration
from . import extremes as extremes
from . import mass_function as mass_function
from . import nfw as nfw
from .concentration.cmb_lock import locked_H0 as locked_H0
from .cosmology import Cosmology as Cosmology
from .errors import InputError as InputError
from .errors import OutOfRange as OutOfRange
from .observables.catalogue import Catalogue as Catalogue
from .observables.conventions import MassConventions as MassConventions
from .observables.detections import Detections as Detections
from .theories.camb_cosmology import CambCosmology as CambCosmology
from .theories.concentration import Concentration as Concentration
from .theories.fast_cosmology import FastCosmology as FastCosmology
from .theories.mass_function import MassFunction as MassFunction

__version__: str
