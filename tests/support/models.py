"""Small Cobaya models, and the files that they read."""

import numpy as np
from cobaya.likelihood import Likelihood
from cobaya.model import get_model
from cobaya.yaml import yaml_load_file

from cobaya_cmemu.mass_function import MassFunctionModel
from cobaya_cmemu.mass_function.multiplicity import MULTIPLICITIES

from . import FIDUCIAL, ROOT, SHARED

FAST = {"cobaya_cmemu.FastCosmology": None}
CAMB = {"camb": None, "cobaya_cmemu.CambCosmology": None}
SPT = {"dataset": "spt_sz_2500d"}
SPT_SZ = {"dataset": "spt_sz", "path": str(SHARED)}
MEGACAM = {"dataset": "spt_megacam", "path": str(SHARED)}
DES = {
    "catalogue": str(SHARED / "des_y1/bins.csv"),
    "columns": {"name": "bin", "z": "z_mean", "calibration": "A_m"},
    "profiles": str(SHARED / "des_y1/delta_sigma.csv"),
    "profile_columns": {
        "name": "bin",
        "radius": "R",
        "radius_low": "R_lo",
        "radius_high": "R_hi",
        "delta_sigma": "DeltaSigma",
    },
    "covariance": str(SHARED / "des_y1/SAC_{name}.txt"),
    "observable": "delta_sigma",
    "radius_unit": "Mpc",
    "comoving": False,
    "radius_min": 0.2,
    "mdef": "200m",
    "stacked": True,
    "two_halo": True,
}
CLUSTER_FITS = [name for name, fit in MULTIPLICITIES.items() if fit.z_range[0] == 0]
EXACT = MassFunctionModel(model_error=False)
# Open MPI's switches for containers; other MPIs ignore them.
MPI_IN_CONTAINER = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "self,vader",
}


class Probe(Likelihood):
    """A user's likelihood that asks for our products, and scores c at `probe_mass`."""

    wants = ("cosmology", "concentration", "mass_function")
    probe_mass = None

    def get_requirements(self):
        return dict.fromkeys(self.wants)

    def logp(self, **params):
        return (
            0.0
            if self.probe_mass is None
            else -self.provider.get_concentration(self.probe_mass, 0.2)
        )


def free(*names, **refs):
    """Priors so wide that any test's values are inside. Lensing's grids begin at the `refs`."""
    wide = {name: {"prior": {"dist": "norm", "loc": 0, "scale": 1e4}} for name in (*names, *refs)}
    return wide | {name: wide[name] | {"ref": ref} for name, ref in refs.items()}


def info(
    likelihood="Probe",
    options=None,
    *,
    cosmology=FAST,
    concentration=None,
    mass_function=None,
    exact=True,
    **params,
):
    """One likelihood at the fiducial cosmology, with the theories it needs.

    Unless the options say otherwise, the counts are `exact`, as those of the oracles are.
    """
    if exact and likelihood in ("ExtremeClusters", "ExtremeDetections"):
        options = {"sample_variance": False} | (options or {})
        mass_function = {"model_error": False} | (mass_function or {})
    theory = {**cosmology, "cobaya_cmemu.Concentration": concentration}
    if likelihood in ("Probe", "ExtremeClusters", "ExtremeDetections"):
        theory["cobaya_cmemu.MassFunction"] = mass_function
    if likelihood == "Probe":
        block = {"probe": {"external": Probe, **(options or {})}}
    else:
        block = {f"cmemu_likelihoods.{likelihood}": options}
    values = {name: value for name, value in (FIDUCIAL | params).items() if value != "absent"}
    return {"theory": theory, "likelihood": block, "params": values}


def build(*args, **kwargs):
    """The model of `info`."""
    return get_model(info(*args, **kwargs))


def ln_like(model, **point):
    return model.loglike(point, return_derived=False)


def the_likelihood(model):
    return next(iter(model.likelihood.values()))


def write_csv(path, **columns):
    """Scalars are repeated down their column."""
    rows = zip(*(column.tolist() for column in np.broadcast_arrays(*columns.values())), strict=True)
    lines = [",".join(columns), *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return str(path)


def survey(catalogue, **changes):
    """Options of ExtremeClusters for a user's table."""
    options = {"mdef": "500c", "mass_unit": "Msun", "eddington_corrected": False, "area_deg2": 2500}
    return {"catalogue": str(catalogue), "z_edges": [0.25, 2.0], **options, **changes}


def example(name):
    """A shipped YAML file, which finds any data that it needs among the outside test data."""
    blocks = yaml_load_file(str(ROOT / "yaml" / f"{name}.yaml"))
    for name, options in blocks.get("likelihood", {}).items():
        if name.endswith("Sz") or (options or {}).get("dataset") in ("spt_megacam", "spt_sz"):
            options["path"] = str(SHARED)
    needs_packages = "bao.desi_dr2" in blocks.get("likelihood", {})
    return blocks | ({"packages_path": str(SHARED / "cobaya_packages")} if needs_packages else {})


SAMPLED_EXAMPLES = [
    "harrison_coles",
    "spt_fnl",
    "spt_fnl_w",
    "clash_concentrations",
    "largest_clusters",
    "early_galaxies",
    "desi_w0wa",
]
if SHARED.is_dir():
    SAMPLED_EXAMPLES += ["spt_fnl_w_desi", "spt_shear", "spt_shear_extremes"]
    SAMPLED_EXAMPLES += ["spt_detections", "spt_detections_desi", "planck_spt"]
