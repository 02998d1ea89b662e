"""Is this cluster too big? A p-value that allows for the search over redshift.

Clusters are ranked by n, the comoving density of those observed to be more massive at the same
redshift. A survey of volume V then expects n V clusters that rank higher, at all its redshifts
together, so p = 1 - exp(-n V) is uniform for its rarest cluster. Counting only those above both
a mass and a redshift would overstate the rareness (Hotchkiss 2011).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from scipy import special
from tqdm import tqdm

from ..cosmology import Cosmology
from ..cosmology.light_cone import FULL_SKY, redshift_quadrature, sky_fraction
from ..errors import InputError, as_floats, number, positive, within
from ..mass_function import HaloAbundance, MassFunctionModel
from ..mass_function.non_gaussianity import CORRECTIONS
from ..numerics.arrays import Array, ArrayLike
from ..numerics.interpolation import between, cubic_weights, locate
from ..observables.catalogue import Catalogue, of_halo
from ..observables.conventions import MassConventions, require_scorable, without_noisy
from .halo_counts import count_haloes
from .largest_haloes import HaloChoices, HaloOptions, in_box
from .order_statistics import OrderStatistic

# The rarest of a long catalogue are scored one by one. The rest share a table of this many rows.
_SCORED_SINGLY, _TABLE_ROWS = 50, 40
_DEVIATIONS = np.arange(-14, 6, 0.5)


@dataclass(frozen=True)
class Rareness:
    """The chance that a survey holds something at least as extreme as a cluster.

    Attributes
    ----------
    p_value, ln_p_value : float
        That chance, and its logarithm, which stays finite where the chance underflows.
    sigma : float
        The one-sided Gaussian equivalent, or 0 if the p-value is above a half.
    expected : float
        How many clusters the survey should hold that are at least as extreme.
    near_floor : bool
        Whether the floor of `lmsv` or `maggiore_riotto` at a negative f_NL sets this result.
    """

    p_value: float
    ln_p_value: float
    sigma: float
    expected: float
    near_floor: bool


def survey_volume(
    cosmo: Cosmology, z_min: float, z_max: float, area_deg2: float = FULL_SKY
) -> float:
    """Compute the comoving Mpc^3 between two redshifts, over `area_deg2` square degrees."""
    z, weights = redshift_quadrature(z_min, z_max, 24)
    return sky_fraction(area_deg2) * float(weights @ cosmo.volume_element(z))


def rareness(
    cosmo: Cosmology,
    mass: float,
    z: float,
    *,
    area_deg2: float = FULL_SKY,
    z_min: float = 0.0,
    z_max: float = 3.0,
    f_NL: float = 0.0,
    **options: Unpack[HaloOptions],
) -> Rareness:
    """Say how likely a search is to find something at least as extreme as one cluster.

    Parameters
    ----------
    cosmo, area_deg2, z_min, z_max
        As for `survey_volume`.
    mass : float
        The observed mass in Msun, with no correction for Eddington bias.
    z : float
        The cluster's redshift.
    f_NL, **options
        As for `in_box`. Give the fractional mass error as `scatter`, and its definition as `mdef`.
    """
    volume = survey_volume(cosmo, z_min, z_max, area_deg2)
    within("z", z, (z_min, z_max), "the survey")
    choices = HaloChoices(**options)
    counts = choices.counts_in_box(cosmo, volume, z, f_NL, 1)
    mass_range = tuple(np.exp(counts.ln_mass[[0, -1]]))
    within("mass", number("mass", mass), mass_range, "the mass function")
    largest = OrderStatistic(counts)
    ln_p = min(float(largest.logsf(mass)), 0.0)
    sigma = max(0.0, -float(special.ndtri_exp(ln_p)))
    halo_mass = np.clip(mass / choices.mass_share(cosmo), *cosmo.mass_range)
    near_floor = choices.abundance(cosmo, f_NL).near_floor(halo_mass, z, choices.mdef)
    expected = float(largest.expected_above(mass))
    return Rareness(float(largest.sf(mass)), ln_p, sigma, expected, near_floor)


def exclusion_mass(
    cosmo: Cosmology,
    p_value: ArrayLike,
    z: ArrayLike,
    *,
    area_deg2: float = FULL_SKY,
    z_min: float = 0.0,
    z_max: float = 3.0,
    f_NL: float = 0.0,
    **options: Unpack[HaloOptions],
) -> Array:
    """Find the observed mass in Msun whose `rareness` has a given p-value.

    `p_value` and `z` may be arrays, and the result has the shape of `z` followed by that of
    `p_value`. The other arguments are as for `rareness`.
    """
    volume = survey_volume(cosmo, z_min, z_max, area_deg2)
    z, p_value = as_floats("z", z), as_floats("p_value", p_value)
    masses = [in_box(cosmo, volume, each, f_NL, **options).isf(p_value) for each in np.ravel(z)]
    return np.reshape(masses, np.shape(z) + np.shape(p_value))[()]


def _expected_by_table(
    abundance: HaloAbundance, mdef: str, mass: Array, z: Array, scatter: Array
) -> Array:
    """Interpolate the density of haloes that are observed above each mass, from `count_haloes`.

    Calling `rareness` for every row is several times slower: see the benchmark `twins`.
    """
    low, high = np.log1p([z.min(), z.max()])
    ln1pz, step = np.linspace(low, high, _TABLE_ROWS, retstep=True)
    slices = np.expm1(ln1pz).clip(z.min(), z.max())[:, None]
    tables = [count_haloes(abundance, each, np.ones(1), mdef, 0.0)[0] for each in slices]
    ln_above, grid = np.array([each.ln_above_nodes for each in tables]), tables[0].ln_mass
    rows, weights = cubic_weights(np.log1p(z), low, step or 1.0, _TABLE_ROWS)
    total = np.zeros(len(z))
    for deviation in _DEVIATIONS:
        true = (np.log(mass) + scatter * deviation).clip(grid[0], grid[-1] - 1e-9)
        column, fraction = locate(true[:, None], grid[0], grid[1] - grid[0])
        by_row = between(ln_above.ravel(), rows * len(grid) + column, fraction)
        total += np.exp(np.vecdot(by_row, weights) - deviation**2 / 2)
    return total / np.exp(-(_DEVIATIONS**2) / 2).sum()


def _estimates(
    cosmo: Cosmology, clusters: Catalogue, mass: Array, options: dict[str, Any]
) -> Array:
    """Estimate each cluster's `Rareness.expected`, to a few parts in a thousand."""
    options = {"area_deg2": FULL_SKY, "z_min": 0.0, "z_max": 3.0, "f_NL": 0.0} | options
    volume = survey_volume(cosmo, *map(options.pop, ("z_min", "z_max", "area_deg2")))
    f_NL, choices = options.pop("f_NL"), HaloChoices(**options)
    expected, halo_mass = np.empty(len(mass)), mass / choices.mass_share(cosmo)
    for mdef in set(clusters.mdef.tolist()):
        some = clusters.mdef == mdef
        columns = halo_mass[some], clusters.z[some], clusters.fractional_error[some]
        expected[some] = _expected_by_table(choices.abundance(cosmo, f_NL), of_halo(mdef), *columns)
    return volume * expected


