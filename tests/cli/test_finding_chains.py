"""The commands find a run's chains wherever Cobaya put them, and plot whatever is there."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
from cobaya import run
from cobaya.yaml import yaml_dump_file

from cobaya_cmemu.cli import main
from cobaya_cmemu.runs import Chain

from support.models import SPT, info

pytestmark = pytest.mark.usefixtures("in_tmp")


def gaussian(output="chain", params=None, **mcmc):
    return {
        "likelihood": {"unit": "lambda x: -x**2 / 2"},
        "params": {"x": {"prior": {"min": -9, "max": 9}, "ref": 0, "proposal": 2}} | (params or {}),
        "sampler": {"mcmc": {"seed": 0, "Rminus1_stop": 0.05} | mcmc},
        "output": output,
    }


def saved(blocks, name="run.yaml"):
    yaml_dump_file(name, blocks, error_if_exists=False)
    return name


def mean_of_x(cmemu, name):
    cmemu(f"plot {name} --table limits.csv --force")
    return float(next(csv.DictReader(Path("limits.csv").read_text().splitlines()))["mean"])


def test_a_report_uses_a_chain_whose_first_file_is_gone(cmemu, caplog):
    bias = {"prior": {"min": 0.3, "max": 2}, "ref": 1.9, "proposal": 0.1}
    blocks = info("ExtremeClusters", SPT, mass_bias=bias) | {"output": "chain"}
    run(blocks := blocks | {"sampler": {"mcmc": {"max_samples": 150, "seed": 0}}})
    Path("chain.1.txt").rename("chain.2.txt")
    caplog.clear()
    assert "It fits" in cmemu(f"report {saved(blocks)} --samples 5")
    assert not caplog.text
    assert "does not fit" in cmemu("report run.yaml --at mass_bias=1.9 --force")


def test_a_reweighting_is_found_at_its_own_output(cmemu):
    def reweighted(centre, **more):
        added = {"prior": {"near": f"lambda x: -((x - {centre}) / 0.2) ** 2 / 2"}}
        return {"output": "chain", "post": {"suffix": "near", "add": added, **more}}

    run(gaussian())
    run(reweighted(-1))
    assert main(["run", saved(reweighted(1, output="other"))]) == 0
    assert mean_of_x(cmemu, "run.yaml") == pytest.approx(1, abs=0.15)
    assert Path("other.post.near.png").exists()


def test_an_output_may_be_a_folder(cmemu):
    assert "68%" in cmemu(f"run {saved(gaussian('results/'))}")
    assert list(Path("results").glob("*.png"))
    assert mean_of_x(cmemu, "results/1.txt") == mean_of_x(cmemu, "run.yaml")


def test_a_chain_with_only_its_header_is_passed_over(cmemu):
    run(gaussian())
    alone = mean_of_x(cmemu, "chain")
    Path("chain.2.txt").write_text(Path("chain.1.txt").read_text().partition("\n")[0] + "\n")
    assert mean_of_x(cmemu, "chain") == alone


def test_a_derived_parameter_that_is_nan_is_named(cmemu, refusal):
    run(gaussian(params={"odd": {"derived": "lambda x: x if x > 0 else np.nan"}}))
    assert "odd" in refusal("plot chain -p x odd")
    assert mean_of_x(cmemu, "chain") == pytest.approx(0, abs=0.3)


def test_a_label_that_matplotlib_cannot_set_is_replaced(cmemu):
    blocks = gaussian()
    blocks["params"]["x"]["latex"] = r"B_\textrm{SZ} \nonsense"
    cmemu(f"run {saved(blocks)}")
    assert Path("chain.png").exists()


@pytest.mark.parametrize("output", ["chain", "results/", "my.post.run"])
def test_the_status_says_whether_the_chain_converged(output):
    post = {"suffix": "x", "output": "other", "add": {"prior": {"flat": "lambda x: 0"}}}
    again = saved({"output": output, "post": post}, "post.yaml")
    assert main(["run", saved(gaussian(output, max_samples=60, Rminus1_stop=1e-6))]) == 3
    assert main(["run", again]) == 3
    assert Chain.open("other.post.x").limits()[0]["cut by prior"] == "unknown"
    assert main(["run", saved(gaussian(output)), "--force"]) == main(["run", again, "-f"]) == 0
    assert not Path("packages").exists()


def test_a_run_that_failed_to_start_does_not_hold_up_its_corrected_file():
    blocks = gaussian() | {"likelihood": {"unit": "lambda x, missing: -x**2 / 2"}}
    assert main(["run", saved(blocks)]) == 1
    assert main(["run", saved(gaussian())]) == 0


@pytest.mark.parametrize("argument", ["--help", "example"])
def test_the_quick_commands_import_nothing_heavy(argument):
    code = f"from cobaya_cmemu.cli import main; main([{argument!r}])"
    command = [sys.executable, "-X", "importtime", "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "cobaya_cmemu.cli" in imported
    assert not imported & {"scipy", "cobaya", "astropy", "matplotlib"}


def test_rareness_does_not_wait_for_scipy_stats():
    words = ["rareness", "--mass", "2e15", "--mass-err", "3e14", "--z", "0.87", "--mdef", "200m"]
    code = f"from cobaya_cmemu.cli import main; main({words})"
    command = [sys.executable, "-X", "importtime", "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "p_value" in done.stdout
    assert "scipy.stats" not in done.stderr


def test_a_run_prints_each_line_of_its_log_once():
    code = f"from cobaya_cmemu.cli import main; main(['run', {saved(gaussian())!r}])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout + done.stderr).count("Sampling complete") == 1
