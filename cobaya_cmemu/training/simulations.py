"""Reading the tables that `cmemu train` takes: binned c(M), haloes, profiles or particles."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..concentration.mass_definitions import mass_definition
from ..cosmology import Cosmology
from ..cosmology.standard import emulated_or_camb
from ..errors import LOG, InputError, number, one_of, positive, within
from ..files import FilePath, existing_file
from ..io import units
from ..io.catalogue import PER_ROW, mass_definitions, mass_scales
from ..io.columns import Columns, normalised
from ..io.selection import RowFilter, RowSelection
from ..io.tables import ColumnNames, read_pieces, read_table
from ..numerics.arrays import Array
from . import haloes, nfw_fit
from .concentration import PARAMETERS, Measured, camb_parameters
from .suite import Suite, groups

COLUMNS = {
    "binned": ("mass", "c"),
    "haloes": ("mass",),
    "profiles": ("halo", "radius", "shell_mass", "particle_mass"),
    "particles": ("halo", "radius", "particle_mass"),
}
"""The columns that each kind of table must have."""
_OPTIONAL = {"binned": ("c_err",), "haloes": ("c", "c_err", "mvir", *haloes.RADII, "parent")}
_SNAPSHOT = ("model", "z", "scale", *PER_ROW)
# A failed fit gives a c of over so many times the median, and a few such would rule the mean.
_FAILED = 8
# In Msun. This range is only there to catch mistakes of unit.
_MASS_RANGE = (1e4, 1e18)


class _Binned(NamedTuple):
    """Part of a snapshot: the columns of a binned table, or the `sums_by_mass` of haloes."""

    mdef: str
    values: Array
    rows_used: int


class _Unfitted(NamedTuple):
    """Part of a snapshot whose haloes are fitted once all the tables have been checked."""

    shells: list[nfw_fit.Shells]
    cosmo: Cosmology
    origin: str
    rows_used: int


def _length_unit(text: str) -> units.Unit:
    if (unit := units.radius_unit(text)).is_angle:
        raise InputError(f"The radii of simulated haloes are lengths, not {text}.")
    return unit


@dataclass(frozen=True)
class SimulationFiles:
    """Tables of measurements. The fields are options of `cmemu train`, whose help explains them."""

    measurements: FilePath | Sequence[FilePath]
    kind: str | None = None
    cosmologies: FilePath | None = None
    columns: ColumnNames = None
    fixed: Mapping[str, float] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    mass_unit: str | None = None
    radius_unit: str | None = None
    comoving: bool = False
    bin_width: float = 0.25
    mdef: str | None = None
    select: RowFilter = None
    redshift: float | None = None

    def __post_init__(self) -> None:
        kinds = [one_of("kind of table", self.kind, COLUMNS)] if self.kind else ["binned", "haloes"]
        keys = [key for kind in kinds for key in (*COLUMNS[kind], *_OPTIONAL.get(kind, ()))]
        for key in self.columns or {}:
            one_of("key in columns", key, dict.fromkeys([*keys, *_SNAPSHOT, *PARAMETERS]))
        for name, value in self.fixed.items():
            number(one_of("parameter", name, PARAMETERS), value)
        within("bin_width", self.bin_width, (0.001, 5), "widths in dex")
        positive("redshift", self.redshift or 0, or_zero=True)
        units.mass_unit(self.mass_unit or "Msun")
        _length_unit(self.radius_unit or "Mpc")
        if mass_definition(self.mdef or "200c").name != "200c" and kinds[0] not in _OPTIONAL:
            raise InputError(
                "The fitter measures M200c and c200c. --mdef is for haloes and binned tables only."
            )

    @property
    def paths(self) -> list[Path]:
        """The tables of measurements."""
        given = self.measurements
        each = [given] if isinstance(given, str | PathLike) else given
        paths = [existing_file(x, "table", any_size=self.kind in (None, "haloes")) for x in each]
        if len(set(paths)) < len(paths):
            raise InputError(f"{Counter(paths).most_common(1)[0][0]} is given twice. Remove one.")
        return paths

    def read(
        self,
        *,
        progress: bool = False,
        check: Callable[[dict[str, dict[str, float]], Mapping[str, Collection[float]]], object]
        | None = None,
    ) -> tuple[dict[str, dict[str, float]], dict[str, dict[float, Measured]]]:
        """Read and bin the tables for `TrainingSet`. `check` sees the design before any fit."""
        paths, selection = self.paths, RowSelection.read(self.select) if self.select else None
        kind = self.kind or self._kind_of(paths[0])
        known = {*COLUMNS[kind], *_OPTIONAL.get(kind, ()), *_SNAPSHOT, *self.ignore}
        suite = Suite(self.fixed, known | {"c_err_plus", "c_err_minus"}, self.redshift)
        if self.cosmologies is not None:
            mapping = self._mapping("model", *PARAMETERS)
            table = read_table(
                self.cosmologies, ["model"], PARAMETERS, columns=mapping, others=True
            )
            suite.list_models(table)
            suite.refuse_unknown_parameters()
        reduce = {"binned": self._bins, "haloes": self._sums}.get(kind, self._shells)
        parts: dict[str, dict[float, list[_Binned | _Unfitted]]] = {}
        for path in tqdm(paths, desc="Tables", disable=None if progress else True):
            tally = Counter[str]()
            for piece in self._pieces(path, kind, selection, tally):
                for model, z, rows in suite.snapshots(piece):
                    part = reduce(rows, suite.parameters(model, rows), z)
                    parts.setdefault(model, {}).setdefault(z, []).append(part)
                    tally["used"] += part.rows_used
            if not tally["used"]:
                raise InputError(f"{path} has no rows that can be used.")
            if kind == "haloes":
                LOG.info(
                    f"{path.name}: {tally['used']} haloes are binned. Left out are "
                    f"{tally['subhaloes']} subhaloes, and {tally['hosts'] - tally['used']} haloes "
                    "that have no mass or no concentration, or whose fit failed."
                )
        suite.refuse_unknown_parameters()
        if check:
            check(suite.cosmologies, parts)
        relations = {
            model: {z: self._measured(kind, each, z) for z, each in parts[model].items()}
            for model in tqdm(parts, desc="Models", disable=None if progress else True)
        }
        return suite.cosmologies, relations

    def _mapping(self, *keys: str) -> dict[str, str | Sequence[str] | None]:
        return {key: name for key, name in (self.columns or {}).items() if key in keys}

    def _layout(self, path: Path, kind: str) -> tuple[Columns, list[str], ColumnNames]:
        """Look at the top of a table, to settle its optional columns and their names."""
        keys = [*COLUMNS[kind], *_OPTIONAL.get(kind, ()), *_SNAPSHOT, *PARAMETERS]
        # With a table of cosmologies, the user's names for the parameters are that table's.
        mapping = self._mapping(*keys[: -len(PARAMETERS) if self.cosmologies else None])
        marks = keys[: -len(PARAMETERS)]
        top = next(read_pieces(path, (), keys, columns=mapping, others=True, marks=marks))
        labels = {normalised(label): label for label in top.labels.values()}
        # Beside x and y, a halo finder's z is a position.
        if labels.keys() >= {"x", "y", "z"} and "z" not in mapping:
            if "redshift" in labels:
                mapping["z"] = labels["redshift"]
            else:
                keys.remove("z")
        if kind == "haloes" and "mass" not in top and "mvir" in top:
            mapping["mass"] = top.labels["mvir"]
        # Radii that the user names take the place of a column that happens to be called c.
        if "rs" in mapping and "c" not in mapping:
            keys.remove("c")
        return top, keys[len(COLUMNS[kind]) :], mapping

    def _kind_of(self, path: Path) -> str:
        top, optional, _ = self._layout(path, "haloes")
        single = "parent" in top or ("rs" in top and not ("c" in top and "c" in optional))
        if not single and "mass" in top and "c" in top:
            top = haloes.parsed(top.in_unit(None, "mass"), ["mass", "c"])
            keys = ["model", "scale", *PARAMETERS, *(["z"] if "z" in optional else [])]
            rows = top.take(max(groups(top, keys), key=len, default=np.array([], int)))
            single = haloes.are_single(*(rows.numbers(x, blank_ok=True) for x in ("mass", "c")))
        if single:
            LOG.info(f"{path.name} has a row for each halo. If not, give --kind binned.")
        return "haloes" if single else "binned"

    def _pieces(
        self, path: Path, kind: str, selection: RowSelection | None, tally: Counter[str]
    ) -> Iterator[Columns]:
        """Yield the rows that count. Only a table of haloes comes in more than one piece."""
        top, optional, mapping = self._layout(path, kind)
        # Other columns are read only to see whether they tell a table's models apart.
        others = any(key in top for key in ("model", *PARAMETERS))

        def settled(table: Columns) -> Columns:
            """Drop a z or a c that `_layout` has ruled out, but that came with the others."""
            unwanted = {"z", "c"} - {*COLUMNS[kind], *optional}
            return replace(table, cells={k: x for k, x in table.cells.items() if k not in unwanted})

        if kind != "haloes":
            table = read_table(
                path, COLUMNS[kind], optional, columns=mapping, select=self.select, others=others
            )
            yield settled(table)
            return
        column = next((x for x in top.labels.values() if normalised(x) in haloes.PARENT_LABELS), "")
        if column and "parent" not in top and normalised(column) not in str(self.select).lower():
            LOG.warning(f"{path.name}: subhaloes count too, without --column parent={column}.")
        tested, mark = [each.column for each in selection.comparisons] if selection else [], 0.0
        numeric = ["mass", *_OPTIONAL[kind], "z", "scale", *PARAMETERS]
        del top
        pieces = read_pieces(
            path, COLUMNS[kind], optional, columns=mapping, tested=tested, others=others
        )
        for piece in pieces:
            piece, size = haloes.parsed(settled(piece), numeric), len(piece)
            if "parent" in piece:
                piece, mark = haloes.hosts(piece, mark)
            tally["subhaloes"] += size - len(piece)
            piece = selection.apply(piece) if selection else piece
            tally["hosts"] += len(piece)
            yield haloes.with_header_unit(piece)

    def _in_msun(
        self, rows: Columns, parameters: Mapping[str, float], *keys: str
    ) -> tuple[Columns, Array]:
        """Check the unit of some columns of masses, and give each row's factor to Msun."""
        unit = self.mass_unit or rows.units.get(keys[0], "Msun")
        rows, factor, h_power = mass_scales(rows, unit, *keys)
        h = parameters.get("h", parameters.get("H0", 0) / 100)
        if h_power.any() and not 0.1 < h < 10:
            raise InputError(f"The masses in {rows.path} have an h. Give it, as in --fixed h=0.7.")
        return rows, factor / (h or 1) ** h_power

    def _definition(self, rows: Columns) -> str:
        virial = "rvir" in rows and "c" not in rows and "radius" not in rows
        names = mass_definitions(rows, self.mdef, "vir" if virial else "200c")
        if (names != names[0]).any():
            raise InputError(f"{rows.path} mixes mass definitions. Choose one with --select.")
        return str(names[0])

    def _bins(self, rows: Columns, parameters: Mapping[str, float], z: float) -> _Binned:
        rows, to_msun = self._in_msun(rows, parameters, "mass")
        columns = [rows.positive("mass") * to_msun, rows.positive("c")]
        if rows.has_error("c_err"):
            columns.append(rows.error("c_err"))
            rows.require(columns[-1] > 0, "c", "has an error of zero. Correct it.")
        return _Binned(self._definition(rows), np.array(columns), len(rows))

    def _sums(self, rows: Columns, parameters: Mapping[str, float], z: float) -> _Binned:
        mdef = self._definition(rows)
        radii = rows.in_unit(self.radius_unit, *haloes.RADII) if self.radius_unit else rows
        c = haloes.concentrations(radii, mdef, parameters, z)
        known = np.isfinite(rows.in_unit(None, "mass").measured("mass") + c)
        if not 1 < (typical := np.median(c[known]) if known.any() else 2) < 200:
            raise InputError(
                f"{rows.path}: the median c is {typical:.3g}. Check that it is not a logarithm or "
                "an axis ratio, and that the radii share a unit. For AHF, give --column c=cNFW."
            )
        if not (self.mass_unit or "mass" in rows.units or "mass_unit" in rows):
            raise InputError(
                f"{rows.path} does not say whether its masses are in Msun or, as most halo finders "
                "write them, Msun/h. Give one of those as --mass-unit."
            )
        known &= c < _FAILED * typical
        rows, to_msun = self._in_msun(rows.take(known), parameters, "mass")
        mass, c = rows.measured("mass") * to_msun, c[known]
        plausible = (mass > _MASS_RANGE[0]) & (mass < _MASS_RANGE[1])
        rows.require(plausible, "mass", "is not a halo's. Check --mass-unit, and undo any log.")
        error = rows.error("c_err") if rows.has_error("c_err") else 0 * c
        sums = nfw_fit.sums_by_mass(nfw_fit.NfwFit(mass, c, error), self._edges)
        return _Binned(mdef, sums, int(sums[0].sum()))

    def _shells(self, rows: Columns, parameters: Mapping[str, float], z: float) -> _Unfitted:
        cosmo = emulated_or_camb(**camb_parameters(parameters))
        rows, to_msun = self._in_msun(rows, parameters, "particle_mass", "shell_mass")
        unit = self.radius_unit or rows.units.get("radius", "Mpc")
        length = _length_unit(unit)
        radius = rows.in_unit(unit, "radius").positive("radius", or_zero=True)
        radius = radius * length.scale(cosmo.h) / (1 + z * self.comoving)
        particle_mass = rows.positive("particle_mass") * to_msun
        make_shells: Callable[..., nfw_fit.Shells] = nfw_fit.particle_shells
        columns = [radius]
        if self.kind == "profiles":
            make_shells = nfw_fit.profile_shells
            columns.append(rows.positive("shell_mass", or_zero=True) * to_msun)
        shells = []
        for halo in groups(rows, ["halo"]):
            first = rows.take(halo[:1])
            first.require(first.text("halo") != "", "halo", "is missing. Fill it in.")
            halo = halo[np.argsort(radius[halo])]
            profile = [column[halo] for column in columns]
            try:
                shells.append(make_shells(*profile, particle_mass[halo[0]], cosmo, z))
            except InputError as error:
                raise InputError(f"{rows.path}, the halo in {first.label(0)}: {error}") from None
        return _Unfitted(shells, cosmo, rows.label(0), len(rows))

    @property
    def _edges(self) -> Array:
        low, high = np.log10(_MASS_RANGE)
        return 10 ** np.arange(low, high + self.bin_width, self.bin_width)

    def _fitted(self, part: _Unfitted, z: float) -> _Binned:
        shells, cosmo, origin, rows_used = part
        fit = nfw_fit.fit_haloes(shells, cosmo, z)
        if failed := int(np.isnan(fit.mass).sum()):
            LOG.warning(
                f"{failed} of {len(shells)} haloes from {origin} have no NFW fit, and are left out."
            )
        return _Binned("200c", nfw_fit.sums_by_mass(fit, self._edges), rows_used)

    def _measured(self, kind: str, parts: list[_Binned | _Unfitted], z: float) -> Measured:
        """Join the parts of one snapshot, which may come from several pieces and files."""
        binned = [self._fitted(each, z) if isinstance(each, _Unfitted) else each for each in parts]
        names, arrays, _ = zip(*binned, strict=True)
        if len(set(names)) > 1 or len(set(map(len, arrays))) > 1:
            raise InputError(f"The tables at z = {z:g} differ in mdef, or in having c_err.")
        if kind == "binned":
            mass, c, *error = np.hstack(arrays)
            return Measured(mass, c, error[0] if error else None, names[0])
        bins = nfw_fit.binned_from_sums(np.sum(arrays, axis=0))
        if not len(bins.mass):
            raise InputError(f"A model has no halo with a mass and a concentration at z = {z:g}.")
        means = bins.mass, bins.concentration, bins.error
        # A fitter's own noise would pass for scatter, and is large for small haloes.
        return Measured(*means, names[0], bins.haloes, bins.scatter if kind == "haloes" else None)
