"""Exact extreme-value statistics of haloes (Harrison & Coles 2011).

>>> extremes.in_box(cosmo, volume=1e9, z=0.0).ppf(0.5)
"""

from ..cosmology.light_cone import FULL_SKY as FULL_SKY
from ..surveys.detections import DetectionsLikelihood as DetectionsLikelihood
from ..surveys.masses import ExtremesLikelihood as ExtremesLikelihood
from ..surveys.masses import Survey as Survey
from .asymptotic import GevFit as GevFit
from .asymptotic import fit_gev as fit_gev
from .asymptotic import fit_gumbel as fit_gumbel
from .asymptotic import normalising_constants as normalising_constants
from .largest_haloes import HaloChoices as HaloChoices
from .largest_haloes import in_box as in_box
from .largest_haloes import on_light_cone as on_light_cone
from .monte_carlo import mock_catalogues as mock_catalogues
from .monte_carlo import mock_maxima as mock_maxima
from .order_statistics import OrderStatistic as OrderStatistic
from .order_statistics import exact as exact
from .rarity import Rareness as Rareness
from .rarity import exclusion_mass as exclusion_mass
from .rarity import rareness as rareness
from .rarity import survey_volume as survey_volume
from .void import void_form as void_form
