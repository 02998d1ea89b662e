"""Steps through Cobaya."""

import resource

import numpy as np
from cobaya.model import get_model

from . import peers
from .timing import COSMOLOGY, RNG, milliseconds, new_values, sampled_model, step, versus
from support import SHARED, budget, models

MASS, REDSHIFTS = np.geomspace(1e13, 2e15, 50), np.linspace(0, 1.5, 10)
RELATION = ("signal_amplitude", "signal_slope", "signal_evolution", "signal_scatter")
SIZES = (10, 100, 1000)


def concentration(folder):
    """c on 50 masses x 10 redshifts, with every parameter new."""
    ours = {}
    for mdef in ("200c", "500c"):

        def score(_self=None, mdef=mdef):
            return _self.provider.get_concentration(MASS[:, None], REDSHIFTS, mdef)[0, 0]

        info = models.info("ClusterShear", **models.free(*COSMOLOGY))
        info["likelihood"] = {"user": {"external": score, "requires": {"concentration": None}}}
        ours[mdef] = step(get_model(info))
        peer = milliseconds(
            lambda values, mdef=mdef: peers.colossus_concentrations(values, MASS, REDSHIFTS, mdef),
            new_values,
        )
        yield versus(mdef, ours[mdef], "colossus diemer19", peer)
    peer = milliseconds(
        lambda values: peers.ccl_concentrations(values, MASS, REDSHIFTS), new_values
    )
    yield versus("200c", ours["200c"], "CCL diemer15", peer)
    yield f"500c costs {ours['500c'] / ours['200c']:.2f} times 200c"


def extremes(folder):
    """The SPT likelihood."""
    model = sampled_model("ExtremeClusters", models.SPT, "f_NL", "mass_bias")
    scored = models.the_likelihood(model).likelihood.windows[0].clusters
    whole = step(model)
    for convert, name in ((True, "colossus in M500c"), (False, "colossus with no mass conversion")):
        peer = milliseconds(
            lambda values, convert=convert: peers.colossus_extremes(
                values, np.exp(scored.value), scored.z, convert
            ),
            new_values,
        )
        yield versus("every parameter new", whole, name, peer)
    for name in ("f_NL", "mass_bias"):
        yield versus(f"a step in {name}", step(model, [name]), "a whole step", whole)
    for block, options in (
        ("mass_function", {"skewness": "spectrum"}),
        ("mass_function", {"model": "tinker08"}),
        ("concentration", {"model": "diemer19"}),
    ):
        other = sampled_model("ExtremeClusters", models.SPT, **{block: options})
        yield f"with {options}: {step(other):.3g} ms"


def detections(folder):
    """The whole SPT survey, and 100,000 detections."""
    if SHARED.is_dir():
        model = sampled_model("ExtremeDetections", models.SPT_SZ, "f_NL", *RELATION)
        ten = step(sampled_model("ExtremeClusters", models.SPT, "f_NL", "mass_bias"))
        yield f"376 SPT candidates: {(whole := step(model)):.3g} ms; ten masses {ten:.3g} ms"
        for name in ("f_NL", "signal_amplitude", "signal_scatter"):
            yield versus(f"a step in {name}", step(model, [name]), "a whole step", whole)
    size, before = 100_000, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    z = RNG.uniform(0.25, 1.6, size)
    columns = {"signal": 5 * (1 + RNG.pareto(2.5, size)), "z": z, "z_err": 0.02 * (1 + z)}
    options = {"catalogue": models.write_csv(folder / "found.csv", **columns), "threshold": 5}
    options |= {"area_deg2": 41000, "z_edges": [0.25, 2]}
    taken = step(sampled_model("ExtremeDetections", options, *RELATION))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield f"100,000 detections: {taken:.3g} ms; peak {peak / 1024:.0f} MB, from {before / 1024:.0f}"


def _power_law(mass, z, cosmo, signal_amplitude, signal_slope, signal_evolution):
    evolution = signal_evolution * np.log(cosmo.hubble(z) / cosmo.hubble(0.6))
    return np.log(signal_amplitude) + signal_slope * np.log(mass * cosmo.h / 3e14) + evolution


