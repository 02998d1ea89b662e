"""Three kinds of survey, as a user would describe them, and independent mocks of each."""

from functools import cache

import numpy as np
from astropy.table import Table
from cobaya.model import get_model
from scipy.interpolate import CubicSpline

from . import FIDUCIAL, SHARED, calibration, models, redshifts
from oracles import brute_force, surveys

BEAMS, DEPTHS = np.array([1.0, 2.5]), np.array([1.25, 0.85])


def matched_filter(mass, z, cosmo, field, amplitude, slope):
    """The noise grows with the cluster's size, and differs between the fields as their beams do."""
    hubble, distance = cosmo.hubble(z) / cosmo.H0, cosmo.angular_diameter_distance(z) / 1000
    size = 2.8 * (mass / 3e14 / hubble**2) ** (1 / 3) / distance
    flux = amplitude * (mass / 3e14) ** slope * hubble ** (2 / 3) / distance**2
    return np.log(flux / (1 + (size / BEAMS[field]) ** 2) ** 0.6 / BEAMS[field])


def flux(mass, z, cosmo, amplitude, slope):
    distance = cosmo.angular_diameter_distance(z) * (1 + z) ** 2 / 1000
    luminosity = (mass / 3e14) ** slope * (cosmo.hubble(z) / cosmo.H0) ** 2
    return np.log(1e-13 * amplitude * luminosity / distance**2)


def richness(mass, z, cosmo, amplitude, slope):
    return np.log(amplitude * (mass / 3e14) ** slope / (1 + mass / 2e15) ** 0.3 / (1 + z) ** 0.3)


def wider_when_light(mass, z, cosmo):
    return (mass / 3e14) ** -0.1 * (1 + z) ** 0.3


# The options, the parameters, and the lightest halo that a mock needs at each z.
KINDS = {
    "matched filter": (
        {"relation": matched_filter, "threshold": 5, "z_edges": [0.05, 1.6], "search_freedom": 0},
        {"amplitude": 20, "slope": 1.7, "signal_scatter": 0.2},
        lambda z: 4e13,
    ),
    "flux": (
        {"relation": flux, "threshold": 8e-13, "z_edges": [0.02, 1.0]},
        {"amplitude": 20, "slope": 1.6, "signal_scatter": 0.3},
        lambda z: 1.3e14 * z**1.25,
    ),
    "richness": (
        {"relation": richness, "scatter_relation": wider_when_light, "noise": "poisson"}
        | {"threshold": 40, "z_edges": [0.1, 0.9]},
        {"amplitude": 60, "slope": 0.85, "signal_scatter": 0.2},
        lambda z: 1.2e13,
    ),
}
FOLLOW_UP = {"followup_bias": 0.9, "followup_scatter": 0.2, "followup_correlation": 0.5}


class Background:
    """What a relation asks of a cosmology, straight from CAMB."""

    def __init__(self, world):
        z, self.H0 = np.linspace(0, 3, 300), 100 * world.h
        self.hubble = CubicSpline(z, world.results.hubble_parameter(z))
        self.angular_diameter_distance = CubicSpline(z, world.results.angular_diameter_distance(z))


def ln_true_signal(kind, world, **changes):
    """The mean and the scatter of ln S, as functions of mass, z and field."""
    (options, params, _), cosmo = KINDS[kind], Background(world)
    *own, scatter = (params | changes).values()

    def mean(mass, z, field):
        if kind == "matched filter":
            return matched_filter(mass, z, cosmo, field, *own) + np.log(DEPTHS[field])
        return options["relation"](mass, z, cosmo, *own)

    factor = options.get("scatter_relation", lambda *_: 1)
    return mean, lambda mass, z, field: scatter * factor(mass, z, cosmo)


@cache
def _sky(kind):
    world, (options, _, lightest) = brute_force.universe(**FIDUCIAL), KINDS[kind]
    haloes = surveys.haloes_of(world, calibration.true_concentration())
    return surveys.Sky(haloes, options["z_edges"], lightest), ln_true_signal(kind, world)


