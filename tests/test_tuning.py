"""`cmemu run` tunes its chain, and the posterior stays exact."""

import io
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from cobaya.model import get_model
from cobaya.run import run as cobaya_run
from cobaya.yaml import yaml_dump_file
from scipy import stats

from cobaya_cmemu import InputError, runs
from cobaya_cmemu.cli import main
from cobaya_cmemu.figures.largest import largest_bands
from cobaya_cmemu.numerics import bent_gaussian
from cobaya_cmemu.numerics.peaks import gaussians_at_peaks

from oracles import brute_force
from support import FIDUCIAL, ROOT, SHARED, calibration, models

pytestmark = pytest.mark.usefixtures("in_tmp")

# x is a unit Gaussian, y follows x^2 closely, and u falls exponentially from the edge of its prior.
BANANA = {
    "likelihood": {
        "ridge": "lambda x, y: -((y - x**2) / 0.05) ** 2 / 2",
        "others": "lambda x, u, tiny, flat: -(x**2) / 2 - 5 * u - ((tiny - 0.7) / 1e-4) ** 2 / 2",
    },
    "params": {
        name: {"prior": {"min": low, "max": high}}
        for name, (low, high) in {
            "x": (-9, 9),
            "y": (-5, 90),
            "u": (0, 4),
            "tiny": (0, 1),
            "flat": (2, 3),
        }.items()
    },
    "sampler": {"mcmc": {"seed": 0, "Rminus1_stop": 1e-9, "max_samples": 6000}},
    "output": "chain",
}


def assert_is_the_banana(chain, tolerance):
    samples = chain.samples
    known = {
        "x": stats.norm(),
        "u": stats.expon(0, 0.2),
        "tiny": stats.norm(0.7, 1e-4),
        "flat": stats.uniform(2, 1),
    }
    for name, exact in known.items():
        levels = [0.025, 0.16, 0.5, 0.84, 0.975]
        found = [samples.mean(samples[name] < edge) for edge in exact.ppf(levels)]
        assert found == pytest.approx(levels, abs=tolerance), name
    assert samples.std(samples["y"] - samples["x"] ** 2) == pytest.approx(0.05, rel=2 * tolerance)


def test_a_curved_posterior_with_edges_needs_no_ref_or_proposal():
    chain = runs.sample(BANANA)
    assert_is_the_banana(chain, 0.035)
    assert chain.samples.getEffectiveSamples(0) > 500
    assert chain.measured == ["x", "y", "u", "tiny"]
    assert chain.sources()["tiny"] == ["others"]


def test_a_wrong_guess_leaves_the_posterior_exact(monkeypatch):
    def off_centre(x, ln_density, centre, covariance):
        return bent_gaussian.BentGaussian.straight(
            centre + 0.8 * np.sqrt(covariance.diagonal()), covariance, np.arange(1)
        )

    monkeypatch.setattr(bent_gaussian, "fit", off_centre)
    blocks = BANANA | {
        "likelihood": {"one": "lambda x: -(x**2) / 2"},
        "params": {"x": BANANA["params"]["x"]},
    }
    blocks["sampler"] = {"mcmc": BANANA["sampler"]["mcmc"] | {"learn_every": 1000}}
    samples = runs.sample(blocks).samples
    assert (samples.mean("x"), samples.std("x")) == pytest.approx((0, 1), abs=0.08)


def test_the_draws_of_a_bent_gaussian_follow_its_density():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    x[:, 1] = x[:, 0] ** 2 + 0.3 * np.exp(0.3 * x[:, 0]) * rng.gumbel(size=600)
    width = 0.3 * np.exp(0.3 * x[:, 0])
    truth = stats.norm.logpdf(x[:, 0]) + stats.gumbel_r.logpdf(x[:, 1], x[:, 0] ** 2, width)
    guess = bent_gaussian.fit(x, truth, x.mean(axis=0), np.cov(x.T))
    grid = np.stack(np.meshgrid(np.linspace(-5, 5, 300), np.linspace(-8, 30, 2000)), -1).reshape(
        -1, 2
    )
    weights, draws = np.exp(guess.ln_density(grid)), guess.draw(100_000, rng)
    for inside in (
        lambda p: p[:, 0] > 1,
        lambda p: p[:, 1] > 2,
        lambda p: p[:, 1] - p[:, 0] ** 2 > 0.4,
    ):
        assert inside(draws).mean() == pytest.approx(
            np.average(inside(grid), weights=weights), abs=0.006
        )


def test_the_search_finds_a_narrow_correlated_peak():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6)) * np.geomspace(1e-4, 0.05, 6)[:, None]
    target, bounds = (
        stats.multivariate_normal(np.full(6, 0.4), root @ root.T, allow_singular=True),
        np.tile([-1.0, 2], (6, 1)),
    )
    precision = np.linalg.inv(root @ root.T)
    ((peak, covariance),) = gaussians_at_peaks(
        lambda x: -(x - target.mean) @ precision @ (x - target.mean) / 2,
        np.array([np.full(6, 1.5), np.zeros(6)]),
        bounds,
        np.full(6, 0.8),
        rng,
    )
    assert (peak - 0.4) @ precision @ (peak - 0.4) < 1
    assert np.linalg.eigvals(precision @ covariance).real == pytest.approx(np.ones(6), abs=0.3)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("share", [0.0025, 0.4])