def any_survey(folder):
    """Planck, and SPT through a user's function, each over the built-in SPT step."""
    planck = {"dataset": "planck_sz", "path": str(SHARED)}
    fixed = {"mass_bias": 0.62, "signal_amplitude": 0.65, "signal_scatter": 0.17}
    surveys = {
        "SPT": sampled_model("ExtremeDetections", models.SPT_SZ, "f_NL", *RELATION),
        "a user's function": sampled_model(
            "ExtremeDetections", models.SPT_SZ | {"relation": _power_law}, "f_NL", *RELATION
        ),
        "Planck": sampled_model("ExtremeDetections", planck, "f_NL", "signal_slope", **fixed),
    }
    for job, moving in (
        ("every parameter new", None),
        ("a step in the relation", ["signal_slope"]),
    ):
        rounds = [[step(each, moving, 0.3) for each in surveys.values()] for _ in range(5)]
        times = dict(zip(surveys, np.median(rounds, axis=0), strict=True))
        parts = (f"{name} {x:.3g} ms ({x / times['SPT']:.2f})" for name, x in times.items())
        yield f"{job}: {', '.join(parts)}"


def error_budget(folder):
    """What the error budget costs, as a share of a step with every parameter new."""
    jobs = {"ten masses": ("ExtremeClusters", models.SPT, "mass_bias")}
    if SHARED.is_dir():
        jobs["SPT-SZ"] = ("ExtremeDetections", models.SPT_SZ, *RELATION)
    for area, amplitude in ((800, 4.1), (10_000, 4.1), (41_000, 6.5), (41_000, 26)):
        found = budget.detections(RNG, area, amplitude, 0.02)
        columns = {"signal": found.value, "z": found.z, "z_err": found.z_error}
        models.write_csv(path := folder / f"{len(found)}.csv", **columns)
        fields = models.write_csv(
            folder / f"{len(found)}_fields.csv",
            field=["all"],
            area_deg2=area,
            depth=amplitude / 4.1,
        )
        options = {"catalogue": str(path), "fields": fields, "threshold": 5, "z_edges": [0.3, 1.35]}
        jobs[f"{len(found)} detections"] = ("ExtremeDetections", options, *RELATION)
    for name, job in jobs.items():
        exact, whole = (step(sampled_model(*job, "f_NL", exact=each)) for each in (True, False))
        yield f"{name}: {whole:.3g} ms, and {exact:.3g} without: {1 - exact / whole:.0%}"


def uneven_lenses(folder):
    """200 lenses of ten radii: with one long profile, and with a short or a long N(z)."""
    for longest, planes in ((10, 100), (200, 100), (10, 30_000)):
        radius = np.concatenate([np.geomspace(2, 15, size) for size in (longest, *[10] * 199)])
        columns = {"name": np.repeat(range(200), [longest, *[10] * 199]), "radius": radius}
        shear, z = RNG.normal(0.12 / radius, 0.015), np.linspace(0.01, 3, planes)
        options = {
            "catalogue": models.write_csv(folder / "c.csv", **_clusters(200)),
            "profiles": models.write_csv(folder / "p.csv", **columns, shear=shear, shear_err=0.015),
            "sources": models.write_csv(folder / "nz.csv", z=z, counts=z * z * np.exp(-z)),
            **{
                "mdef": "500c",
                "mass_unit": "Msun",
                "radius_unit": "arcmin",
                "eddington_corrected": True,
            },
        }
        taken = step(sampled_model("ClusterShear", options))
        yield f"longest {longest} radii, N(z) of {planes} rows: {taken:.3g} ms"


def through_camb(folder):
    """The SPT likelihood through CAMB."""
    names = ("sigma8", "w", "f_NL", "mass_bias")
    info = models.info("ExtremeClusters", models.SPT, cosmology=models.CAMB, **models.free(*names))
    model = get_model(info | {"timing": True})
    whole = step(model, ["w"], seconds=5)
    ours = sum(each.timer.get_time_avg() for each in model.components if "cmemu" in each.get_name())
    yield f"a step in w: {whole:.0f} ms, of which our components take {1e3 * ours:.2g} ms"
    model = get_model(info)
    for name in ("sigma8", "f_NL"):
        yield f"a step in {name}: {step(model, [name]):.3g} ms"


