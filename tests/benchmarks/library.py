"""Calls of the library."""

import itertools
import os
import subprocess
import time

import numpy as np
from astropy.table import Table
from scipy.interpolate import CubicSpline, RectBivariateSpline
from scipy.special import logsumexp

from cobaya_cmemu import (
    Catalogue,
    Cosmology,
    MassConventions,
    concentration,
    extremes,
    mass_function,
    nfw,
)
from cobaya_cmemu.concentration.mass_definitions import mass_definition
from cobaya_cmemu.extremes.rarity import rarest_first
from cobaya_cmemu.io.catalogue import read_catalogue
from cobaya_cmemu.numerics.arrays import ln_sum
from cobaya_cmemu.numerics.interpolation import MassRedshiftTable, Splines
from cobaya_cmemu.observables.masses import MassParameters
from cobaya_cmemu.training import coyote, nfw_fit

from . import peers
from .timing import RNG, milliseconds, new_values, versus
from oracles import ccl, mocks
from support import FIDUCIAL, models

COSMO = Cosmology.emulated(**FIDUCIAL)


def cosmologies(folder):
    """A new cosmology."""
    ours = milliseconds(lambda values: Cosmology.emulated(**values), new_values)
    yield versus(
        "emulated",
        ours,
        "from_camb",
        milliseconds(lambda values: Cosmology.from_camb(**values), new_values),
    )


def arrays(folder):
    """One halo, and a million, each at its own redshift."""
    relation = concentration.relation(COSMO)
    jobs = {
        "sigma": COSMO.sigma,
        "c200c": relation.mean,
        "c500c": lambda mass, z: relation.mean(mass, z, "500c"),
        "dn/dlnM in 500c": lambda mass, z: mass_function.dn_dlnM(COSMO, mass, z, "500c"),
        "reduced shear": lambda mass, z: nfw.reduced_shear(1.0, mass, 4.0, z, COSMO, 2.5),
    }
    many = 10 ** RNG.uniform(12, 15.5, 10**6), RNG.uniform(0, 2, 10**6)
    for name, job in jobs.items():
        one, million = (
            milliseconds(lambda _, job=job, x=x: job(*x), seconds=0.3) for x in ((1e14, 0.5), many)
        )
        yield f"{name}: {one:.2g} ms, {million:.0f} ms"


def interpolation(folder):
    """Our look-ups on even grids against scipy's, built anew and used once, as in a step."""
    knots, x = np.linspace(25, 39, 47), RNG.uniform(30, 37, (24, 48))
    values, ln1pz = RNG.normal(size=(2, 24, 47)), RNG.uniform(0, 1.3, (24, 1))

    def with_scipy(_):
        return [CubicSpline(knots, values[:, row], axis=1)(x[row]) for row in range(24)]

    ours = milliseconds(lambda _: Splines.through(knots, values)(x))
    yield versus("a spline for each of 24 rows", ours, "CubicSpline", milliseconds(with_scipy))
    rows, table = 0.2 * np.arange(8), values[0, :8]
    ours = milliseconds(lambda _: MassRedshiftTable.from_values(knots, 0.2, table, table)(x, ln1pz))

    def with_fitpack(_):
        spline = RectBivariateSpline(rows, knots, table, kx=1, ky=2)
        return spline.ev(ln1pz, x), spline.ev(ln1pz, x, dy=1)

    yield versus("a table and its slope", ours, "RectBivariateSpline", milliseconds(with_fitpack))
    ours, peer = (
        milliseconds(lambda _, f=f: f(x, axis=0), seconds=0.2) for f in (ln_sum, logsumexp)
    )
    yield versus("ln of a sum", ours, "logsumexp", peer)


