"""A cluster catalogue: names, redshifts and masses, each mass with its definition and unit."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import mass_definition
from ..errors import positive
from ..numerics.arrays import Array, ArrayLike
from .rows import Rows

STELLAR = "stellar"
"""The definition of a galaxy's mass in stars. Its halo has a virial mass."""


def definition_name(mdef: str) -> str:
    """Give the usual spelling of a halo's definition of mass, or of `STELLAR`."""
    return STELLAR if str(mdef).strip().lower() == STELLAR else mass_definition(mdef).name


def of_halo(mdef: str) -> str:
    """Give the definition of the halo's mass that goes with a catalogue's."""
    return "vir" if mdef == STELLAR else mdef


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Clusters with measured masses. Make one with `from_arrays` or `io.catalogue.read_catalogue`.

    Attributes
    ----------
    rows : Rows
        The clusters' names.
    z : ndarray, shape (cluster,)
    mass_times_h : ndarray, shape (cluster,)
        In Msun / h^h_power.
    h_power : ndarray of int, shape (cluster,)
        1 for a mass that was listed in Msun/h, and 0 for one in Msun.
    fractional_error : ndarray, shape (cluster,)
        The error of the mass over the mass, which serves as the error in ln M.
    mdef : ndarray of str, shape (cluster,)
        The definition of each mass, such as "500c".
    default_scale : (str, int)
        The definition and power of h that a catalogue with no clusters would have had.
    """

    rows: Rows
    z: Array
    mass_times_h: Array
    h_power: Array
    fractional_error: Array
    mdef: Array
    default_scale: tuple[str, int] = ("vir", 0)

    @classmethod
    def from_arrays(
        cls,
        z: ArrayLike,
        mass: ArrayLike,
        mass_err: ArrayLike,
        mdef: str,
        names: ArrayLike | None = None,
    ) -> "Catalogue":
        """Make a catalogue without a file.

        Parameters
        ----------
        z, mass, mass_err : array_like, shape (cluster,)
            The masses and their errors are in Msun, in the definition `mdef`, such as "500c", or
            "stellar" for galaxies.
        names : array_like of str, shape (cluster,), optional
            For results and messages.
        """
        z, mass = np.atleast_1d(positive("z", z)), positive("mass", mass)
        z, mass, error = np.broadcast_arrays(z, mass, positive("mass_err", mass_err, or_zero=True))
        name = definition_name(mdef)
        definitions = np.full(len(z), name)
        rows = Rows.counting(len(z), names)
        clusters = cls(rows, z, mass, np.zeros(len(z), int), error / mass, definitions, (name, 0))
        clusters.require_errors_in_unit()
        return clusters

    def require_errors_in_unit(self) -> None:
        """Refuse an error so far from its mass that one of them must lack a factor such as 1e14."""
        error = self.fractional_error
        alike = (error == 0) | ((error > 1e-7) & (error < 1e4))
        problem = "the mass and its error are orders of magnitude apart."
        self.rows.require(alike, f"{problem} Give mass_err in the unit of mass.")

    def __len__(self) -> int:
        return len(self.z)

    def mass(self, h: float) -> Array:
        """Return the masses in Msun, for h = H0 / (100 km/s/Mpc)."""
        return self.mass_times_h / h**self.h_power

    def converted(self, mass: Array, relation: ConcentrationRelation, mdef: str) -> Array:
        """Convert a mass in Msun for each cluster from its own definition to `mdef`, as NFW."""
        result = mass.copy()
        for own in set(self.mdef.tolist()) - {mass_definition(mdef).name}:
            rows = self.mdef == own
            result[rows] = relation.convert_mass(mass[rows], self.z[rows], own, mdef)
        return result

    def take(self, which: Array) -> "Catalogue":
        """Return the clusters at the numpy index `which`."""
        columns = {field.name: getattr(self, field.name)[which] for field in fields(self)[1:-1]}
        return replace(self, rows=self.rows.take(which), **columns)

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of a table of these clusters, with each row's definition and unit."""
        return {
            "name": self.rows.names,
            "z": self.z,
            "mass": self.mass_times_h,
            "mass_err": self.fractional_error * self.mass_times_h,
            "mdef": self.mdef,
            "mass_unit": np.where(self.h_power, "Msun/h", "Msun"),
        }
