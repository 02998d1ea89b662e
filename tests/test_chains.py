"""Whole runs of Cobaya."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from cobaya import load_samples, run
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.output import FileLock
from cobaya.yaml import yaml_dump_file, yaml_load_file
from numpy.testing import assert_allclose

from cobaya_cmemu import InputError, runs
from cobaya_cmemu.cli import main
from cobaya_cmemu.concentration.trained import COYOTE_FILE
from cobaya_cmemu.training import coyote

from support import DATASETS, ROOT, calibration, models
from support.models import (
    MPI_IN_CONTAINER,
    SAMPLED_EXAMPLES,
    SPT,
    build,
    free,
    info,
    ln_like,
    survey,
)

pytestmark = pytest.mark.usefixtures("in_tmp")
F_NL = {"f_NL": {"prior": {"min": -300, "max": 800}, "ref": 0, "proposal": 100}}


def example(name, **mcmc):
    loaded = yaml_load_file(str(ROOT / "yaml" / f"{name}.yaml"))
    loaded.get("sampler", {}).get("mcmc", {}).update(mcmc)
    return loaded


def short(blocks, samples):
    return blocks | {"sampler": {"mcmc": {"max_samples": samples, "seed": 1}}, "output": "chain"}


def test_every_example_is_tested():
    assert {path.stem for path in ROOT.glob("yaml/*.yaml")} == {
        "forecast",
        "desi_w0wa",
        "early_galaxies",
        "planck_spt",
        "largest_clusters",
        "spt_detections",
        "spt_detections_desi",
        "harrison_coles",
        "spt_fnl",
        "spt_fnl_w",
        "spt_fnl_w_camb",
        "spt_fnl_w_desi",
        "spt_fnl_bao",
        "clash_concentrations",
        "spt_shear",
        "spt_shear_extremes",
    }


@pytest.mark.parametrize(
    "name",
    [
        "largest_clusters",
        "early_galaxies",
        "spt_fnl_w",
        "clash_concentrations",
        "spt_shear",
        "spt_shear_extremes",
        "spt_detections",
        "spt_detections_desi",
        "planck_spt",
    ],
)
def test_the_whole_prior_of_an_example_is_in_range(name):
    blocks = models.example(name)
    if name not in SAMPLED_EXAMPLES:
        pytest.skip("the outside test data are absent")
    model, rng = get_model(blocks), np.random.default_rng(0)
    low, high = model.prior.bounds(confidence=1 - 1e-6).T
    # Mostly corners. A joint prior may exclude all of those, so some coordinates lie between.
    shares = rng.uniform(-2, 3, (3000, len(low))).clip(1e-9, 1 - 1e-9)
    allowed = (x for x in low + (high - low) * shares if np.isfinite(model.logprior(x)))
    values = [model.logpost(point) for point in itertools.islice(allowed, 150)]
    assert np.isfinite(values).tolist() == [True] * 150


def test_a_gaussian_prior_may_propose_a_negative_scale():
    bias = {"prior": {"dist": "norm", "loc": 1, "scale": 0.4}, "ref": 1, "proposal": 1}
    model = build("ExtremeClusters", SPT, mass_bias=bias)
    assert model.logpost([-0.1]) == -np.inf < model.logpost([1])
    with pytest.raises(LoggedError, match=r"mass_bias = -0\.1 is outside"):
        ln_like(build("ExtremeClusters", SPT, mass_bias=-0.1))


def test_the_bao_example_evaluates():
    model = get_model(example("spt_fnl_bao"))
    assert np.isfinite(model.logposterior(model.prior.reference()).loglikes).tolist() == [
        True,
        True,
    ]


def test_the_camb_example_resumes():
    run(example("spt_fnl", max_samples=50, seed=1))
    assert len(run(example("spt_fnl", max_samples=80, seed=1), resume=True)[1].collection) == 80


def test_a_chain_agrees_with_integration():
    blocks = info("ExtremeClusters", SPT, **F_NL)
    # With one parameter, R-1 can pass by chance long before the mean is known this well.
    mcmc = {"Rminus1_stop": 0, "max_samples": 4000, "learn_every": 1000, "seed": 2}
    samples = run(blocks | {"sampler": {"mcmc": mcmc}})[1].samples(skip_samples=0.2)
    grid, model = np.linspace(-299, 799, 500), get_model(blocks)
    weights = np.exp([model.logpost([value]) for value in grid])
    mean = np.average(grid, weights=weights)
    assert samples.mean()[0] == pytest.approx(
        mean, abs=0.15 * np.average((grid - mean) ** 2, weights=weights) ** 0.5
    )


def test_reweighting_with_camb():
    run(example("spt_fnl_w", max_samples=60, seed=1))
    post = example("spt_fnl_w_camb")
    post["post"]["thin"] = int(load_samples("chains/spt_fnl_w", skip=0.3)[0]["weight"].sum() // 3)
    reweighted = run(post)[1].samples(combined=True)
    assert len(reweighted) >= 2
    assert 0 < np.ptp(reweighted["weight"]) < 0.1 * reweighted["weight"].max()
    first, sampled = load_samples("chains/spt_fnl_w")[0].data, reweighted.sampled_params
    for _, new in reweighted.data.iterrows():
        old = first.loc[(first[sampled] - new[sampled]).abs().sum(axis=1).idxmin()]
        for name in ("sigma8", "S8", "spt_sz_2500d_expected"):
            assert 1e-6 < abs(new[name] / old[name] - 1) < 0.01


def test_post_leaves_no_stale_derived_parameter():
    first = run(short(info("ExtremeClusters", SPT, **F_NL), 10))[1].samples()
    name = "cmemu_likelihoods.ExtremeClusters"
    changes = {
        "remove": {"likelihood": {name: None}},
        "add": {"likelihood": {name: SPT | {"area_deg2": 2 * 2459.39, "sample_variance": False}}},
    }
    second = run({"output": "chain", "post": {"suffix": "twice", **changes}})[1].samples(
        combined=True
    )
    assert_allclose(second["spt_sz_2500d_expected"], 2 * first["spt_sz_2500d_expected"], rtol=1e-6)


def test_post_refuses_to_count_clusters_twice_or_to_part_lenses_from_their_survey(in_tmp):
    run(short(info("ExtremeClusters", SPT, **F_NL), 10))

    def adding(name, options):
        likelihood = {"more": {"class": f"cmemu_likelihoods.{name}", **options}}
        post = {"suffix": f"{name}{len(options)}", "add": {"likelihood": likelihood}}
        return run({"output": "chain", "post": post, "force": True})[1].samples(combined=True)

    with pytest.raises(LoggedError, match=r"also scored by cmemu_likelihoods\.ExtremeClusters"):
        adding("ExtremeClusters", SPT | {"label": "again"})
    lenses = calibration.mock_lenses(in_tmp, np.random.default_rng(0), 3)[0]
    with pytest.raises(LoggedError, match="remove that too, and add both"):
        adding("ClusterShear", lenses)
    other = models.write_csv(in_tmp / "other.csv", z=[0.4], mass=1e15, mass_err=1e14)
    assert (adding("ExtremeClusters", survey(other))["other_expected"] > 0).all()


def test_post_refuses_the_same_shear_again_and_leaves_other_likelihoods_alone(in_tmp):
    (in_tmp / "mine.py").write_text(
        "from cobaya.likelihood import Likelihood\n"
        "class Mine(Likelihood):\n    z_edges = None\n    input_params = ['mass_bias']\n"
        "    def logp(self, **params): return 0\n"
    )
    lenses = calibration.mock_lenses(in_tmp, np.random.default_rng(0), 3)[0]
    blocks = info("ClusterShear", lenses, mass_bias={"prior": {"min": 0.5, "max": 2}})
    blocks["likelihood"]["mine.Mine"] = {"python_path": str(in_tmp), "z_edges": [0, 1]}
    run(short(blocks, 10))

    def adding(suffix, options):
        likelihood = {"more": {"class": "cmemu_likelihoods.ClusterShear", **lenses, **options}}
        run({"output": "chain", "post": {"suffix": suffix, "add": {"likelihood": likelihood}}})

    with pytest.raises(LoggedError, match="also fitted by"):
        adding("again", {"radius_min": 3})
    (in_tmp / "other").mkdir()
    adding("other", calibration.mock_lenses(in_tmp / "other", np.random.default_rng(1), 3)[0])


def test_minimize():
    blocks = info("ExtremeClusters", SPT, **F_NL)
    best = run(blocks | {"sampler": {"minimize": {"seed": 1}}})[1].products()["minimum"]["f_NL"]
    grid, model = np.linspace(-300, 500, 801), build("ExtremeClusters", SPT, **free("f_NL"))
    assert best == pytest.approx(
        grid[np.argmax([ln_like(model, f_NL=value) for value in grid])], abs=2
    )


def test_a_ref_outside_the_range_gives_its_reason():
    with pytest.raises(LoggedError, match=r"w = -2\.8 is outside"):
        run(
            short(
                info("ExtremeClusters", SPT, w={"prior": {"min": -3, "max": -0.5}, "ref": -2.8}), 5
            )
        )


def test_the_papers_example_has_the_papers_model():
    model = get_model(example("harrison_coles"))
    assert np.isfinite(model.logpost(model.prior.reference()))
    choices = model.provider.get_halo_abundance().choices
    assert (choices.model, choices.non_gaussianity, "camb" in model.theory) == (
        "sheth_tormen",
        "lmsv",
        True,
    )


def test_a_resume_never_mixes_two_mass_functions():
    run(short(info("ExtremeClusters", SPT, **F_NL), 20))
    with pytest.raises(
        LoggedError, match=r"begun with \(model: castro23.* now has \(model: tinker08"
    ):
        run(
            short(info("ExtremeClusters", SPT, mass_function={"model": "tinker08"}, **F_NL), 40),
            resume=True,
        )


@pytest.fixture
def first_releases_chain(in_tmp):
    """Written by release 0.1.0. It must never be regenerated."""
    shutil.copytree(ROOT / "tests/chain_0_1_0", in_tmp, dirs_exist_ok=True)


@pytest.mark.usefixtures("first_releases_chain")
def test_a_chain_of_the_first_release_opens_and_plots(capsys):
    assert len(load_samples("run")[0]) == 120
    assert main(["plot", "run", "--fit"]) == 0
    assert Path("run.ExtremeClusters.png").is_file()
    assert "The floor of lmsv, and not the data, sets the lower limit" in capsys.readouterr().out


def test_a_chain_of_the_second_release_opens_plots_and_is_reported_on(in_tmp):
    shutil.copytree(ROOT / "tests/chain_0_2_0", in_tmp, dirs_exist_ok=True)
    assert len(load_samples("run")[0]) == 60
    assert main(["plot", "run", "--fit"]) == main(["report", "run", "--samples", "3"]) == 0


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize("source", ["run.input.yaml", "run.updated.yaml"])
def test_resuming_a_chain_with_older_models_stops_with_the_reason(in_tmp, release, source):
    shutil.copytree(ROOT / f"tests/chain_{release.replace('.', '_')}", in_tmp, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(LoggedError, match=f"begun by cobaya-cmemu {release}, whose models differ"):
        run(yaml_load_file(source), resume=True)
    assert all(path.read_bytes() == contents for path, contents in before.items())


def test_outside_may_change_on_resume():
    run(short(info("ExtremeClusters", SPT, **F_NL), 20))
    changed = short(info("ExtremeClusters", SPT, concentration={"outside": "reject"}, **F_NL), 40)
    assert len(run(changed, resume=True)[1].collection) == 40


@pytest.mark.parametrize("source", ["the same input", "the chain's own record"])
@pytest.mark.parametrize("changed", ["catalogue", "emulator"])
def test_a_resume_stops_if_the_data_changed(changed, source):
    shutil.copy(DATASETS / "spt_sz_2500d.csv", "mine.csv")
    shutil.copy(COYOTE_FILE, "mine.npz")
    if changed == "catalogue":
        blocks = info("ExtremeClusters", survey("mine.csv", mass_unit="1e14 Msun"), **F_NL)
    else:
        blocks = info(concentration={"model": "mine.npz"}, H0=65.0, **F_NL)
        blocks["likelihood"] = {
            "user": {
                "external": "lambda _self, f_NL: -f_NL**2 / 1e4",
                "requires": {"mass_function": None},
            }
        }
    run(short(blocks, 20))
    run(short(blocks, 30), resume=True)
    before = Path("chain.1.txt").read_text()
    Path("mine.csv").write_text(Path("mine.csv").read_text().replace("15.71", "16.71"))
    coyote.training_set(components=2).train("").save("mine.npz")
    for _ in range(2):
        with pytest.raises(LoggedError, match="has changed since this chain began"):
            run(
                short(blocks, 40) if source == "the same input" else "chain.updated.yaml",
                resume=True,
            )
    assert Path("chain.1.txt").read_text() == before


@pytest.mark.skipif(
    not (shutil.which("mpirun") and find_spec("mpi4py")), reason="needs mpirun and mpi4py"
)
def test_two_mpi_chains_resume_after_one_is_killed():
    blocks = info(
        "ExtremeClusters",
        SPT,
        mass_bias={"prior": {"min": 0.7, "max": 1.3}, "ref": 1},
        sigma8={"prior": {"min": 0.78, "max": 0.82}},
        **F_NL,
    )
    yaml_dump_file(
        "slow.yaml",
        blocks
        | {"output": "chain", "sampler": {"mcmc": {"Rminus1_stop": 1e-9, "output_every": 20}}},
    )
    yaml_dump_file(
        "quick.yaml",
        blocks
        | {"output": "chain", "sampler": {"mcmc": {"Rminus1_stop": 0.05, "output_every": 20}}},
    )
    program = (
        "import os; open(f'{os.getpid()}.pid', 'w'); from cobaya.run import run_script; "
        "run_script()"
    )

    def start(*arguments):
        return subprocess.Popen(
            ["mpirun", "-n", "2", sys.executable, "-c", program, *arguments],
            env=os.environ | MPI_IN_CONTAINER,
        )

    def lengths():
        return [len(path.read_text().splitlines()) for path in sorted(Path().glob("chain.?.txt"))]

    first = start("slow.yaml")
    try:
        while first.poll() is None and not (len(lengths()) == 2 and min(lengths()) > 200):
            time.sleep(0.1)
        os.kill(max(int(path.stem) for path in Path().glob("*.pid")), signal.SIGKILL)
        assert first.wait(60) != 0
    finally:
        first.terminate()
    before = lengths()
    assert start("quick.yaml", "-r").wait(200) == 0
    assert all(new > old for new, old in zip(lengths(), before, strict=True))
    assert yaml_load_file("chain.checkpoint")["sampler"]["mcmc"]["converged"]


def test_a_live_run_keeps_its_records_when_another_is_forced(in_tmp):
    pytest.importorskip("portalocker")
    blocks = models.info("ExtremeClusters", SPT, f_NL={"prior": {"min": -100, "max": 100}})
    blocks |= {"sampler": {"mcmc": {"max_samples": 30, "seed": 0}}, "output": "chains/live"}
    blocks["params"]["d"] = {"derived": "lambda f_NL: f_NL if int(1e3 * f_NL) % 2 else np.nan"}
    chain = runs.sample(blocks)
    with FileLock("chains/live.input.yaml"), pytest.raises(InputError, match="locked"):
        runs.sample(blocks, force=True)
    assert Path("chains/live.updated.yaml").is_file()
    with pytest.raises(InputError, match="d is not finite"):
        chain.limits(["f_NL", "d"])