def emulator(folder):
    """The coyote emulator, and the profile fitter."""
    model, training = concentration.load_model("coyote"), coyote.training_set()
    designed = itertools.cycle([coyote.cosmology(name) for name in coyote.design()])
    for job, work in (
        ("a new cosmology's relation, with its checks", model),
        ("the same, and c at one mass", lambda cosmo: model(cosmo).mean(1e14, 0.5)),
    ):
        yield f"{job}: {1e3 * milliseconds(work, lambda: next(designed)):.0f} microseconds"
    yield f"training on 37 models: {milliseconds(lambda _: training.train('')):.0f} ms"
    haloes = [mocks.nfw_particles(RNG, 1e14, 4, 0.96, 1e11) for _ in range(1000)]
    fitting = milliseconds(
        lambda _: nfw_fit.fit_haloes(
            [nfw_fit.particle_shells(each, 1e11, COSMO, 0) for each in haloes], COSMO, 0
        )
    )
    yield f"fitting 1000 haloes of 1000 particles: {fitting:.0f} ms"


def extreme_values(folder):
    """Set EVSTATS_PYTHON to a Python that has evstats, to time that too."""
    windows = list(itertools.pairwise(np.linspace(0.1, 2.1, 11)))
    quantiles = [0.025, 0.16, 0.5, 0.84, 0.975]
    ours = milliseconds(
        lambda _: [extremes.on_light_cone(COSMO, *each).ppf(quantiles) for each in windows]
    )
    if python := os.environ.get("EVSTATS_PYTHON"):
        printed = subprocess.run(
            [python, "-c", peers.EVSTATS], capture_output=True, check=True
        ).stdout
        yield versus("bands for 10 windows", ours, "evstats", float(printed))
    else:
        yield f"bands for 10 windows: {ours:.3g} ms"
    largest = extremes.in_box(COSMO, 1e7, 0)
    yield f"1e4 mock maxima: {milliseconds(lambda _: extremes.mock_maxima(largest, 10_000)):.0f} ms"
    maxima = np.log(largest.rvs(10_000, 0))
    yield f"their GEV fit: {milliseconds(lambda _: extremes.fit_gev(maxima)):.0f} ms"
    rareness = milliseconds(lambda _: extremes.rareness(COSMO, 1e15, 1, mdef="500c", scatter=0.2))
    yield f"rareness: {rareness:.2g} ms"


def profiles(folder):
    """Delta Sigma for 100 clusters x 15 radii."""
    radius, mass, z = (
        np.geomspace(0.2, 10, 15),
        10 ** RNG.uniform(14, 15.3, 100),
        RNG.uniform(0.1, 1, 100),
    )
    theirs = ccl.cosmology(**FIDUCIAL)

    def ours(**extras):
        return milliseconds(
            lambda _: nfw.delta_sigma(radius, mass[:, None], 4.0, z[:, None], COSMO, **extras)
        )

    yield versus(
        "NFW", ours(), "CCL", milliseconds(lambda _: peers.ccl_delta_sigma(theirs, radius, mass, z))
    )
    yield (
        "with miscentring and the two-halo term: "
        f"{ours(miscentring=nfw.Miscentring(0.2, 0.3), two_halo=True):.2g} ms"
    )


def tables(folder):
    """Reading a catalogue of 1e6 rows."""
    size = 10**6
    columns = {
        "name": [f"Cl {i}" for i in range(size)],
        "z": RNG.uniform(0.1, 2, size),
        "mass": RNG.uniform(1, 9, size),
        "mass_err": np.full(size, 0.3),
    }
    models.write_csv(folder / "big.csv", **columns)
    Table(columns).write(folder / "big.fits")
    for name in ("big.csv", "big.fits"):
        reading = milliseconds(
            lambda _, name=name: read_catalogue(folder / name, mdef="500c", mass_unit="1e14 Msun"),
            seconds=0,
        )
        yield f"{name}: {reading / 1e3:.1f} s"
    options = models.survey(folder / "big.csv", mass_unit="1e14 Msun", eddington_corrected=True)
    starting = milliseconds(lambda _: models.build("ExtremeClusters", options), seconds=0)
    yield f"ExtremeClusters' whole start-up on it: {starting / 1e3:.1f} s"