def with_bao_and_supernovae(folder):
    """The extremes, the CMB prior, DESI and Union3, from theta and As, with every parameter new."""
    blocks, times = models.example("spt_fnl_w_desi"), []
    others = {name: None for name in blocks["theory"] if name not in models.FAST}
    for cosmology, seconds in ((models.FAST, 1), (models.CAMB, 6)):
        model = get_model(blocks | {"theory": cosmology | others})
        times.append(milliseconds(model.logposterior, model.prior.reference, seconds))
    yield versus("FastCosmology", times[0], "camb", times[1])


def _clusters(size):
    mass = 5e14 * np.exp(RNG.exponential(0.3, size))
    return {
        "name": np.arange(size),
        "z": RNG.uniform(0.25, 1, size),
        "mass": mass,
        "mass_err": 0.15 * mass,
    }


def scaling(folder):
    """Every parameter new, for 10, 100 and 1000 clusters."""
    common = {"mdef": "500c", "mass_unit": "Msun"}
    times = {"ExtremeClusters": [], "ClusterConcentrations": [], "ClusterShear": []}
    for size in SIZES:
        catalogue = models.write_csv(
            folder / "c.csv", **_clusters(size), c=RNG.uniform(2, 4, size), c_err=0.8
        )
        radius = np.tile(np.geomspace(2, 15, 10), size)
        profiles = models.write_csv(
            folder / "p.csv",
            name=np.repeat(np.arange(size), 10),
            radius=radius,
            shear=RNG.normal(0.12 / radius, 0.015),
            shear_err=0.015,
        )
        options = {
            "ExtremeClusters": models.survey(
                catalogue, top=size, area_deg2=20000, check_completeness=False
            ),
            "ClusterConcentrations": common | {"catalogue": catalogue},
            "ClusterShear": common
            | {
                "catalogue": catalogue,
                "profiles": profiles,
                "radius_unit": "arcmin",
                "z_source": 1.5,
                "eddington_corrected": True,
            },
        }
        for name, each in options.items():
            times[name].append(step(sampled_model(name, each)))
        blind = sampled_model("ClusterShear", options["ClusterShear"] | {"catalogue_masses": False})
        times.setdefault("ClusterShear without masses", []).append(step(blind))
    for name, each in times.items():
        yield f"{name}: " + ", ".join(f"{value:.3g}" for value in each) + " ms"


def lensing(folder):
    """The lensing data sets, with every parameter new."""
    yield f"CLASH: {step(sampled_model('ClusterConcentrations', {'dataset': 'clash'})):.3g} ms"
    if SHARED.is_dir():
        for names in (("mass_bias", "lensing_bias"), ("mass_bias",)):
            model = sampled_model("ClusterShear", models.MEGACAM, *names)
            yield f"19 SPT profiles, {names}: {step(model):.3g} ms; {step(model, names):.3g} ms"
        model = sampled_model(
            "ClusterShear", models.DES | {"miscentring_scale": 0.2}, miscentred_fraction=0.25
        )
        yield f"12 DES stacks, with miscentring and the two-halo term: {step(model):.3g} ms"


def memory(folder):
    """Resident memory along 1e5 distinct points."""
    model = sampled_model("ExtremeClusters", models.SPT, "f_NL", "mass_bias")
    names = list(model.parameterization.sampled_params())
    peaks = []
    for steps in (10_000, 90_000):
        for _ in range(steps):
            model.logposterior(new_values(names))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    yield "peak after 1e4 points {:.1f} MB, after 1e5 {:.1f} MB".format(*peaks)


# Memory comes first, before the peers have raised the peak.
SECTIONS = [memory, concentration, extremes, detections, error_budget, through_camb]
SECTIONS += [scaling, lensing, uneven_lenses]
SECTIONS += [with_bao_and_supernovae, any_survey] if SHARED.is_dir() else []