def mock_tables(kind, folder, rng, area, followed=0, errors="gaussian"):
    """The options of ExtremeDetections and of ClusterMasses, for a mock at the fiducial point."""
    (sky, (mean, scatter)), options = _sky(kind), dict(KINDS[kind][0])
    mass, z = sky.draw(rng, area)
    field, u = (rng.random(len(z)) < 0.6).astype(int), rng.normal(size=len(z))
    true, columns = np.exp(mean(mass, z, field) + scatter(mass, z, field) * u), {"z": z}
    if kind == "matched filter":
        names = np.array(["north", "south"])
        columns |= {"signal": rng.normal(true) * (true > 2), "field": names[field]}
        table = {"field": names, "area_deg2": area * np.array([0.4, 0.6]), "depth": DEPTHS}
        options["fields"] = models.write_csv(folder / "fields.csv", **table)
    elif kind == "flux":
        # Photons are counted, and the exposure varies over the sky.
        per_photon = 2e-14 * rng.lognormal(0, 0.3, len(z))
        signal = rng.normal(true, np.sqrt(true * per_photon))
        columns |= {"signal": signal, "signal_err": np.sqrt(np.abs(signal) * per_photon)}
    else:
        columns["signal"] = rng.poisson(true)
    options |= {} if "fields" in options else {"area_deg2": area}
    found = np.flatnonzero(columns["signal"] >= options["threshold"])
    names = np.array([f"cluster {number}" for number in range(len(found))])
    listed = {key: each[found] for key, each in columns.items()}
    options["catalogue"] = models.write_csv(folder / "found.csv", name=names, **listed)
    if not followed:
        return options, None
    chosen = rng.choice(len(found), followed, replace=False)
    bias, width, rho = FOLLOW_UP.values()
    own = rho * u[found][chosen] + np.sqrt(1 - rho**2) * rng.normal(size=followed)
    seen = bias * mass[found][chosen] * np.exp(width * own)
    if errors == "gaussian":
        seen, error = rng.normal(seen, 1.2e14), np.full(followed, 1.2e14)
    else:
        seen = seen * rng.lognormal(0, 0.1, followed)
        error = 0.1 * seen
    table = models.write_csv(folder / "masses.csv", name=names[chosen], mass=seen, mass_err=error)
    return options, {"catalogue": table, "errors": errors, "mdef": "500c", "mass_unit": "Msun"}


def run(kind, options, masses=None, **changes):
    """The input of a run at the truth, with any changes of `models.info`'s arguments."""
    params = KINDS[kind][1] | (FOLLOW_UP if masses else {}) | changes
    info = models.info("ExtremeDetections", options, **params)
    info["likelihood"] |= {"cmemu_likelihoods.ClusterMasses": masses} if masses else {}
    return info


# Areas that hold about 5,000 clusters.
AREAS = {"matched filter": 7000, "flux": 7000, "richness": 4500}


def pulls(kind, folder, rng, followed=0, share=1.0):
    """The best f_NL and w of one mock less the truth, over their errors, under the CMB.

    The centre of each prior is drawn about the truth.
    """
    options, masses = mock_tables(kind, folder, rng, share * AREAS[kind], followed)
    likelihoods = get_model(run(kind, options, masses)).likelihood.values()
    survey, *follow_up = likelihoods
    truth = {"f_NL": 0, "w": -1} | KINDS[kind][1] | ({"followup_bias": 0.9} if followed else {})
    widths = np.array([500, 0.2, 0.15 * truth["amplitude"], 0.1, 0.03, 0.03][: len(truth)])
    widths[2] *= 3 if followed else 1
    centres = rng.normal(size=len(truth))
    scales = np.array([0.2, 0.1, 0.1, 0.2, 0.5, 0.5][: len(truth)])

    def ln_posterior(u):
        values = dict(zip(truth, np.array([*truth.values()]) + widths * scales * u, strict=True))
        abundance = redshifts.abundance_at(values["w"], models.EXACT).with_parameters(
            f_NL=values["f_NL"]
        )
        point = survey.point_at(abundance, values)
        total = survey.likelihood.score(abundance, point.parameters).ln_likelihood
        for each in follow_up:
            tables = (each.follow_up(FOLLOW_UP | values),)
            total += each.likelihood.ln_likelihood(point._replace(follow_ups=tables))
        return total - np.sum((scales * u - centres) ** 2) / 2

    return redshifts.peak_in_sd(ln_posterior, len(truth))[:2]


# planck_reference.csv took sigma(M) from the emulator of release 0.2.0. For clusters at z = 0.3,
# that is above CAMB's by these fractions, at each w of the table.
_SIGMA_EXCESS = {-1.0: 1.2e-4, -1.4: 1.7e-4, -0.7: 0.7e-4}


def against_planck_reference(same_sigma=True):
    """The largest fractional error in the count, and the span of the errors in ln L."""
    rows = Table.read(SHARED / "planck_reference.csv")
    if same_sigma:
        rows["sigma8"] *= [1 + _SIGMA_EXCESS[w] for w in rows["w"]]
    free, data = models.free(*rows.colnames[:-2]), {"dataset": "planck_sz", "path": str(SHARED)}
    model = models.build("ExtremeDetections", data, mass_function={"model": "tinker08"}, **free)
    assert len(models.the_likelihood(model).likelihood.windows[0].clusters) == 439
    found = [model.loglike({name: row[name] for name in free}) for row in rows]
    ln_L, expected = np.array([(each[0], each[1][0]) for each in found]).T
    return np.abs(expected / rows["expected"] - 1).max(), np.ptp(ln_L - rows["ln_L"])