def mixed_definitions(folder):
    """Setting up a likelihood on 20,000 rows in four mass definitions."""
    size = 20_000
    columns = {"z": RNG.uniform(0.25, 2, size), "mass": RNG.uniform(2e14, 9e14, size)}
    columns |= {"mass_err": 4e13, "mdef": RNG.choice(["200c", "500c", "200m", "vir"], size)}
    table = models.write_csv(folder / "mixed.csv", **columns)
    options = models.survey(table, mdef=None, eddington_corrected=True, statistic="lower_limit")
    yield f"{milliseconds(lambda _: models.build('ExtremeClusters', options)) / 1e3:.2f} s"


def twins(folder):
    """Each of our three ways to count haloes, at the job of another."""
    abundance, definition = mass_function.HaloAbundance, mass_definition("500c")
    mass, z = 4e14 * np.exp(RNG.exponential(0.3, 300)), RNG.uniform(0.25, 1.5, 300)
    clusters = Catalogue.from_arrays(z, mass, 0.15 * mass, "500c")
    survey = extremes.Survey(20000, [0.25, 2], top=300, check_completeness=False)
    (window,) = extremes.ExtremesLikelihood(clusters, survey, MassConventions(False)).windows
    choices, relation = mass_function.MassFunctionModel(), MassParameters()
    counter = window.counter(np.array([window.threshold]), choices)

    def fresh():
        return Cosmology.emulated(**new_values())

    def distribution(cosmo):
        return extremes.on_light_cone(cosmo, 0.25, 2, 20000, mdef=definition.name, scatter=0.15)

    def every_threshold(cosmo):
        return window.counter(np.arange(np.log(1e13), 37, 0.02), choices)(
            abundance(cosmo), relation
        )

    def singly(cosmo):
        return [
            extremes.rareness(cosmo, *x, mdef="500c", scatter=0.15)
            for x in zip(mass, z, strict=True)
        ]

    def tabulated(cosmo):
        return rarest_first(cosmo, clusters, MassConventions(False))

    one_count = milliseconds(lambda cosmo: counter(abundance(cosmo), relation), fresh)
    whole = milliseconds(distribution, fresh)
    yield versus("one count in a chain, by Integrals", one_count, "count_haloes", whole)
    yield versus(
        "a whole distribution, by count_haloes",
        whole,
        "Integrals",
        milliseconds(every_threshold, fresh),
    )
    yield versus(
        "the rareness of 300 clusters, by a table",
        milliseconds(tabulated, fresh),
        "one by one",
        milliseconds(singly, fresh),
    )


def halo_model(folder):
    """CCL's default halo model on our c and on its own, and the cost of a new cosmology."""
    import pyccl

    from cobaya_cmemu.adapters.ccl import Concentration

    def host():
        values = {"Omega_c": RNG.uniform(0.24, 0.27), "Omega_b": 0.05, "h": 0.68, "n_s": 0.96}
        return pyccl.Cosmology(**values, sigma8=0.8, transfer_function="eisenstein_hu")

    calculator = pyccl.halos.HMCalculator(
        mass_function="Tinker10", halo_bias="Tinker10", mass_def="200c"
    )
    times = []
    for _ in range(7):
        cosmo = host()
        cosmo.compute_sigma()
        for c in (Concentration(), pyccl.halos.ConcentrationDiemer15()):
            profile, start = (
                pyccl.halos.HaloProfileNFW(mass_def="200c", concentration=c),
                time.process_time(),
            )
            pyccl.halos.halomod_Pk2D(cosmo, calculator, profile)
            times.append(time.process_time() - start)
    yield "P(k, a): {:.2f} s; on Diemer15 {:.2f} s".format(
        *np.median(np.reshape(times, (-1, 2)), axis=0)
    )
    ours = Concentration()
    yield f"a new cosmology: {milliseconds(lambda new: ours(new, 1e14, 0.8), host):.2f} ms"


SECTIONS = [
    halo_model,
    twins,
    mixed_definitions,
    cosmologies,
    arrays,
    interpolation,
    emulator,
    extreme_values,
    profiles,
    tables,
]
