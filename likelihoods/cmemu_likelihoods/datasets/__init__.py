"""The published data sets. Each is a small subclass, with its defaults in a YAML file.

`dataset: clash` on the general likelihood and `cmemu_likelihoods.Clash` are the same thing. Any
tables that a data set ships stand beside its YAML file, as clash.csv and spt_sz_fields.csv do.
"""

from cobaya_cmemu.io import planck, spt

from ..cluster_concentrations import ClusterConcentrations
from ..cluster_shear import ClusterShear
from ..extreme_clusters import ExtremeClusters
from ..extreme_detections import ExtremeDetections


class SptSz2500d(ExtremeClusters):
    """The ten most massive SPT-SZ clusters at z > 0.25 (Bleem et al. 2015; Bocquet et al. 2019)."""

    _complete_between = (0.25, 2.0)


class PlanckLargest(ExtremeClusters):
    """Planck's 20 most massive clusters from z = 0.05 to 0.6, with their lensing calibration."""

    _complete_between = (0.05, 0.6)


class SptDistant(ExtremeClusters):
    """The ten most massive SPT-SZ clusters at z > 0.6, with their lensing calibration."""

    _complete_between = (0.6, 2.0)


class FamousHighZ(ExtremeClusters):
    """El Gordo, SPT-CL J2106-5844 and XMMU J2235.3-2557, as lower limits on the largest mass."""


class Labbe2023(ExtremeClusters):
    """JWST's six candidates above 1e10 Msun at z = 7 to 10 (Labbe et al. 2023), as lower limits."""


class SptSz(ExtremeDetections):
    """The whole SPT-SZ survey: 376 candidates above a signal of 5 (Bocquet et al. 2019)."""

    _download = spt.CATALOGUE
    _complete_between = (0.25, 2.0)


class PlanckSz(ExtremeDetections):
    """Planck's cosmological sample: 439 clusters above a signal of 6 (Planck 2015 XXIV)."""

    _download = planck.FILES
    _complete_between = (0.01, 1.0)


class Clash(ClusterConcentrations):
    """The lensing concentrations of 16 X-ray-selected CLASH clusters (Umetsu et al. 2016)."""


class SptMegacam(ClusterShear):
    """The Megacam shear profiles of 19 SPT clusters (Dietrich et al. 2019)."""

    _download = spt.MEGACAM