def test_two_peaks_get_their_own_weights(seed, share):
    peaks = f"np.log({share}) - (x - 2) ** 2 / 0.18, np.log({1 - share}) - (x + 2) ** 2 / 0.18"
    blocks = {
        "likelihood": {"two": f"lambda x, y: np.logaddexp({peaks}) - y**2 / 0.02"},
        "params": {name: {"prior": {"min": -5, "max": 5}, "ref": 2} for name in "xy"},
        "sampler": {
            "mcmc": {"seed": seed, "Rminus1_stop": 0, "max_samples": 2000, "learn_every": 500}
        },
    }
    samples = runs.sample(blocks | {"output": "chain"}).samples
    assert samples.mean(samples["x"] > 0) == pytest.approx(share, abs=0.07)


def test_log_uniform_and_periodic_priors():
    blocks = {
        "likelihood": {"one": "lambda scale, angle: 20 * np.cos(angle) - (scale > 1) * 50"},
        "params": {
            "scale": {"prior": {"dist": "loguniform", "a": 1e-4, "b": 100}},
            "angle": {"prior": {"min": 0, "max": 2 * np.pi}, "periodic": True},
        },
    }
    chain = runs.sample(
        BANANA
        | blocks
        | {"sampler": {"mcmc": {"seed": 0, "Rminus1_stop": 0.002, "learn_every": 1000}}}
    )
    decades, angle = np.log10(chain.samples["scale"]), chain.samples["angle"]
    assert (chain.samples.mean(decades), chain.samples.std(decades)) == pytest.approx(
        (-2, 4 / 12**0.5), abs=0.12
    )
    assert chain.samples.mean(angle < 3) == pytest.approx(0.5, abs=0.06)
    assert chain.limits(["angle"])[0]["cut by prior"] == "no"


def test_a_folder_as_output_an_empty_block_and_a_post_that_removes_the_clusters():
    blocks = models.example("largest_clusters") | {"params": None, "output": "folder/"}
    mcmc = {"max_samples": 200, "seed": 0}
    yaml_dump_file("run.yaml", blocks | {"sampler": {"mcmc": mcmc}})
    post = {"suffix": "less", "remove": {"likelihood": {"spt_distant": None}}}
    yaml_dump_file("post.yaml", {"output": "folder/", "post": post})
    assert main(["run", "run.yaml"]) == main(["run", "post.yaml"]) == 3
    assert Path("folder/triangle.png").exists()


def test_either_command_resumes_the_chain_of_the_other():
    def lasting(length):
        return BANANA | {"sampler": {"mcmc": BANANA["sampler"]["mcmc"] | {"max_samples": length}}}

    runs.sample(lasting(1200))
    first = Path("chain.1.txt").read_text()
    cobaya_run(lasting(1300), resume=True)
    chain = runs.sample(lasting(6000))
    assert Path("chain.1.txt").read_text().startswith(first)
    assert_is_the_banana(chain, 0.035)
    with pytest.raises(InputError, match="not compatible"):
        runs.sample(
            lasting(7000) | {"likelihood": BANANA["likelihood"] | {"ridge": "lambda x, y: 0.0"}}
        )


def test_only_a_posterior_that_reaches_past_a_range_stops_the_run():
    def blocks(centre):
        return BANANA | {
            "theory": models.FAST,
            "likelihood": {
                "on_w": {
                    "external": f"lambda w, _self: -(((w - {centre}) / 0.02) ** 2) / 2",
                    "requires": "cosmology",
                }
            },
            "params": FIDUCIAL
            | {"w": {"prior": {"min": -2, "max": 0.5}, "ref": -1.2, "proposal": 0.01}, "wa": -1},
            "sampler": {"mcmc": {"seed": 0, "max_samples": 1100}},
        }

    assert runs.sample(blocks(-0.8)).samples.mean("w") == pytest.approx(-0.8, abs=0.005)
    with pytest.raises(InputError, match=r"w = .* is outside the range"):
        runs.sample(blocks(0.29), force=True)


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    runs.sample(BANANA | {"sampler": {"mcmc": {"seed": 0, "max_samples": 1500}}})
    assert " left, R-1 = " in terminal.getvalue()


