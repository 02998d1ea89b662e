"""The halo mass function of one cosmology, in any mass definition."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from .. import concentration
from ..concentration import ConcentrationRelation
from ..concentration.mass_definitions import VIRIAL, MassDefinition, mass_definition
from ..cosmology import MASS_RANGE, Cosmology
from ..cosmology.parameters import COLLAPSE_THRESHOLD
from ..errors import InputError, Range, number, one_of, require_attributes_within, within
from ..numerics.arrays import Array, ArrayLike, in_chunks, read_only
from ..numerics.interpolation import Splines
from . import skewness
from .multiplicity import MULTIPLICITIES, Haloes
from .non_gaussianity import CORRECTIONS, NEAR_FLOOR, Correction, Terms

# Concentrations are tabulated this much further in ln M, since definitions shift the mass.
_CONVERSION_RANGE = (MASS_RANGE[0] * math.exp(-0.9), MASS_RANGE[1] * math.exp(1.5))
# Cubic splines with knots this far apart in ln M hold ln dn/dln M to about 1e-4.
_KNOT_SPACING = 0.3


@cache
def _knots(mass_range: Range) -> Array:
    low, high = map(math.log, mass_range)
    return read_only(np.linspace(low, high, round((high - low) / _KNOT_SPACING) + 1))


@dataclass(frozen=True)
class MassFunctionModel:
    """The choice of a Gaussian fit, of its correction for f_NL, and of the skewness in that.

    Attributes
    ----------
    model : str
        The Gaussian fit: "castro23", "sheth_tormen", "press_schechter", "jenkins01", "reed03",
        "maggiore_riotto", "tinker08", "despali16" or "bocquet16".
    non_gaussianity : str
        The correction: "log_edgeworth", "lmsv", "maggiore_riotto" or "mvj".
    skewness : str
        "constant" sets sigma S_3 = 3e-4 f_NL. "spectrum" computes it from the local bispectrum.

    Raises
    ------
    InputError
        If a name is unknown.
    """

    model: str = "castro23"
    non_gaussianity: str = "log_edgeworth"
    skewness: str = "constant"

    def __post_init__(self) -> None:
        one_of("mass function model", self.model, MULTIPLICITIES)
        one_of("non_gaussianity", self.non_gaussianity, CORRECTIONS)
        one_of("skewness", self.skewness, ("constant", "spectrum"))

    @property
    def correction(self) -> Correction:
        """The correction that `non_gaussianity` names."""
        return CORRECTIONS[self.non_gaussianity]

    def terms(self, peaks: Sequence[Array] | Array) -> Terms:
        """Compute the parts of the correction R(f_NL) that do not depend on f_NL.

        Parameters
        ----------
        peaks : sequence of ndarray
            The peak height nu. For `skewness: spectrum` it is followed by kappa = sigma S_3 / f_NL
            and by dkappa/dln sigma.

        Returns
        -------
        sequence of ndarray
            What `correction.ln_factor` takes. Each has the shape of nu.
        """
        nu, *from_spectrum = peaks
        return self.correction.terms(nu, *from_spectrum or (skewness.CONSTANT, 0.0))

    def converts(self, definition: MassDefinition, cosmo: Cosmology, ln1pz: Array) -> bool:
        """Tell whether the fit lacks a mass definition, so that it needs concentrations.

        Parameters
        ----------
        definition : MassDefinition
            The definition that is wanted.
        cosmo : Cosmology
            The cosmology.
        ln1pz : ndarray
            ln(1 + z).

        Returns
        -------
        bool
            True if masses must be converted at any of the redshifts.
        """
        own = MULTIPLICITIES[self.model].ln_threshold(definition, cosmo, ln1pz)
        return bool(np.any(own != definition.ln_threshold(cosmo, ln1pz)))

    def lacks_virial_mass(self, definition: MassDefinition) -> bool:
        """Say whether the factor for f_NL needs a conversion of mass that the fit does not."""
        return definition != VIRIAL and not MULTIPLICITIES[self.model].only_virial

    def require_modelled(self, extensions: Sequence[str]) -> None:
        """Check that these choices ignore none of a cosmology's extra parameters.

        Parameters
        ----------
        extensions : sequence of str
            The names in `Cosmology.extensions`.

        Raises
        ------
        InputError
            If the spectral index runs, and the skewness is to come from the spectrum.
        """
        if self.skewness == "spectrum" and {"nrun", "nrunrun"} & set(extensions):
            raise InputError(
                "skewness: spectrum assumes a power-law primordial spectrum, so it would ignore "
                "nrun. Use skewness: constant."
            )

    def require_integrable(self) -> None:
        """Check that the number of haloes above a mass is finite.

        Raises
        ------
        InputError
            If the correction diverges at high mass, as mvj does.
        """
        if not self.correction.integrable:
            raise InputError(
                f"non_gaussianity: {self.non_gaussianity} diverges at high mass, so it gives no "
                "count of massive haloes. Use log_edgeworth or lmsv."
            )


@dataclass(frozen=True, eq=False)
class HaloAbundance:
    """The mass function of one cosmology, which can be evaluated at any f_NL.

    Attributes
    ----------
    cosmo : Cosmology
        The cosmology.
    choices : MassFunctionModel
        The fit and its correction.
    concentration_model : callable
        It takes the cosmology and gives a `ConcentrationRelation`. It is called only if masses
        must be converted: to a definition that the fit has or, for f_NL, to virial masses.

    Raises
    ------
    InputError
        If the choices would ignore one of the cosmology's parameters. A cosmology outside the
        fit's range gives `OutOfRange`.
    """

    cosmo: Cosmology
    choices: MassFunctionModel = MassFunctionModel()
    concentration_model: Callable[[Cosmology], ConcentrationRelation] = concentration.relation

    def __post_init__(self) -> None:
        require_attributes_within(self.cosmo, MULTIPLICITIES[self.choices.model].ranges, self._name)
        self.choices.require_modelled(self.cosmo.extensions)

    @property
    def _name(self) -> str:
        return f"the {self.choices.model} mass function"

    @cached_property
    def relation(self) -> ConcentrationRelation:
        """The c(M, z) relation with which masses are converted."""
        return self.concentration_model(self.cosmo)

    def dn_dlnM(self, mass: ArrayLike, z: ArrayLike, mdef: str = "vir", f_NL: float = 0.0) -> Array:
        """Compute the halo mass function.

        Parameters
        ----------
        mass : array_like
            Halo masses in Msun.
        z : array_like
            Redshifts, which broadcast with the masses.
        mdef : str
            The mass definition, such as "200c", "500c", "200m" or "vir".
        f_NL : float
            The amplitude of local non-Gaussianity, in the CMB convention.

        Returns
        -------
        ndarray
            Haloes per comoving Mpc^3 and unit ln M.

        Raises
        ------
        InputError
            If `mdef` is unknown. A value outside a model's range gives `OutOfRange`.
        """
        definition, f_NL = mass_definition(mdef), number("f_NL", f_NL)

        def density(ln_mass: Array, ln1pz: Array) -> Array:
            ln_gaussian, *peaks = self._at(definition, f_NL != 0, ln_mass, ln1pz)
            ln_factor = self.choices.correction.ln_factor(f_NL, self.choices.terms(peaks))
            return np.exp(ln_gaussian + ln_factor)

        return in_chunks(density, *self.cosmo.logarithms(mass, z))

    def near_floor(self, mass: ArrayLike, z: ArrayLike, mdef: str, f_NL: float) -> bool:
        """Tell whether the floor of a linear correction makes any of these haloes rare.

        For a negative f_NL such a correction falls to zero haloes, which simulations do not.

        Parameters
        ----------
        mass : array_like
            Halo masses in Msun.
        z : array_like
            Redshifts, which broadcast with the masses.
        mdef : str
            The mass definition, such as "200c", "500c", "200m" or "vir".
        f_NL : float
            The amplitude of local non-Gaussianity, in the CMB convention.

        Returns
        -------
        bool
            True if the correction has removed more than half of the haloes at any of the points.

        Raises
        ------
        InputError
            If `mdef` is unknown. A value outside a model's range gives `OutOfRange`.
        """
        if not (self.choices.correction.floored and f_NL < 0):
            return False
        terms = self.choices.terms(self.ln_gaussian_and_peaks(mass, z, mdef, skewed=True)[1:])
        return bool((self.choices.correction.factor(f_NL, terms) < NEAR_FLOOR).any())

    def ln_gaussian_and_peaks(
        self, mass: ArrayLike, z: ArrayLike, mdef: str, skewed: bool = False
    ) -> list[Array]:
        """Compute the Gaussian mass function, and what its correction for f_NL depends on.

        Parameters
        ----------
        mass : array_like
            Halo masses in Msun.
        z : array_like
            Redshifts, which broadcast with the masses.
        mdef : str
            The mass definition, such as "200c", "500c", "200m" or "vir".
        skewed : bool
            Whether the peaks will be used with an f_NL other than 0, and so must be virial ones.

        Returns
        -------
        list of ndarray
            The first is ln dn/dln M for f_NL = 0, with n per comoving Mpc^3. The others are what
            `MassFunctionModel.terms` takes.

        Raises
        ------
        InputError
            If `mdef` is unknown. A value outside a model's range gives `OutOfRange`.
        """
        at = partial(self._at, mass_definition(mdef), skewed)
        return in_chunks(at, *self.cosmo.logarithms(mass, z))

    def _at(
        self, definition: MassDefinition, skewed: bool, ln_mass: Array, ln1pz: Array
    ) -> list[Array]:
        threshold, converts = self._threshold(definition, ln1pz)
        own, jacobian = ln_mass, np.ones(())

        def converted(new_threshold: Array | float) -> tuple[Array, Array]:
            self.relation.logarithms(np.exp(ln_mass), np.expm1(ln1pz))
            return self.relation.to_threshold(ln_mass, ln1pz, definition, new_threshold)

        if converts:
            own, jacobian = converted(threshold)
        virial = ln_mass if definition == VIRIAL else own
        if skewed and self.choices.lacks_virial_mass(definition):
            virial = converted(VIRIAL.ln_threshold(self.cosmo, ln1pz))[0]
        return self._evaluate(own, virial, ln1pz, threshold, definition, np.log(jacobian))

    def table(
        self, z: Array, definition: MassDefinition, skewed: bool = False
    ) -> tuple[Splines, Range]:
        """Tabulate `ln_gaussian_and_peaks` over the whole range of mass.

        Parameters
        ----------
        z : ndarray, shape (row,)
            Redshifts.
        definition : MassDefinition
            That of the masses.
        skewed : bool
            As for `ln_gaussian_and_peaks`.

        Returns
        -------
        splines : Splines
            In ln of the mass in Msun, with values of shape (quantity, row, knot).
        covered : (float, float)
            The range of ln M in which the concentration model holds, if one was needed. Otherwise
            it is the range of the knots.

        Raises
        ------
        InputError
            If the correction diverges. A redshift outside a model's range gives `OutOfRange`.
        """
        # A survey's counts and its lenses ask for the same table, one after the other.
        key, last = (z.tobytes(), definition, skewed), vars(self).get("_last_table")
        if last is None or last[0] != key:
            last = vars(self)["_last_table"] = key, self._tabulate(z, definition, skewed)
        return last[1]

    def _tabulate(
        self, z: Array, definition: MassDefinition, skewed: bool
    ) -> tuple[Splines, Range]:
        self.choices.require_integrable()
        ln1pz = np.log1p(within("z", z, self.cosmo.z_range, "this cosmology"))[:, None]
        threshold, converts = self._threshold(definition, ln1pz)
        to_virial = skewed and self.choices.lacks_virial_mass(definition)
        nodes = _knots(MASS_RANGE if converts or to_virial else self.cosmo.mass_range)
        own, ln_jacobian, covered = nodes, np.zeros(()), (nodes[0], nodes[-1])
        if converts or to_virial:
            within("z", z, self.relation.z_range, f"the {self.relation.name} concentration model")
        if converts:
            own, ln_jacobian, covered = self._convert_nodes(nodes, ln1pz, definition, threshold)
        virial = nodes if definition == VIRIAL else own
        if to_virial:
            virial_threshold = VIRIAL.ln_threshold(self.cosmo, ln1pz)
            virial, _, covered = self._convert_nodes(nodes, ln1pz, definition, virial_threshold)
        values = np.array(self._evaluate(own, virial, ln1pz, threshold, definition, ln_jacobian))
        return Splines.through(nodes, values), covered

    def _convert_nodes(
        self, nodes: Array, ln1pz: Array, definition: MassDefinition, threshold: Array | float
    ) -> tuple[Array, Array, Range]:
        """Give ln M at `threshold` for each node, ln of its Jacobian, and where those hold.

        Haloes are followed forwards from the concentration model's own mass, so nothing is solved.
        """
        relation, start = self.relation, _knots(_CONVERSION_RANGE)
        first = relation.definitions[0]
        asked, at_threshold = relation.trace_masses(start, ln1pz, definition, threshold)
        gain = Splines.through(start, (at_threshold - asked)[None])
        # Rows are laid far apart on one axis, so that one call interpolates them all.
        apart = 1e3 * np.arange(len(ln1pz))[:, None]
        step = nodes[1] - nodes[0]
        wider = np.concatenate([nodes[:1] - step, nodes, nodes[-1:] + step])
        origin = np.interp(
            wider + apart, (asked + apart).ravel(), start[None].repeat(len(apart), 0).ravel()
        )
        own = wider + gain(origin)[0]
        low, high = nodes[0], nodes[-1]
        if (valid := relation.covers(start, ln1pz, first)) is not None:
            valid = np.broadcast_to(valid, asked.shape)
            low = max(low, np.where(valid, asked, np.inf).min(axis=1).max())
            high = min(high, np.where(valid, asked, -np.inf).max(axis=1).min())
        return own[:, 1:-1], np.log((own[:, 2:] - own[:, :-2]) / (2 * step)), (low, high)

    def _threshold(self, definition: MassDefinition, ln1pz: Array) -> tuple[Array | float, bool]:
        """Give the fit's own threshold, and whether it differs from that of `definition`."""
        fit = MULTIPLICITIES[self.choices.model]
        if fit.z_max < math.inf:
            within("z", np.expm1(ln1pz), (0.0, fit.z_max), self._name)
        threshold = fit.ln_threshold(definition, self.cosmo, ln1pz)
        return threshold, bool(
            np.count_nonzero(threshold != definition.ln_threshold(self.cosmo, ln1pz))
        )

    def _evaluate(
        self,
        ln_mass: Array,
        ln_virial_mass: Array,
        ln1pz: Array,
        threshold: Array | float,
        requested: MassDefinition,
        ln_jacobian: Array | float,
    ) -> list[Array]:
        ln_sigma, slope = self.cosmo.ln_sigma_and_slope(ln_mass, ln1pz)
        haloes = Haloes(self.cosmo, ln_mass, ln1pz, ln_sigma, slope, threshold, requested)
        ln_f = MULTIPLICITIES[self.choices.model].ln_f(haloes)
        ln_gaussian = ln_f + np.log(-self.cosmo.rho_cb * slope) + (ln_jacobian - ln_mass)
        # The factor for f_NL belongs to the halo, and simulations test it at the virial mass.
        if ln_virial_mass is not ln_mass:
            ln_sigma, slope = self.cosmo.ln_sigma_and_slope(ln_virial_mass, ln1pz)
        nu = COLLAPSE_THRESHOLD * np.exp(-ln_sigma)
        if self.choices.skewness == "constant":
            return [ln_gaussian, nu]
        kappa, per_ln_mass = skewness.from_spectrum(self.cosmo, ln_virial_mass)
        return [ln_gaussian, *np.broadcast_arrays(nu, kappa, per_ln_mass / slope)]