def rarest_first(
    cosmo: Cosmology,
    clusters: Catalogue,
    conventions: MassConventions,
    *,
    mass_bias: float = 1.0,
    top: int | None = None,
    **options: Any,
) -> tuple[Catalogue, list[Rareness]]:
    """Score every cluster of a catalogue by `rareness`, and put the rarest first.

    The `options` are as for `rareness`, but each cluster has its own `mdef` and `scatter`. The
    `top` rarest are returned, with the masses that were scored: observed ones over `mass_bias`.
    """
    clusters = without_noisy(clusters, conventions)
    observed = conventions.observed(clusters)
    mass, names = observed.mass(cosmo.h) / positive("mass_bias", mass_bias), clusters.rows.names
    if top is None or top >= len(clusters):
        require_scorable(clusters, observed)
    # Those at the ends of each range go first, so that a refusal does not wait for the rest.
    columns = mass, observed.z, observed.fractional_error
    ends = [int(end(x)) for x in columns for end in (np.argmin, np.argmax) if len(x)]
    ends += np.unique(observed.mdef, return_index=True)[1].tolist()
    results: dict[int, Rareness] = {}

    def score(rows: Iterable[int]) -> None:
        for i in tqdm([i for i in dict.fromkeys(rows) if i not in results], delay=1, disable=None):
            own = {"mdef": str(observed.mdef[i]), "scatter": observed.fractional_error[i]}
            try:
                results[i] = rareness(cosmo, mass[i], observed.z[i], **own | options)
            except InputError as error:
                raise InputError(f"For {names[i]}: {error}") from None

    score(ends)
    correction = CORRECTIONS[options.get("non_gaussianity", MassFunctionModel.non_gaussianity)]
    # The kink of a floor cannot be interpolated.
    kinked = correction.floored and options.get("f_NL", 0) < 0
    if len(names) > _SCORED_SINGLY and not (kinked or {"mdef", "scatter"} & options.keys()):
        expected = _estimates(cosmo, observed, mass, options)
        score(np.argsort(expected)[:_SCORED_SINGLY].tolist())
        ln_p = np.log(-np.expm1(-np.maximum(expected, 1e-300)))
        sigmas = np.maximum(0, -special.ndtri_exp(ln_p))
        rest = np.column_stack([np.exp(ln_p), ln_p, sigmas, expected])
        for i, (p_value, ln_p_value, sigma, number_above) in enumerate(rest.tolist()):
            results.setdefault(i, Rareness(p_value, ln_p_value, sigma, number_above, False))
    score(range(len(names)))
    rank = {i: (each.expected, each.ln_p_value, names[i], i) for i, each in results.items()}
    order = np.array(sorted(rank, key=rank.__getitem__)[:top], dtype=int)
    require_scorable(clusters.take(order), observed.take(order))
    scaled = replace(observed, mass_times_h=observed.mass_times_h / mass_bias)
    return scaled.take(order), [results[i] for i in order]
