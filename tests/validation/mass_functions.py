"""The mass functions and the corrections for f_NL, against N-body data."""

import itertools
from functools import partial

import numpy as np
from colossus.cosmology import cosmology
from colossus.lss import mass_function as their_fits

from cobaya_cmemu import Cosmology, concentration, mass_function
from cobaya_cmemu.concentration.colossus_interface import named_parameters
from cobaya_cmemu.cosmology.parameters import PARAMETER_NAMES
from cobaya_cmemu.mass_function.multiplicity import MULTIPLICITIES
from cobaya_cmemu.training import dark_quest

from oracles import simulations
from support import FIDUCIAL, ROOT, SHARED
from support.models import CLUSTER_FITS

# Surveys of clusters count haloes up to this dn/dln M, per Mpc^3.
COMMONEST = 1e-5
CALIBRATED = ("castro23", "tinker08", "despali16", "bocquet16")
CONVERSIONS = ("diemer19", "child18", "ishiyama21")


def _dark_quest(size, densest=simulations.RARE[1]):
    """As `simulations.mira_titan`, in M200m, at the first of the suite's own cosmologies."""
    darkemu = dark_quest.load_emulator()
    counts, holder, found = darkemu.hmf.hmf_gp(), darkemu.cosmo_util.cosmo_class(), []
    for values in counts.xdata[:size]:
        holder.set_cosmology(values)
        counts.set_cosmology(holder)
        cosmo = dark_quest.cosmology(values, ROOT / "build/camb")
        parameters = {name: getattr(cosmo, name) for name in PARAMETER_NAMES}
        for z in (0, 0.25, 0.5, 1.0, 1.4):
            density = counts.get_dndM(z) * counts.Mlist * cosmo.h**3
            found.append(simulations.rare(parameters, z, counts.Mlist / cosmo.h, density, densest))
    return found


def n_body(folder):
    """ln(model / N-body) as mean +- sd and rms, where dn/dlnM is 1e-9 to 1e-7 per Mpc^3."""
    suites = {
        "Mira-Titan": (simulations.mira_titan(200, seed=1), "200c"),
        "Dark Quest": (_dark_quest(40), "200m"),
    }
    for model in CLUSTER_FITS:
        cells = []
        for name, (simulated, mdef) in suites.items():

            def ours(parameters, mass, z, model=model, mdef=mdef):
                cosmo = Cosmology.emulated(**parameters)
                return mass_function.dn_dlnM(cosmo, mass, z, mdef, model=model)

            ln_ratio = simulations.ln_ratios(simulated, ours)
            rms = np.sqrt(np.mean(ln_ratio**2))
            cells.append(f"{name} {ln_ratio.mean():+.2f} +- {ln_ratio.std():.2f} ({rms:.2f})")
        yield f"{model}: {'; '.join(cells)}"


def _modes(references, mdef, model):
    """The three terms that best turn a fit into the reference, at each of its cosmologies."""
    found = []
    for parameters, rows in itertools.groupby(references, lambda row: row[0]):
        cosmo, terms, residuals = Cosmology.emulated(**parameters), [], []
        for _, z, mass, density in rows:
            virial = concentration.relation(cosmo).convert_mass(mass, z, mdef, "vir")
            terms += [[1, np.log(each / 5e14), np.log((1 + z) / 1.6)] for each in virial]
            residuals += list(
                np.log(density / mass_function.dn_dlnM(cosmo, mass, z, mdef, model=model))
            )
        found.append(np.linalg.lstsq(terms, residuals)[0])
    return found


def _in_500c(model, concentrations="extended"):
    """A fit at one cosmology, in the form of a simulation."""
    abundance = mass_function.HaloAbundance(
        Cosmology.emulated(**FIDUCIAL),
        mass_function.MassFunctionModel(model),
        concentration.load_model(concentrations),
    )
    mass = np.geomspace(2e13, 3e15, 60)
    return [
        simulations.rare(FIDUCIAL, z, mass, abundance.dn_dlnM(mass, z, "500c"), COMMONEST)
        for z in (0, 0.25, 0.5, 1.0, 1.4)
    ]


