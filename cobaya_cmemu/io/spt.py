"""The files that the South Pole Telescope collaboration publishes with its cluster likelihood."""

import tarfile
from pathlib import Path, PurePosixPath

import numpy as np

from ..lensing.profiles import Profile
from ..lensing.sources import Sources
from ..numerics.arrays import Array
from .columns import Columns, name_key
from .downloads import Download

_UPSTREAM = (
    "https://raw.githubusercontent.com/SebastianBocquet/SPT_SZ_cluster_likelihood/"
    "1d6eece3c46b084569d00cd4a29db75c9d0847a6"
)
_MIRROR_VARIABLE = "CMEMU_SPT_MEGACAM_URL"
_CATALOGUE = {
    "data/SPT2500d.fits": "b3006ea45dbbe60a33155592bbb5b43a5b31966fa23e867d5982080a135e06ae"
}
_SHA256 = "1d94f35871504b45d5cb62ac5b29213109fc6fea69ab878bb9b3d868342d15ca"
_PROFILES = {"data/Megacam/shear_profiles.tar.gz": _SHA256}
CATALOGUE = Download("spt_sz", _UPSTREAM, _MIRROR_VARIABLE, _CATALOGUE)
"""The candidates of Bocquet et al. (2019)."""

MEGACAM = Download("spt_megacam", _UPSTREAM, _MIRROR_VARIABLE, _PROFILES | _CATALOGUE)
"""The shear profiles of Dietrich et al. (2019), then the catalogue of Bocquet et al. (2019)."""


class MegacamArchive:
    """The Megacam shear profiles and source distributions, read from the authors' archive.

    Under each cluster's `name_key`, `files` holds the columns of its "shear" (degrees, g, error)
    and of its "Nz" (z, count).
    """

    def __init__(self, path: Path) -> None:
        self.files: dict[str, dict[str, Array]] = {}
        with tarfile.open(path) as archive:
            for member in archive:
                if stream := archive.extractfile(member):
                    name, _, kind = PurePosixPath(member.name).stem.rpartition("_")
                    columns = np.loadtxt(stream, unpack=True)
                    self.files.setdefault(name_key(name), {})[kind] = columns

    def profiles(self, lenses: Columns) -> list[Profile]:
        """Give the profile of each row of `lenses`, with diagonal errors, as the authors use."""
        found = []
        for name, z in zip(lenses.text("name").tolist(), lenses.positive("z"), strict=True):
            files = self.files[name_key(name)]
            degrees, shear, error = files["shear"][:3]
            measured = np.radians(degrees), shear, np.diag(error**2)
            found.append(Profile(name, z, *measured, MEGACAM.folder, Sources(*files["Nz"])))
        return found
