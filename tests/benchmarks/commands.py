"""Whole programs, from the shell."""

import contextlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from cobaya.yaml import yaml_dump_file, yaml_load_file

from cobaya_cmemu import Cosmology, nfw
from cobaya_cmemu.files import DATA
from cobaya_cmemu.runs import Chain

from .timing import RNG, milliseconds
from support import FIDUCIAL, budget, models

BIN = Path(sys.executable).parent


def _run(folder, program, *arguments):
    """CPU seconds, peak megabytes, and what was printed."""
    with subprocess.Popen(
        [BIN / program, *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    # A run that is cut short on purpose ends with 3.
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise RuntimeError(printed)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed


def imports(folder):
    """What our packages add to importing Cobaya."""
    code = (
        "import cobaya.run, time; start = time.perf_counter(); "
        "from cmemu_likelihoods import *; import cobaya_cmemu as c; "
        "c.FastCosmology, c.CambCosmology, c.Concentration, c.MassFunction; "
        "print(time.perf_counter() - start)"
    )
    yield f"{np.median([float(_run(folder, 'python', '-c', code)[2]) for _ in range(5)]):.2f} s"


def command_line(folder):
    """CPU time of cmemu."""
    one = "rareness --mass 2.16e15 --mass-err 3.2e14 --z 0.87 --mdef 200m"
    models.write_csv(
        folder / "many.csv",
        z=RNG.uniform(0.1, 1.5, 20_000),
        mass=RNG.uniform(2, 9, 20_000),
        mass_err=0.7,
    )
    for line in (
        "--help",
        "example spt_fnl",
        "concentration --compare",
        "concentration --z 0 1 --plot c.png",
        one,
        f"{one} --plot r.png",
        "rareness many.csv --mdef 500c --mass-unit 1e14Msun --eddington-corrected",
        f"train {DATA / 'dark_quest.csv'} --column mass=M200c c=c200c --fixed wa=0 mnu=0.06 -o "
        "dq.npz",
        "design 100 w=-1.3:-0.7 sigma8=0.6:0.9 -o design.csv",
        "figures",
    ):
        yield (
            f"cmemu {line.replace(str(DATA), 'data')}: "
            f"{_run(folder, 'cmemu', *line.split())[0]:.1f} s"
        )


def _to_convergence(folder, info, seeds):
    """Run a file with `cmemu run`, which also plots it and judges its fit."""
    runs, worst = [], 0
    for seed in seeds:
        info["sampler"]["mcmc"]["seed"] = seed
        yaml_dump_file(str(folder / "run.yaml"), info, error_if_exists=False)
        runs.append(_run(folder, "cmemu", "run", "run.yaml", "-f"))
        checkpoint = yaml_load_file(str(folder / f"{info['output']}.checkpoint"))
        worst = max(worst, checkpoint["sampler"]["mcmc"]["Rminus1_last"])
    with contextlib.chdir(folder):
        chain = Chain(info["output"])
        points = itertools.cycle(chain.points(50))
        step = milliseconds(chain.model.logposterior, lambda: next(points))
    seconds = ", ".join(f"{run[0]:.0f}" for run in runs)
    memory = max(run[1] for run in runs)
    return f"{seconds} s; R-1 at most {worst:.3f}; {memory:.0f} MB; a step takes {step:.2g} ms"


def examples(folder):
    """Each example to convergence, with three seeds."""
    for name in os.environ.get("EXAMPLES", "").split() or models.SAMPLED_EXAMPLES:
        yield f"{name}: {_to_convergence(folder, models.example(name), (1, 2, 3))}"


def large_surveys(folder):
    """A mock of the whole sky: one evaluation of its likelihood, and then its report."""
    relation = {"signal_slope": 1.7, "signal_evolution": 0.65, "signal_scatter": 0.18}
    for amplitude in (34, 95):
        options = {
            "catalogue": "found.csv",
            "area_deg2": 41000,
            "z_edges": [0.1, 2],
            "threshold": 5,
        }
        options |= {"z_scatter": 0.02}
        info = models.info(
            "ExtremeDetections", options, exact=False, signal_amplitude=amplitude, **relation
        )
        yaml_dump_file(
            str(folder / "run.yaml"), info | {"sampler": {"evaluate": None}}, error_if_exists=False
        )
        commands = ("cmemu", "mock", "-f"), ("cobaya-run",), ("cmemu", "report", "-f")
        found = [_run(folder, *each, "run.yaml")[:2] for each in commands]
        size = len((folder / "found.csv").read_text().splitlines()) - 2
        parts = (
            f"{x} {s:.0f} s, {mb:.0f} MB"
            for x, (s, mb) in zip(("mock", "likelihood", "report"), found, strict=True)
        )
        yield f"{size:,} detections: {'; '.join(parts)}"


def many_lenses(folder):
    """`cmemu report` on 10,000 lenses, each with ten radii."""
    size, arcmin = 10_000, np.geomspace(2, 14, 10)
    z, mass = RNG.uniform(0.2, 0.6, size), 10 ** RNG.uniform(14, 15, size)
    halo = mass[:, None], 4.0, z[:, None], (cosmo := Cosmology.emulated(**FIDUCIAL))
    radius = np.radians(arcmin / 60) * cosmo.angular_diameter_distance(z)[:, None]
    shear = RNG.normal(nfw.reduced_shear(radius, *halo, 1.2), 0.01).ravel()
    names, radii = np.arange(size), np.tile(arcmin, size)
    lenses = {"name": names, "z": z, "mass": mass, "mass_err": 0.2 * mass}
    profiles = {"name": names.repeat(10), "radius": radii, "shear": shear, "shear_err": 0.01}
    options = {"radius_unit": "arcmin", "z_source": 1.2, "mdef": "200c", "mass_unit": "Msun"}
    options["catalogue"] = models.write_csv(folder / "lenses.csv", **lenses)
    options["profiles"] = models.write_csv(folder / "shear.csv", **profiles)
    info = models.info("ClusterShear", options | {"eddington_corrected": True})
    yaml_dump_file(str(folder / "run.yaml"), info)
    yield "{:.0f} s, {:.0f} MB".format(*_run(folder, "cmemu", "report", "run.yaml"))


def _flat(**ranges):
    return {name: {"prior": {"min": low, "max": high}} for name, (low, high) in ranges.items()}


def plain_files(folder):
    """Files with flat priors, and no ref, proposal or blocking."""
    found = budget.detections(np.random.default_rng(5), 15_000, 9, 0.02)
    models.write_csv(folder / "found.csv", signal=found.value, z=found.z, z_err=found.z_error)
    survey = {"catalogue": "found.csv", "area_deg2": 15_000, "z_edges": [0.3, 1.35], "threshold": 5}
    relation = _flat(signal_slope=(1, 2.5), signal_evolution=(-1, 2), signal_scatter=(0.01, 0.5))
    relation["signal_amplitude"] = {"prior": {"dist": "norm", "loc": 9, "scale": 1}}
    cosmology = _flat(sigma8=(0.5, 1.1), omch2=(0.07, 0.2), w=(-2, -0.5))
    own = models.info("ExtremeDetections", survey, exact=False, **relation, **cosmology)
    joint = models.example("largest_clusters")
    joint["likelihood"]["cmemu_likelihoods.ClusterConcentrations"] = {"dataset": "clash"}
    joint["params"] = _flat(
        f_NL=(-1000, 1000), w=(-1.5, -0.4), wa=(-2.5, 0.35), c_bias=(0.5, 2), c_scatter=(0, 0.6)
    )
    joint["params"] |= _flat(planck_mass_scatter=(0, 0.3), planck_mass_bias_evolution=(-1, 1))
    joint["theory"]["cobaya_cmemu.FastCosmology"] = {"outside": "reject"}
    for name, info in (
        (f"{len(found)} detections, with no CMB", own),
        ("w0-wa with three samples", joint),
    ):
        info |= {"sampler": {"mcmc": {"Rminus1_stop": 0.02}}, "output": "plain"}
        yield f"{name}: {_to_convergence(folder, info, (1,))}"


SECTIONS = [imports, command_line, examples, plain_files, large_surveys, many_lenses]
