"""The Planck 2015 cosmological sample of clusters, as the collaboration's code has it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import interpolate, optimize

from ..cosmology.light_cone import FULL_SKY
from ..numerics.arrays import Array
from ..observables.detections import Detections
from ..observables.fields import Fields
from ..observables.planck import PlanckRelation
from ..observables.rows import Rows
from ..observables.signals import Signal
from .downloads import Download

FILES = Download(
    "planck_sz",
    "https://raw.githubusercontent.com/cmbant/CosmoMC/83f00ac4742c7b48563204a22d7a7d3bb597a3e1",
    "CMEMU_PLANCK_SZ_URL",
    {
        "data/SZ_cat.txt": "cdbdef38aa63f1b5ef33cb54bd613055ce248ea7bdb7bed6d63aa723335ebe7c",
        "data/SZ_skyfracs.txt": "721abddc6272a340b4d23dcfecf1760cd5e4e5b3825255deef845d62cbc46781",
        "data/SZ_thetas.txt": "1b410ec5c1fbab4780e05c7ec0744178cf08d69ee078f9f89d43119dd0552403",
        "data/SZ_ylims.txt": "00e894229fa7d8e22c589a55e99640ccd64661bf73de8f7f080f67a334d20221",
    },
)
# The z and signal of PSZ2 G000.04+45.13, from Planck 2015 XXVII. SZ_cat.txt lacks it.
_MISSING = 0.1198, 6.753
# Three patches, with these shares of the area, stand for the 417. At each size they have the same
# mean of each of these powers of the noise, which span the slopes of the counts.
_SHARES, _POWERS = np.array([0.15, 0.55, 0.3]), -np.array([[1], [2], [3], [4.5]])
_LARGEST_SIZE = 1e4


def _effective_noise(weights: Array, ln_noise: Array) -> Array:
    """Give ln noise in the three patches, from that in all of them at one size."""
    ln_means = np.log(np.exp(_POWERS * ln_noise) @ weights)

    def excess(nodes: Array) -> Array:
        return np.log(np.exp(_POWERS * nodes) @ _SHARES) - ln_means

    return optimize.least_squares(excess, ln_noise @ weights + [-0.4, -0.1, 0.2]).x


def read_planck(paths: Sequence[Path], signal: Signal) -> Detections:
    """Read the `FILES`. No cluster has a known patch, and six have no redshift."""
    rows, share, size, noise = map(np.loadtxt, paths)
    # The noise is interpolated, and extrapolated upwards, linearly in the size.
    ln_size = np.arange(math.log(size[0]), math.log(_LARGEST_SIZE), math.log(size[1] / size[0]))
    line = interpolate.make_interp_spline(size, noise.reshape(len(size), len(share)), k=1)
    by_size = [_effective_noise(share / share.sum(), x) for x in np.log(line(np.exp(ln_size)))]
    ones, ln_noise = np.ones(len(_SHARES)), np.transpose(by_size).copy()
    fields = Fields([""] * len(ones), FULL_SKY * share.sum() * _SHARES, ones, 0 * ones, ones)
    z, value = np.vstack([rows[:, [0, 2]], _MISSING]).T
    signal = replace(signal, relation=PlanckRelation(ln_size, ln_noise))
    listing, z = Rows.counting(len(z), origin=str(paths[0])), np.where(z > 0, z, np.nan)
    found = Detections.exact(listing, value, np.ones(len(z)), z, fields, signal)
    return replace(found, field_index=np.full(len(z), -1))
