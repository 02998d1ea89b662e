"""Do the posteriors and p-values hold at their stated rates, on independently drawn mocks?

The mocks come from `oracles` alone. Our packages only analyse them.
"""

import copy
import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline

from cobaya_cmemu import Catalogue, Cosmology, Detections, MassConventions, extremes
from cobaya_cmemu.errors import InputError
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.observables.fields import Fields
from cobaya_cmemu.observables.signals import SignalParameters
from cobaya_cmemu.surveys.masses import mass_windows

from . import FIDUCIAL, models
from oracles import brute_force, ccl, concentrations, mocks

SCATTER, WINDOW, AREA = 0.12, (0.25, 2.0), 2500


def posterior_rank(grid, ln_likelihood, truth):
    """The posterior probability below the truth, under a prior that is flat over the grid."""
    fine = np.linspace(grid[0], grid[-1], 2000)
    finite = np.maximum(ln_likelihood, np.max(ln_likelihood) - 40)
    cumulative = np.interp(fine, grid, np.exp(finite - finite.max())).cumsum()
    return np.interp(truth, fine, cumulative / cumulative[-1])


def coverage(ranks):
    """How many central 68% and 95% intervals hold the truth."""
    return [int((np.abs(np.asarray(ranks) - 0.5) < level / 2).sum()) for level in (0.68, 0.95)]


def describe(ranks):
    """Their `coverage` in percent, and how uniform they are."""
    inside = (100 * each / len(ranks) for each in coverage(ranks))
    return (
        "{:.1f}% and {:.1f}%".format(*inside)
        + f"; KS p = {stats.kstest(ranks, 'uniform').pvalue:.2f}"
    )


def true_concentration(**changes):
    """c200c(M200c, z) of the mock universe."""
    return partial(concentrations.extended, brute_force.universe(**FIDUCIAL | changes))


def _sky(mass_min=2e14, **changes):
    """An SPT-like survey in M500c, whose f_NL the caller may change."""
    return copy.copy(_gaussian_sky(mass_min, **changes))


@cache
def _gaussian_sky(mass_min, **changes):
    world, c200c = brute_force.universe(**FIDUCIAL | changes), true_concentration(**changes)
    return mocks.MockSky(world, WINDOW, AREA, mass_min, mdef="500c", c200c=c200c)


def _ranks(folder, name, grid, truths, skies, rng):
    """The catalogues list Eddington-corrected M500c, as the shipped one does."""
    ranks, fiducial = [], _sky()
    for truth, sky in zip(truths, skies, strict=True):
        z, mass = sky.draw(rng, SCATTER)
        top = np.argsort(mass)[-30:]
        listed = fiducial.eddington_corrected(z[top], mass[top], SCATTER)
        table = models.write_csv(
            folder / "mock.csv", z=z[top], mass=listed, mass_err=SCATTER * listed
        )
        options = models.survey(
            table, eddington_corrected=True, top=10, area_deg2=AREA, z_edges=WINDOW
        )
        model = models.build("ExtremeClusters", options, **models.free(name))
        ranks.append(
            posterior_rank(grid, [models.ln_like(model, **{name: value}) for value in grid], truth)
        )
    return ranks


def f_NL_ranks(folder, size, seed):
    """Each mock's f_NL is drawn from the prior."""
    rng, grid = np.random.default_rng(seed), np.linspace(-1000, 1000, 141)
    truths = rng.uniform(grid[0], grid[-1], size)
    return _ranks(folder, "f_NL", grid, truths, map(_sky().set_f_NL, truths), rng)


def _skies_by_w(mass_min=2e14):
    """From w to its sky, whose counts are interpolated between five CAMB runs."""
    nodes = np.linspace(-1.5, -0.5, 5)
    anchors = [_sky(mass_min, w=w) for w in nodes]
    cumulative = CubicSpline(nodes, [sky.cumulative for sky in anchors])

    def sky(w):
        anchors[0].cumulative = np.maximum.accumulate(cumulative(w))
        return anchors[0]

    return sky


def w_ranks(folder, size, seed):
    """Each mock's w is drawn from the prior."""
    rng, grid = np.random.default_rng(seed), np.linspace(-1.5, -0.5, 31)
    truths = rng.uniform(-1.5, -0.5, size)
    return _ranks(folder, "w", grid, truths, map(_skies_by_w(), truths), rng)


