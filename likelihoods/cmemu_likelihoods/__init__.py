"""Cobaya likelihoods for galaxy clusters, and their published data sets."""

from .cluster_concentrations import ClusterConcentrations
from .cluster_masses import ClusterMasses
from .cluster_shear import ClusterShear
from .datasets import (
    Clash,
    FamousHighZ,
    PlanckLargest,
    PlanckSz,
    SptDistant,
    SptMegacam,
    SptSz,
    SptSz2500d,
)
from .extreme_clusters import ExtremeClusters
from .extreme_detections import ExtremeDetections
from .planck_2018_prior import Planck2018Prior

__all__ = [
    "Clash",
    "ClusterConcentrations",
    "ClusterMasses",
    "ClusterShear",
    "ExtremeClusters",
    "ExtremeDetections",
    "FamousHighZ",
    "Planck2018Prior",
    "PlanckLargest",
    "PlanckSz",
    "SptDistant",
    "SptMegacam",
    "SptSz",
    "SptSz2500d",
]
