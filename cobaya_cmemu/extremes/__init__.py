"""Exact extreme-value statistics of haloes (Harrison & Coles 2011).

>>> extremes.in_box(cosmo, volume=1e9, z=0.0).ppf(0.5)
"""

from ..cosmology.light_cone import FULL_SKY
from ..surveys.detections import DetectionsLikelihood
from ..surveys.masses import ExtremesLikelihood, Survey
from .asymptotic import GevFit, fit_gev, fit_gumbel, normalising_constants
from .largest_haloes import HaloChoices, in_box, on_light_cone
from .monte_carlo import mock_catalogues, mock_maxima
from .order_statistics import OrderStatistic, exact
from .rarity import Rareness, exclusion_mass, rareness, survey_volume
from .void import void_form

__all__ = [
    "FULL_SKY",
    "DetectionsLikelihood",
    "ExtremesLikelihood",
    "GevFit",
    "HaloChoices",
    "OrderStatistic",
    "Rareness",
    "Survey",
    "exact",
    "exclusion_mass",
    "fit_gev",
    "fit_gumbel",
    "in_box",
    "mock_catalogues",
    "mock_maxima",
    "normalising_constants",
    "on_light_cone",
    "rareness",
    "survey_volume",
    "void_form",
]