def detection_ranks(name, size, seed):
    """Of surveys like SPT's with two fields, whose f_NL, w or amplitude is drawn from its prior."""
    rng, truth = np.random.default_rng(seed), {"f_NL": 0, "w": -1, "signal_amplitude": 4.1}
    grid = np.linspace(*{"f_NL": (-1000, 1000), "w": (-1.5, -0.5)}.get(name, (3, 6)), 41)
    by_w, sky = _skies_by_w(7e13) if name == "w" else None, _sky(7e13)
    fields = Fields(
        ["a", "b"], AREA * np.array([0.7, 0.3]), np.array([1.3, 0.9]), *np.zeros((2, 2))
    )
    points = [truth | {name: value} for value in grid]
    abundances = {
        p["w"]: HaloAbundance(Cosmology.emulated(**FIDUCIAL, w=p["w"]), models.EXACT)
        for p in points
    }
    ranks, shape = [], (1.68, 0.65, 0.18)
    for truth[name] in rng.uniform(grid[0], grid[-1], size):
        z, mass = (by_w(truth["w"]) if by_w else sky.set_f_NL(truth["f_NL"])).draw(rng, 0)
        field = (rng.random(len(z)) < 0.3).astype(int)
        relation = truth["signal_amplitude"], *shape
        signal = mocks.detect(rng, z, mass, relation, fields.depth[field], truth["w"])
        seen = signal >= 5
        found = Detections.from_arrays(signal[seen], z[seen], AREA)
        found = replace(found, field_index=field[seen], fields=fields)
        score = extremes.DetectionsLikelihood(found, WINDOW, 5, sample_variance=False).score
        values = [
            score(
                abundances[p["w"]].with_parameters(f_NL=p["f_NL"]),
                SignalParameters(p["signal_amplitude"], *shape),
            )
            for p in points
        ]
        fine = np.linspace(grid[0], grid[-1], 600)
        smooth = CubicSpline(grid, [each.ln_likelihood for each in values])(fine)
        ranks.append(posterior_rank(fine, smooth, truth[name]))
    return ranks


def complete_lists_refused(size, seed):
    """How many complete lists, of 30 to 1,000 masses from other cosmologies, the guard refuses."""
    rng, refused = np.random.default_rng(seed), 0
    skies = [
        _sky(1e14, **changes) for changes in ({}, {"sigma8": 0.72}, {"sigma8": 0.88, "w": -0.7})
    ]
    for number in range(size):
        z, mass = skies[number % 3].set_f_NL(rng.uniform(-300, 300)).draw(rng, SCATTER)
        mass = mass * rng.uniform(0.7, 1.2)
        clusters = Catalogue.from_arrays(z, mass, SCATTER * mass, "500c")
        survey = extremes.Survey(AREA, WINDOW, top=int(30 * (1000 / 30) ** rng.random()))
        try:
            mass_windows(clusters, survey, MassConventions(False))
        except InputError:
            refused += 1
    return refused


def completeness_at_safe_top(size, seed):
    """For lists that are half complete at 4e14 Msun: the share listed above the advised mass."""
    rng, shares = np.random.default_rng(seed), []
    for _ in range(size):
        z, mass = _sky(1e14).set_f_NL(0).draw(rng, SCATTER)
        kept = np.log(mass / 4e14) > rng.normal(0, 0.15, len(mass))
        clusters = Catalogue.from_arrays(z[kept], mass[kept], SCATTER * mass[kept], "500c")
        try:
            mass_windows(
                clusters, extremes.Survey(AREA, WINDOW, len(clusters)), MassConventions(False)
            )
            advised = mass[kept].min()
        except InputError as error:
            advised = float(re.search(r"top is \d+, above (\S+)", str(error))[1])
        shares.append(kept[mass > advised].mean())
    return np.array(shares)


def rareness_p_values(size, seed):
    """Of the rarest cluster in each mock survey."""
    cosmo, rng = Cosmology.emulated(**FIDUCIAL), np.random.default_rng(seed)
    search = {"area_deg2": 500, "z_min": 0.1, "z_max": 1.6, "scatter": 0.2}
    sky = mocks.MockSky(brute_force.universe(**FIDUCIAL), (0.1, 1.6), 500, 1e14)
    nodes = np.linspace(0.1, 1.6, 12)
    typical = extremes.exclusion_mass(cosmo, 0.5, nodes, **search)
    p_values = []
    for _ in range(size):
        z, mass = sky.draw(rng, 0.2)
        # Only the few that stand highest for their redshift can be the rarest.
        candidates = np.argsort(mass / np.interp(z, nodes, typical))[-3:]
        p_values.append(
            min(extremes.rareness(cosmo, mass[i], z[i], **search).p_value for i in candidates)
        )
    return p_values


def mock_lenses(
    folder,
    rng,
    size,
    *,
    mass_bias=1.0,
    noise=0.012,
    mass_error=0.2,
    log10_range=(14.6, 15.1),
    c_factor=lambda mass, z: 1,
    haloes=None,
):
    """Options of ClusterShear for clusters whose shear is CCL's, and their true masses.

    `haloes` gives their z, true masses and listed masses, in place of drawing them.
    """
    z, listed = rng.uniform(0.2, 0.6, size), 10 ** rng.uniform(*log10_range, size)
    mass = listed / mass_bias * np.exp(rng.normal(0, mass_error, size))
    z, mass, listed = haloes or (z, mass, listed)
    c = mocks.positive_normal(rng, c_factor(mass, z) * true_concentration()(mass, z), 1 / 3)
    arcmin = np.geomspace(2, 14, 8)
    shear = [
        ccl.reduced_shear(ccl.cosmology(**FIDUCIAL), np.radians(arcmin / 60), *halo, 1.2)
        for halo in zip(mass, c, z, strict=True)
    ]
    names = np.array([f"lens{number:04}" for number in range(size)])
    options = {
        "catalogue": models.write_csv(
            folder / "lenses.csv", name=names, z=z, mass=listed, mass_err=mass_error * listed
        ),
        "profiles": models.write_csv(
            folder / "shear.csv",
            name=names.repeat(8),
            radius=np.tile(arcmin, size),
            shear=rng.normal(shear, noise).ravel(),
            shear_err=noise,
        ),
    }
    return options | {
        "radius_unit": "arcmin",
        "z_source": 1.2,
        "mdef": "200c",
        "mass_unit": "Msun",
        "eddington_corrected": True,
    }, mass


