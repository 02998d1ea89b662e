"""The published data sets. Each is a small subclass, with its defaults in a YAML file.

`dataset: clash` on the general likelihood and `cmemu_likelihoods.Clash` are the same thing.
"""

from pathlib import Path
from typing import ClassVar

from cobaya_cmemu.io import planck, spt

from ..cluster_concentrations import ClusterConcentrations
from ..cluster_shear import ClusterShear
from ..extreme_clusters import ExtremeClusters
from ..extreme_detections import ExtremeDetections

_FOLDER = Path(__file__).parent


class SptSz2500d(ExtremeClusters):
    """The ten most massive SPT-SZ clusters at z > 0.25 (Bleem et al. 2015; Bocquet et al. 2019)."""

    _name_of_dataset = "spt_sz_2500d"
    _shipped_files: ClassVar[dict[str, Path]] = {"catalogue": _FOLDER / "spt_sz_2500d.csv"}
    _complete_between = (0.25, 2.0)


class PlanckLargest(ExtremeClusters):
    """Planck's 20 most massive clusters from z = 0.05 to 0.6, with their lensing calibration."""

    _name_of_dataset = "planck_largest"
    _shipped_files: ClassVar[dict[str, Path]] = {"catalogue": _FOLDER / "planck_largest.csv"}
    _complete_between = (0.05, 0.6)


class SptDistant(ExtremeClusters):
    """The ten most massive SPT-SZ clusters at z > 0.6, with their lensing calibration."""

    _name_of_dataset = "spt_distant"
    _shipped_files: ClassVar[dict[str, Path]] = {"catalogue": _FOLDER / "spt_distant.csv"}
    _complete_between = (0.6, 2.0)


class FamousHighZ(ExtremeClusters):
    """El Gordo, SPT-CL J2106-5844 and XMMU J2235.3-2557, as lower limits on the largest mass."""

    _name_of_dataset = "famous_high_z"
    _shipped_files: ClassVar[dict[str, Path]] = {"catalogue": _FOLDER / "famous_high_z.csv"}


class SptSz(ExtremeDetections):
    """The whole SPT-SZ survey: 376 candidates above a signal of 5 (Bocquet et al. 2019)."""

    _name_of_dataset = "spt_sz"
    _download = spt.CATALOGUE
    _shipped_files: ClassVar[dict[str, Path]] = {"fields": _FOLDER / "spt_sz_fields.csv"}
    _complete_between = (0.25, 2.0)


class PlanckSz(ExtremeDetections):
    """Planck's cosmological sample: 439 clusters above a signal of 6 (Planck 2015 XXIV)."""

    _name_of_dataset = "planck_sz"
    _download = planck.FILES
    _complete_between = (0.01, 1.0)


class Clash(ClusterConcentrations):
    """The lensing concentrations of 16 X-ray-selected CLASH clusters (Umetsu et al. 2016)."""

    _name_of_dataset = "clash"
    _shipped_files: ClassVar[dict[str, Path]] = {"catalogue": _FOLDER / "clash.csv"}


class SptMegacam(ClusterShear):
    """The Megacam shear profiles of 19 SPT clusters (Dietrich et al. 2019)."""

    _name_of_dataset = "spt_megacam"
    _download = spt.MEGACAM
