"""`Cosmology`: the one object through which everything else sees a cosmological model."""

import math
from collections.abc import Collection, Mapping
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, NotRequired, TypedDict, Unpack

import numpy as np

from ..errors import (
    InputError,
    OutOfRange,
    Range,
    number,
    one_of,
    require_attributes_within,
    within,
)
from ..numerics.arrays import Array, ArrayLike, in_chunks, read_only
from ..numerics.interpolation import MassRedshiftTable
from . import background, camb_interface, densities, spectrum, spectrum_emulator
from .background import Background
from .parameters import (
    AMPLITUDE_NAMES,
    CRITICAL_DENSITY_100,
    EXPANSION_NAMES,
    PARAMETER_NAMES,
    SPEED_OF_LIGHT,
    Parameters,
)
from .spectrum import FULL_MASS_RANGE, FULL_Z_MAX

_ACOUSTIC_NAMES = ("rdrag", *EXPANSION_NAMES[1:])
_WITHOUT_H0 = {n: r for n, r in spectrum_emulator.RANGES.items() if n not in ("H0", "omegam")}
_WITH_H0 = {name: spectrum_emulator.RANGES[name] for name in ("H0", "omegam")}


class Arguments(TypedDict):
    """The keywords of `Cosmology.from_camb` and `Cosmology.emulated`."""

    ombh2: float
    omch2: float
    ns: float
    H0: NotRequired[float]
    cosmomc_theta: NotRequired[float]
    thetastar: NotRequired[float]
    sigma8: NotRequired[float]
    As: NotRequired[float]
    w: NotRequired[float]
    wa: NotRequired[float]
    mnu: NotRequired[float]


ARGUMENT_NAMES = tuple(Arguments.__annotations__)
_EXACTLY_ONE_OF = (EXPANSION_NAMES, AMPLITUDE_NAMES, ("ombh2",), ("omch2",), ("ns",))


def require_complete(names: Collection[str]) -> None:
    """Check that the named parameters define a cosmology, and give no quantity twice."""
    for choices in _EXACTLY_ONE_OF:
        given = [name for name in choices if name in names]
        if not given:
            raise InputError(f"The cosmology is incomplete. Add {' or '.join(choices)}.")
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} set the same thing. Give only one of them.")


def _checked(arguments: Mapping[str, object]) -> dict[str, float]:
    """Return the arguments as numbers, with the defaults filled in."""
    given = {name: value for name, value in arguments.items() if value is not None}
    values = {one_of("parameter", n, ARGUMENT_NAMES): number(n, x) for n, x in given.items()}
    require_complete(values)
    for name in AMPLITUDE_NAMES:
        if values.get(name, 1) <= 0:
            raise OutOfRange(f"{name} = {values[name]:.6g} must be positive.")
    # Each limit is far past any cosmology, and far short of the usual slip.
    for name, limit, slip in (
        ("cosmomc_theta", 0.1, "not 100 times that"),
        ("thetastar", 0.1, "not 100 times that"),
        ("As", 1e-6, "not its logarithm or 1e9 times that"),
    ):
        if not 0 < values.get(name, limit) <= limit:
            typical = 2.1e-9 if name == "As" else 0.0104
            raise InputError(
                f"{name} = {values[name]:.6g}, but it should be about {typical:g}, {slip}."
            )
    return {"w": Parameters.w, "wa": Parameters.wa, "mnu": Parameters.mnu} | values


def _parameters(values: Mapping[str, float], H0: float) -> Parameters:
    """Gather the parameters. If As was given, sigma8 is 1 until the spectrum is known."""
    known = {name: values[name] for name in PARAMETER_NAMES if name in values}
    return Parameters(**{"sigma8": 1.0, **known, "H0": H0}, extensions=())