@pytest.mark.skipif(
    not (shutil.which("mpirun") and find_spec("mpi4py")), reason="needs mpirun and mpi4py"
)
def test_under_mpi_one_process_draws_the_mock_prints_and_plots():
    options = {"catalogue": "found.csv", "area_deg2": 500, "z_edges": [0.25, 1.5], "threshold": 5}
    relation = {"signal_slope": 1.7, "signal_evolution": 0.6, "signal_scatter": 0.2}
    amplitude = {"prior": {"min": 2, "max": 9}, "ref": 5}
    blocks = models.info(
        "ExtremeDetections", options, exact=False, signal_amplitude=amplitude, **relation
    )
    yaml_dump_file(
        "run.yaml",
        blocks
        | {"output": "chain", "mock": {"seed": 1}, "sampler": {"mcmc": {"Rminus1_stop": 0.05}}},
    )
    command = ["mpirun", "-n", "2", str(Path(sys.executable).with_name("cmemu")), "run", "run.yaml"]
    done = subprocess.run(
        command,
        env=os.environ | models.MPI_IN_CONTAINER,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("sd / prior sd") == done.stderr.count("Wrote chain.png") == 1
    assert Path("chain.2.txt").exists()


def test_the_main_job(capsys):
    assert len((ROOT / "yaml/largest_clusters.yaml").read_text().splitlines()) <= 45
    blocks = models.example("largest_clusters")
    blocks["sampler"]["mcmc"]["seed"] = 0
    yaml_dump_file("run.yaml", blocks)
    assert main(["run", "run.yaml"]) == 0
    printed, chain = capsys.readouterr().out, runs.Chain.open("run.yaml")
    assert "*" not in printed.partition("parameter ")[2]
    assert "w by Planck2018Prior + DesiDr2" in printed
    assert "f_NL by planck_largest + spt_distant" in printed
    assert chain.measured[:2] == ["f_NL", "w"]
    assert "ombh2" not in chain.measured
    # A separate prototype gave -1.025 +- 0.041. Its f_NL was -80 +- 205 with tinker08, which needs
    # no c(M, z), and 50 +- 230 with concentrations that were too low for the rarest haloes.
    f_NL, w = chain.limits(["f_NL", "w"])
    assert -80 < f_NL["mean"] < 50
    assert f_NL["sd"] == pytest.approx(230, abs=40)
    assert (w["mean"], w["sd"]) == pytest.approx((-1.025, 0.041), abs=0.007)
    assert f" {w['mean']:.3f} " in printed
    assert Path("chains/largest_clusters.largest.png").exists()
    marks = {tuple(line.get_xdata()) for line in chain.triangle().axes[0].lines}
    assert (0, 0) in marks
    assert main(["run", "run.yaml"]) == 0


def test_the_bands_of_the_largest_halo_against_brute_force():
    model = models.build("ExtremeClusters", models.SPT, mass_bias=0.7)
    model.loglike({})
    survey, world = models.the_likelihood(model), brute_force.universe(**FIDUCIAL)
    edges, bands = largest_bands(survey.windows()[0], survey.current_point())
    z = np.linspace(*edges[3:5], 9)

    def above(mass):
        ln_mass = np.linspace(np.log(mass), 37, 200)
        density = [
            world.per_ln_mass(ln_mass, each, "500c", calibration.true_concentration()) for each in z
        ]
        return (
            np.trapezoid(np.trapezoid(density, ln_mass) * world.volume_element(z), z)
            * 2459.39
            / 41253
        )

    assert np.exp([-above(each) for each in bands[:, 3]]) == pytest.approx(
        [0.025, 0.16, 0.5, 0.84, 0.975], abs=0.005
    )


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the outside test data")
def test_our_desi_against_cobayas():
    blocks = {
        "theory": models.FAST,
        "likelihood": {"cmemu_likelihoods.bao.DesiDr2": None, "bao.desi_dr2": None},
        "params": FIDUCIAL | models.free("H0", "w", "omch2"),
        "packages_path": str(SHARED / "cobaya_packages"),
    }
    model = get_model(blocks)
    for point in ((68.5, -1, 0.118), (67, -0.95, 0.119), (70, -1.05, 0.115)):
        ours, theirs = model.loglikes(dict(zip(("H0", "w", "omch2"), point, strict=True)))[0]
        assert ours == pytest.approx(theirs, abs=0.03, rel=0.004)


def test_parameters_are_brought_only_on_request_and_the_run_has_the_last_word():
    def sampled(options, prior=None, **params):
        blocks = models.info("ExtremeClusters", options, **params)
        if prior:
            blocks["likelihood"]["cmemu_likelihoods.Planck2018Prior"] = prior
            blocks["params"] = params
        return set(get_model(blocks).prior.params)

    assert sampled(models.SPT) == set()
    assert sampled(models.SPT | {"parameters": True, "parameter_prefix": "a_"}) == {"a_mass_bias"}
    assert sampled(models.SPT | {"parameters": True}, mass_bias=0.9) == set()
    assert sampled(models.SPT, {"parameters": True}, ns=0.96) == {
        "ombh2",
        "omch2",
        "theta_MC_100",
        "logA",
    }
    with pytest.raises(Exception, match="no calibration to bring"):
        sampled({"dataset": "famous_high_z", "parameters": True})