def at_fixed_densities(H0):
    """The fiducial cosmology with another H0, and nearly the same Omega_m."""
    matter = (FIDUCIAL["omch2"] + FIDUCIAL["ombh2"]) * (H0 / 70) ** 2
    return FIDUCIAL | {"H0": H0, "omch2": matter - FIDUCIAL["ombh2"]}


LENS_SAMPLES = {"faint": ((13.6, 14.1), 200, 0.008), "massive": ((14.6, 15.1), 40, 0.012)}


def lensing_ranks(folder, sample, listed, size, seed):
    """By parameter, the rank of the truth in its posterior. H0 has a prior of 70 +- 3."""
    rng, (log10_range, count, noise) = np.random.default_rng(seed), LENS_SAMPLES[sample]
    truth = {"mass_bias": 0.8, "shear_c_bias": 1.2, "c_slope": -0.1, "H0": 70}
    grids = {"shear_c_bias": (0.6, 2.4), "c_slope": (-0.7, 0.5), "H0": (60, 80)}
    grids |= {"mass_bias": (0.6, 1.05)} if listed else {}
    ranks = {name: [] for name in grids}
    for _ in range(size):
        options, _ = mock_lenses(
            folder,
            rng,
            count,
            mass_bias=0.8,
            noise=noise,
            log10_range=log10_range,
            c_factor=lambda mass, z: 1.2 * (mass / 5e14) ** -0.1,
        )
        free = models.free(**truth, omch2=0.12)
        model = models.build("ClusterShear", options | {"catalogue_masses": listed}, **free)
        for name, (low, high) in grids.items():
            grid, fine = (
                np.linspace(low, high, 5 if name == "H0" else 10),
                np.linspace(low, high, 600),
            )
            points = [truth | {name: value} for value in grid]
            values = [
                models.ln_like(model, **p, omch2=at_fixed_densities(p["H0"])["omch2"])
                for p in points
            ]
            smooth = CubicSpline(grid, values)(fine)
            if name == "H0":
                smooth -= ((fine - rng.normal(70, 3)) / 3) ** 2 / 2
            ranks[name].append(posterior_rank(fine, smooth, truth[name]))
    return ranks


def mass_bias_ranks(folder, size, seed):
    """Of mock samples of 20 lenses, and the pulls of their single masses."""
    rng, grid, ranks, pulls = np.random.default_rng(seed), np.linspace(0.7, 1.4, 29), [], []
    for truth in rng.uniform(0.7, 1.4, size):
        options, mass = mock_lenses(folder, rng, 20, mass_bias=truth)
        model = models.build("ClusterShear", options, **models.free(mass_bias=1))
        ranks.append(
            posterior_rank(grid, [models.ln_like(model, mass_bias=value) for value in grid], truth)
        )
        models.ln_like(model, mass_bias=truth)
        mean, error = np.transpose(list(models.the_likelihood(model).mass_posteriors().values()))
        pulls += list((mean - np.log10(mass)) / error)
    return ranks, np.array(pulls)


def sigma8_ranks(folder, size, seed):
    """Of mock samples of 100 concentrations, each sample with its own error of the model."""
    rng, grid, ranks = np.random.default_rng(seed), np.linspace(0.55, 1.2, 27), []
    for truth in rng.uniform(0.55, 1.2, size):
        z, listed = rng.uniform(0.1, 0.4, 100), 10 ** rng.uniform(13, 14.5, 100)
        mass_noise, c_noise = rng.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], 100).T
        haloes = (
            brute_force.universe(**FIDUCIAL),
            listed * np.exp(-0.25 * mass_noise),
            z,
            truth / 0.8,
        )
        mean, error = concentrations.extended(*haloes), concentrations.extended_error(*haloes)
        c = mocks.positive_normal(rng, mean * np.exp(error * rng.normal()), 1 / 3) + 0.8 * c_noise
        table = models.write_csv(
            folder / "c.csv",
            z=z,
            mass=listed,
            mass_err=0.25 * listed,
            c=c,
            c_err=0.8,
            correlation=-0.5,
        )
        model = models.build(
            "ClusterConcentrations",
            {"catalogue": table, "mdef": "200c", "mass_unit": "Msun"},
            **models.free("sigma8"),
        )
        ranks.append(
            posterior_rank(grid, [models.ln_like(model, sigma8=value) for value in grid], truth)
        )
    return ranks