class _Tables(NamedTuple):
    """The grids behind a `Cosmology`."""

    background: Background
    power: Array
    """k^3 P / (2 pi^2 D^2) of cold matter and baryons, then of all matter: shape (2, z, node).

    Divided by the growth, the spectrum changes so little with redshift that a few rows hold it.
    """
    sigma_over_growth: MassRedshiftTable
    acoustic: Mapping[str, float]
    """The acoustic scales that are already known."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cosmology(Parameters):
    """The parameters, linear fluctuations, growth and distances of a flat cosmology.

    Make one with `from_camb` or `emulated`. It cannot be changed, and `dataclasses.replace` refuses
    it. Masses are in Msun and lengths in Mpc, with no h. Fluctuations are those of cold matter and
    baryons, unless stated. Arrays broadcast, and a value outside its range raises `OutOfRange`.
    A redshift `z` may be a number or an array.

    The methods whose names begin with `ln_` take logarithms and check nothing. They are for the
    inner loops of this package, after `logarithms` has checked the arguments once.

    Attributes
    ----------
    As : float
        The primordial amplitude at 0.05/Mpc. The other parameters are those of `Parameters`.
    mass_range, z_range : (float, float)
        Where the fluctuations are known.
    background_z_range : (float, float)
        Where distances and growth are known.
    """

    As: float
    z_range: Range
    mass_range: ClassVar[Range] = FULL_MASS_RANGE
    background_z_range: ClassVar[Range] = (0.0, background.HIGHEST_Z)
    tables_of_these_parameters: InitVar[_Tables]

    def __post_init__(self, tables_of_these_parameters: _Tables) -> None:
        self._tables: _Tables
        object.__setattr__(self, "_tables", tables_of_these_parameters)

    @classmethod
    def emulated(cls, **arguments: Unpack[Arguments]) -> "Cosmology":
        """Use the emulator of CAMB, which covers 1e8 to 1e17 Msun and z up to 20.

        Parameters
        ----------
        **arguments : float
            ombh2, omch2 and ns. One of H0 (km/s/Mpc), cosmomc_theta and thetastar (radians, about
            0.0104). One of sigma8 and As. Optionally w (-1), wa (0) and mnu (0.06 eV).
        """
        values = _checked(arguments)
        parameters = _parameters(values, values.get("H0", 70.0))
        require_attributes_within(parameters, _WITHOUT_H0, spectrum_emulator.DESCRIPTION)
        camb_interface.require_matter_era(parameters.w, parameters.wa)
        angles = {name: values[name] for name in _ACOUSTIC_NAMES if name in values}
        for name, theta in angles.items():
            parameters = spectrum_emulator.acoustics().with_angle(name, theta, parameters)
        require_attributes_within(parameters, _WITH_H0, spectrum_emulator.DESCRIPTION)
        hubble = densities.hubble_rate(parameters, background.SCALE_FACTORS)
        expansion = Background.from_hubble(hubble, parameters.omcbh2)
        ratio = spectrum_emulator.ln_power_over_shape(parameters)
        return cls._assemble(parameters, expansion, ratio, values, angles)

    @classmethod
    def from_camb(cls, **arguments: Unpack[Arguments]) -> "Cosmology":
        """Run CAMB, which takes a second or two, and covers the same masses and redshifts.

        The arguments are as for `emulated`. A parameter that is missing, is given twice, or would
        make CAMB fail raises `InputError`.
        """
        values = _checked(arguments)
        output = camb_interface.run(values)
        parameters = _parameters(values, values.get("H0", output.hubble[-1]))
        return cls.from_camb_output(parameters, output, values)

    @classmethod
    def from_camb_output(
        cls,
        parameters: Parameters,
        output: camb_interface.CambOutput,
        amplitude: Mapping[str, float],
        z_max: float = FULL_Z_MAX,
    ) -> "Cosmology":
        """Use a finished CAMB run, to cover z up to `z_max`.

        `amplitude` holds the sigma8 or As to which the spectrum is scaled. If it has both, As sets
        the spectrum, and sigma8 is only recorded.
        """
        # In Cobaya the redshifts are pooled with those of other components.
        rows = np.abs(output.z - spectrum.redshift_nodes(z_max)[:, None]).argmin(axis=1)
        expansion = Background.from_hubble(output.hubble, parameters.omcbh2)
        ratio = spectrum.ln_power_over_shape(
            output.k, output.power[:, rows] / output.As, parameters, expansion
        )
        acoustic = {name: getattr(output, name) for name in _ACOUSTIC_NAMES}
        return cls._assemble(parameters, expansion, ratio, amplitude, acoustic, z_max)

    @classmethod
    def _assemble(
        cls,
        parameters: Parameters,
        expansion: Background,
        ln_power_over_shape: Array,
        amplitude: Mapping[str, float],
        acoustic: Mapping[str, float],
        z_max: float = FULL_Z_MAX,
    ) -> "Cosmology":
        """Scale a spectrum for As = 1 to its amplitude, and tabulate sigma(M, z)."""
        k = spectrum.Q * spectrum.wavenumber_unit(parameters)
        power = np.exp(ln_power_over_shape + spectrum.ln_smooth_shape(k, parameters))
        variance_per_As = float(power[1, 0].dot(spectrum.variance_at_8(parameters)))
        variance_per_As *= expansion.growth_today**2
        As = amplitude["As"] if "As" in amplitude else amplitude["sigma8"] ** 2 / variance_per_As
        power *= As
        ln_mass, matrix = spectrum.variance_matrix()
        integrals = power[0] @ matrix
        variance, half_slope = integrals[0], integrals[1]
        table = MassRedshiftTable.from_values(
            ln_mass, spectrum.LN1PZ_STEP, 0.5 * np.log(variance), half_slope / variance
        )
        sigma8 = amplitude.get("sigma8", math.sqrt(As * variance_per_As))
        scaled: dict[str, Any] = vars(parameters) | {"sigma8": sigma8}
        tables = _Tables(expansion, read_only(power), table, acoustic)
        return cls(**scaled, As=As, z_range=(0.0, z_max), tables_of_these_parameters=tables)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={getattr(self, name):.6g}" for name in PARAMETER_NAMES)
        return f"Cosmology({values})"

    def _acoustic(self, name: str) -> float:
        return self._tables.acoustic.get(name) or spectrum_emulator.acoustics().value(name, self)

    @cached_property
    def rdrag(self) -> float:
        """The comoving sound horizon at the end of the baryons' drag, in Mpc."""
        return self._acoustic("rdrag")

    @cached_property
    def cosmomc_theta(self) -> float:
        """CosmoMC's approximation of `thetastar`, in radians."""
        return self._acoustic("cosmomc_theta")

    @cached_property
    def thetastar(self) -> float:
        """The angle of the sound horizon at last scattering, in radians."""
        return self._acoustic("thetastar")

    # The background.

    @cached_property
    def expansion_history(self) -> tuple[float, bytes]:
        """A key that is equal for cosmologies that share their distances and densities."""
        return self.omcbh2, self._tables.background.hubble_at_nodes.tobytes()

    def _ln1pz(self, z: ArrayLike) -> Array:
        return np.log1p(within("z", z, self.background_z_range, "the background"))

    def hubble(self, z: ArrayLike) -> Array:
        """Compute the expansion rate H(z), in km/s/Mpc."""
        return np.exp(self.ln_hubble(self._ln1pz(z)))

    def critical_density(self, z: ArrayLike) -> Array:
        """Compute 3 H^2 / (8 pi G) at redshifts `z`, in Msun per physical Mpc^3."""
        return CRITICAL_DENSITY_100 * (self.hubble(z) / 100) ** 2

    def comoving_distance(self, z: ArrayLike) -> Array:
        """Compute the comoving distance from us to redshifts `z`, in Mpc."""
        return self._tables.background.comoving_distance(self._ln1pz(z))

    def angular_diameter_distance(self, z: ArrayLike) -> Array:
        """Compute the angular diameter distance from us to redshifts `z`, in Mpc."""
        return self.comoving_distance(z) / np.add(1, z)

    def volume_element(self, z: ArrayLike) -> Array:
        """Compute dV/dz = 4 pi D^2 c / H over the whole sky, in comoving Mpc^3."""
        ln1pz = self._ln1pz(z)
        area = (4 * math.pi) * self._tables.background.comoving_distance(ln1pz) ** 2
        return area * SPEED_OF_LIGHT * np.exp(-self.ln_hubble(ln1pz))

    def growth(self, z: ArrayLike) -> Array:
        """Compute the linear growth factor at redshifts `z`, normalised to 1 at z = 0.

        It applies below the free-streaming length of neutrinos.
        """
        expansion = self._tables.background
        return np.exp(expansion.ln_growth(self._ln1pz(z))) / expansion.growth_today

    # The fluctuations.

    def sigma(self, mass: ArrayLike, z: ArrayLike = 0.0) -> Array:
        """Compute the rms linear fluctuation in spheres that hold a `mass` in Msun, at `z`."""
        return np.exp(in_chunks(self.ln_sigma_and_slope, *self.logarithms(mass, z))[0])

    def sigma_slope(self, mass: ArrayLike, z: ArrayLike = 0.0) -> Array:
        """Compute dln sigma/dln M, which is negative. The arguments are as in `sigma`."""
        return in_chunks(self.ln_sigma_and_slope, *self.logarithms(mass, z))[1]

    def sigma8_z(self, z: ArrayLike) -> Array:
        """Compute the rms linear fluctuation of all matter in spheres of 8 Mpc/h, at each `z`."""
        variance = self._tables.power[1] @ spectrum.variance_at_8(self)
        return np.sqrt(self._row_weights(z) @ variance)

    def fsigma8(self, z: ArrayLike) -> Array:
        """Compute dsigma8/dln a of cold matter and baryons, which their velocities measure."""
        variance = self._tables.power[0] @ spectrum.variance_at_8(self)
        sigma, ln1pz = np.sqrt(self._row_weights(z) @ variance), np.log1p(z)
        # Neutrinos and dark energy cluster a little, which adds to the rate of the background.
        rows = spectrum.LN1PZ_STEP * np.arange(len(variance))
        gradient = np.gradient(np.log(variance) / 2, spectrum.LN1PZ_STEP, edge_order=2)
        extra = -np.interp(ln1pz, rows, gradient)
        return sigma * (self._tables.background.growth_rate(ln1pz) + extra)

    @property
    def k_range(self) -> Range:
        """The wavenumbers of `power`, in 1/Mpc."""
        unit = spectrum.wavenumber_unit(self)
        return spectrum.Q[0] * unit, spectrum.Q[-1] * unit

    def power(self, k: ArrayLike, z: ArrayLike = 0.0) -> Array:
        """Compute the linear power spectrum in Mpc^3, at `k` in 1/Mpc and redshifts `z`."""
        k = within("k", k, self.k_range, "this cosmology")
        spline = spectrum.spline_through(np.log(self._tables.power[0]))
        rows = np.exp(spline(np.log(k / spectrum.wavenumber_unit(self))))
        return np.vecdot(rows, self._row_weights(z)) * (2 * math.pi**2 / k**3)

    def primordial_power(self, k: Array) -> Array:
        """Compute k^3 P / (2 pi^2) of the primordial curvature, at an array of k in 1/Mpc."""
        return self.As * (k / spectrum.PIVOT) ** (self.ns - 1)

    def correlation(self, z: ArrayLike) -> tuple[Array, Array]:
        """Tabulate the linear correlation function at redshifts `z`.

        Returns
        -------
        radius : ndarray, shape (radius,)
            From about 0.03 to 500 comoving Mpc, evenly spaced in the logarithm.
        xi : ndarray, shape (..., radius)
        """
        radius, matrix = spectrum.correlation_matrix()
        xi = self._row_weights(z) @ (self._tables.power[0] @ matrix)
        return radius / spectrum.wavenumber_unit(self), xi

    def _row_weights(self, z: ArrayLike) -> Array:
        """Weigh the rows of a spectrum, on a new last axis, so P / D^2 is linear in ln(1 + z)."""
        rows = spectrum.LN1PZ_STEP * np.arange(self._tables.power.shape[1])
        ln1pz = np.log1p(within("z", z, self.z_range, "this cosmology"))[..., None]
        nearness = np.maximum(1 - np.abs(ln1pz - rows) / spectrum.LN1PZ_STEP, 0)
        return nearness * np.exp(2 * self._tables.background.ln_growth(ln1pz))

    # For inner loops.

    def logarithms(self, mass: ArrayLike, z: ArrayLike) -> tuple[Array, Array]:
        """Check masses in Msun and redshifts against their ranges. Give ln M and ln(1 + z)."""
        mass = within("mass", mass, self.mass_range, "this cosmology")
        return np.log(mass), np.log1p(within("z", z, self.z_range, "this cosmology"))

    def ln_sigma_and_slope(self, ln_mass: Array, ln1pz: Array) -> tuple[Array, Array]:
        """Return ln sigma and dln sigma/dln M, at arrays of ln M and ln(1 + z)."""
        ratio, slope = self._tables.sigma_over_growth(ln_mass, ln1pz)
        return ratio + self._tables.background.ln_growth(ln1pz), slope

    def ln_hubble(self, ln1pz: Array) -> Array:
        """Return ln of H in km/s/Mpc, at an array of ln(1 + z)."""
        return self._tables.background.ln_hubble(ln1pz)

    def ln_growth_over_a(self, ln1pz: Array) -> Array:
        """Return ln(D/a), which is zero at z = 100, at an array of ln(1 + z)."""
        return self._tables.background.ln_growth_over_a(ln1pz)

    def ln_omega_cb(self, ln1pz: Array) -> Array:
        """Return ln Omega of cold matter and baryons, at an array of ln(1 + z)."""
        return math.log(1e4 * self.omcbh2) + 3 * ln1pz - 2 * self.ln_hubble(ln1pz)