def model_error(folder):
    """The widths of abundance_bias, abundance_slope and abundance_evolution, for each fit."""
    mira_titan, dark_quest = simulations.mira_titan(200, 1, COMMONEST), _dark_quest(40, COMMONEST)
    for model in CLUSTER_FITS:
        others = [each for each in CALIBRATED if each != model]
        references = {
            "Mira-Titan": _modes(mira_titan, "200c", model),
            "Dark Quest": _modes(dark_quest, "200m", model),
            "calibrated fits": [_modes(_in_500c(each), "500c", model)[0] for each in others],
        }
        variances = {name: np.mean(np.square(each), 0) for name, each in references.items()}
        total = np.mean(list(variances.values()), 0)
        if MULTIPLICITIES[model].only_virial:
            converted = [_modes(_in_500c(model, each), "500c", model)[0] for each in CONVERSIONS]
            variances["concentrations"] = np.mean(np.square(converted), 0)
            total += variances["concentrations"]
        parts = "; ".join(f"{name} {np.sqrt(each).round(2)}" for name, each in variances.items())
        yield f"{model}: {np.sqrt(total).round(2)}, from {parts}"


def f_NL_factor(folder):
    """The rms and worst error of N(>M, f_NL) / N(>M, 0) against simulations."""
    cosmo = Cosmology.emulated(**simulations.F_NL_COSMOLOGY)
    corrections = [
        {"non_gaussianity": name} for name in ("log_edgeworth", "lmsv", "maggiore_riotto")
    ]
    for choices in [*corrections, {"skewness": "spectrum"}]:
        ours = partial(mass_function.dn_dlnM, cosmo, **choices)
        errors = simulations.f_NL_errors(lambda mass, z, f_NL, ours=ours: ours(mass, z, f_NL=f_NL))
        yield f"{choices}: {np.sqrt(np.mean(errors**2)):.1%}, {np.abs(errors).max():.0%}"
    for model in ("castro23", "tinker08", "despali16", "bocquet16"):
        ours = partial(mass_function.dn_dlnM, cosmo, model=model)
        errors = simulations.f_NL_errors_by_abundance(
            lambda mass, z, f_NL, ours=ours: ours(mass, z, "500c", f_NL)
        )
        yield f"{model} in 500c: {np.sqrt(np.mean(errors**2)):.1%}"


def running_factor(folder):
    """The error in N(>M, f_NL) / N(>M, 0) against simulations with a running f_NL."""
    cosmo = Cosmology.emulated(**simulations.F_NL_COSMOLOGY)
    errors = simulations.running_errors(
        lambda m, z, *f: mass_function.dn_dlnM(cosmo, m, z, "vir", *f)
    )
    yield f"{np.sqrt(np.mean(errors**2)):.1%} rms, and {np.abs(errors).max():.0%} at worst"


def early_galaxies(folder):
    """ln(model / fit), for 1e8 to 1e12 Msun, z = 6 to 15 and dn/dlnM above 1e-7.

    First comes its span, then its rms and its largest size in units of the model's stated error.
    """
    cosmology.setCosmology("planck15", {"persistence": ""})
    cosmo, mass = Cosmology.emulated(**named_parameters("planck15")), np.geomspace(1e8, 1e12, 30)
    for fit, mdef in (("reed07", "fof"), ("yung24", "vir"), ("yung25", "vir")):
        for model in ("castro23", "sheth_tormen", "yung24"):
            ln_ratios, errors, (a, b, c) = [], [], MULTIPLICITIES[model].error
            for z in (6, 9, 12, 15):
                theirs = cosmo.h**3 * their_fits.massFunction(
                    mass * cosmo.h, z, mdef=mdef, model=fit, q_out="dndlnM"
                )
                common = mass[theirs > 1e-7]
                ours = mass_function.dn_dlnM(cosmo, common, z, model=model)
                ln_ratios += np.log(ours / theirs[theirs > 1e-7]).tolist()
                tilt = b * np.log(common / 1e9)
                errors += np.sqrt(a**2 + tilt**2 + (c * np.log((1 + z) / 1.6)) ** 2).tolist()
            pulls = np.abs(ln_ratios) / errors
            yield (
                f"{model} over {fit}: {min(ln_ratios):+.2f} to {max(ln_ratios):+.2f}; "
                f"{np.sqrt(np.mean(pulls**2)):.1f} and {pulls.max():.1f} sd"
            )


SECTIONS = [
    n_body,
    model_error,
    early_galaxies,
    *([f_NL_factor, running_factor] if SHARED.is_dir() else []),
]
