import csv
import json
from pathlib import Path

import numpy as np
import pytest
from cobaya import run
from matplotlib.image import imread

from cobaya_cmemu import concentration, extremes
from cobaya_cmemu.cli import main
from cobaya_cmemu.emulator import Emulator

from support import FIDUCIAL, ROOT, calibration
from support.models import SPT, info, write_csv

COSMOLOGY = " ".join(f"--{name} {value}" for name, value in FIDUCIAL.items())
EL_GORDO = "rareness --mass 2.16e15 --mass-err 3.2e14 --z 0.87 --mdef 200m"


def rows(path):
    with Path(path).open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def is_drawn(path):
    return imread(path).std() > 0.03


@pytest.mark.parametrize(
    "command",
    ["", "example", "plot", "concentration", "rareness", "train", "design", "figures", "rebuild"],
)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert f"cmemu {command}" in capsys.readouterr().out.rpartition("\n\n")[2]


def test_example_overwrites_only_when_asked(cmemu, refusal):
    assert "spt_shear_extremes" in cmemu("example")
    Path("spt_fnl.yaml").write_text("mine")
    assert "--force" in refusal("example spt_fnl")
    assert Path("spt_fnl.yaml").read_text() == "mine"
    cmemu("example spt_fnl --force")
    assert Path("spt_fnl.yaml").read_bytes() == (ROOT / "yaml/spt_fnl.yaml").read_bytes()


def test_concentration(cmemu, cosmo):
    cmemu(
        "concentration --mass 1e14 3e15 --z 0.2 1 --mdef 500c --compare duffy08 -o c.csv --plot "
        f"c.png {COSMOLOGY}"
    )
    table = rows("c.csv")
    assert float(table[2]["c"]) == pytest.approx(
        concentration.relation(cosmo).mean(1e14, 1, "500c"), rel=1e-5
    )
    assert [bool(row["duffy08"]) for row in table] == [True, False, True, False]
    assert is_drawn("c.png")
    assert len(cmemu("concentration --model coyote --w -1e0").splitlines()) == 12


def test_rareness_of_one_cluster(cmemu, cosmo):
    (printed,) = json.loads(cmemu(f"{EL_GORDO} --area 755 --f-nl -50 --json {COSMOLOGY}"))[
        "clusters"
    ]
    expected = extremes.rareness(
        cosmo, 2.16e15, 0.87, area_deg2=755, f_NL=-50, mdef="200m", scatter=3.2 / 21.6
    )
    assert (printed["p_value"], printed["sigma"]) == pytest.approx(
        (expected.p_value, expected.sigma)
    )


def test_rareness_says_when_the_floor_of_lmsv_sets_it(capsys):
    for f_NL, told in ((-200, True), (-20, False)):
        assert main(f"{EL_GORDO} --non-gaussianity lmsv --f-nl {f_NL}".split()) == 0
        assert ("The floor of lmsv" in capsys.readouterr().err) == told


def test_rareness_of_a_table_keeps_names_as_text(cmemu):
    names = ["=1+1", r"$\bad{_$ Å"]
    write_csv(
        Path("t.csv"),
        Cluster=names,
        redshift=[0.3, 1.4],
        M=[9, 12],
        mass_err=1,
        mdef=["500c", "200c"],
    )
    cmemu(
        "rareness t.csv --column mass=M --mass-unit '1e14 Msun/h70' --eddington-corrected -o "
        "r.csv --plot r.png"
    )
    assert [row["name"] for row in rows("r.csv")] == [names[1], "'=1+1"]
    assert is_drawn("r.png")


def test_plot(cmemu, refusal, cosmo, in_tmp, capsys):
    lenses = calibration.mock_lenses(in_tmp, np.random.default_rng(0), 2)[0]
    priors = {
        "f_NL": {"prior": {"min": 0, "max": 30}},
        "mass_bias": {"prior": {"min": 0.3, "max": 2}, "ref": 1, "proposal": 0.05},
    }
    priors["lens_mass_bias"] = {"value": "lambda mass_bias: mass_bias", "derived": False}
    blocks = info("ExtremeClusters", SPT, log10M_lens0000=None, **priors)
    blocks["likelihood"] |= {
        "cmemu_likelihoods.ClusterShear": lenses | {"parameter_prefix": "lens_"},
        "cmemu_likelihoods.ClusterConcentrations": {"dataset": "clash"},
    }
    chain = run(blocks | {"output": "run", "sampler": {"mcmc": {"max_samples": 500, "seed": 0}}})[
        1
    ].samples(skip_samples=0.3)
    assert "edge of the prior" not in cmemu("plot run -o early.png --table early.csv")
    assert rows("early.csv")[0]["cut by prior"] == "unknown"
    checkpoint = Path("run.checkpoint")
    checkpoint.write_text(checkpoint.read_text().replace("converged: false", "converged: true"))
    printed = cmemu("plot run.1.txt --fit --table limits.csv -p f_NL mass_bias log10M_lens0000")
    assert [line.count("*") for line in printed.splitlines()[-6:]] == [0, 4, 0, 0, 1, 0]
    f_NL, bias, _ = rows("limits.csv")
    assert float(bias["mean"]) == pytest.approx(chain.mean()[1])
    assert float(f_NL["sd / prior sd"]) == pytest.approx(1, abs=0.2)
    assert (f_NL["cut by prior"], bias["cut by prior"]) == ("low and high", "no")
    assert all(
        is_drawn(f"run{part}.png")
        for part in ("", ".ExtremeClusters", ".ClusterShear", ".ClusterConcentrations")
    )
    assert "already exists" in refusal("plot run")
    assert "Did you mean f_NL" in refusal("plot run -f -p fNL")


@pytest.mark.parametrize(("centre", "cut"), [(0.25, "high (a model's range)"), (-0.8, "no")])
def test_a_models_range_is_an_edge_too(cmemu, centre, cut):
    rejecting = {"cobaya_cmemu.FastCosmology": {"outside": "reject"}}
    priors = {
        "w": {"prior": {"min": -2, "max": 1}, "ref": centre, "proposal": 0.1},
        "wa": {"prior": {"min": -3, "max": 0}, "ref": -1, "proposal": 0.2},
    }
    blocks = info(options={"wants": ["cosmology"]}, cosmology=rejecting, **priors)
    blocks["likelihood"]["data"] = f"lambda w, wa: -50 * (w - {centre}) ** 2 - 12 * (wa + 1) ** 2"
    run(blocks | {"output": "run", "sampler": {"mcmc": {"Rminus1_stop": 0.05, "seed": 0}}})
    assert ("a model's range" in cmemu("plot run --table limits.csv")) == (cut != "no")
    assert [row["cut by prior"] for row in rows("limits.csv")] == [cut, "no"]


def test_a_tempered_chain_is_cooled(cmemu):
    blocks = {
        "likelihood": {"unit": "lambda x: -x**2 / 2"},
        "params": {"x": {"prior": {"min": -20, "max": 20}, "ref": 0, "proposal": 2}},
        "sampler": {"mcmc": {"temperature": 4, "seed": 0, "Rminus1_stop": 0, "max_samples": 1500}},
    }
    run(blocks | {"output": "hot"})
    cmemu("plot hot --table limits.csv")
    assert float(rows("limits.csv")[0]["sd"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("skip", "option", "burn_in"), [(0, "", 0.3), (0.3, "--burn-in 0", 0)])
def test_a_reweighted_chain_loses_its_burn_in(cmemu, skip, option, burn_in):
    blocks = {
        "likelihood": {"unit": "lambda x: -x**2 / 2"},
        "params": {"x": {"prior": {"min": -50, "max": 50}, "ref": 40, "proposal": 1}},
        "sampler": {"mcmc": {"max_samples": 300, "seed": 0}},
    }
    run(blocks | {"output": "first"})
    post = {"suffix": "again", "skip": skip, "add": {"prior": {"flat": "lambda x: 0"}}}
    chain = run({"output": "first", "post": post})[1].samples(combined=True, skip_samples=burn_in)
    cmemu(f"plot first.post.again --table limits.csv {option}")
    (limits,) = rows("limits.csv")
    assert float(limits["mean"]) == pytest.approx(chain.mean()[0], abs=1e-6)
    assert float(limits["sd"]) == pytest.approx(1, abs=0.3)


def test_rareness_refuses_a_mass_made_rare_by_its_error(cmemu, refusal):
    write_csv(Path("t.csv"), z=[0.3, 1.1], mass=[15e14, 3e14], mass_err=[1.6e14, 2e14])
    line = "rareness t.csv --mdef 500c --mass-unit Msun "
    assert "more than doubles" in refusal(line + "--eddington-corrected")
    assert "row 2" in cmemu(line + "--no-eddington-corrected")


def test_rareness_of_an_early_galaxy(cmemu):
    search = "--z-min 10 --z-max 14 --area 0.01 --mdef vir --json"
    (printed,) = json.loads(cmemu(f"rareness --mass 9e10 --mass-err 9e9 --z 13 {search}"))[
        "clusters"
    ]
    assert 0 < printed["p_value"] < 0.1


@pytest.mark.parametrize(
    "names",
    [
        "kwan1 kwan3 kwan4 kwan5 kwan6 kwan6_extended kwan7",
        "harrison1 harrison2 harrison3 harrison4",
    ],
)
def test_figures(cmemu, names):
    cmemu(f"figures {names}")
    assert all(is_drawn(f"figures/{name}.png") for name in names.split())


def test_rebuild(cmemu, refusal):
    cmemu("rebuild coyote")
    assert Emulator.load("build/data/coyote.npz").design.shape == (5, 37)
    assert "already exists" in refusal("rebuild coyote")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("concentration --mass 14.5", "log mass"),
        ("concentration --mass heavy", "invalid float"),
        ("concentration --z 7", "z = 7"),
        ("concentration --plot c.doc", ".png"),
        ("concentration --compare dufy08", "Did you mean duffy08"),
        ("concentration -o /dev/null/c.csv", "/dev/null"),
        ("rareness --mass 1e15 --z 1", "--mass-err"),
        ("rareness --mass 15.2 --mass-err 0.1 --z 1 --mdef vir", "log masses"),
        (f"{EL_GORDO} --area 5e4", "no larger than the sky"),
        (f"{EL_GORDO} --z-max 0.5", "outside the search"),
        (f"{EL_GORDO} --non-gaussianity mvj", "diverges"),
        ("rareness gone.csv --eddington-corrected", "no table at"),
        ("rareness gone.csv", "--no-eddington-corrected"),
        (f"{EL_GORDO} --mass-function bocquet16 --plot b.png", "Lower --z-max"),
        ("plot nothing", "no chain at"),
        ("example nothing", "Choose from"),
        ("figures kun", "--kun"),
        ("design 10 w=1:0 -o d.csv", "w=1:0"),
    ],
)
def test_an_error_is_one_line(refusal, line, message):
    assert message in refusal(line)


def test_the_width_of_a_prior_includes_the_block_of_joint_priors(cmemu):
    """Together the priors on a to d leave hardly any draw, and the one on e leaves none alone."""
    widths = dict.fromkeys("abcd", 0.3) | {"e": 1e-3}
    flat = {"prior": {"min": -10, "max": 10}, "ref": 0}
    blocks = {
        "likelihood": {"one": None},
        "params": {x: flat | {"proposal": sd} for x, sd in (widths | {"free": 5}).items()},
        "prior": {x: f"lambda {x}: -({x} / {sd}) ** 2 / 2" for x, sd in widths.items()},
    }
    run(blocks | {"output": "joint", "sampler": {"mcmc": {"Rminus1_stop": 0.01, "seed": 0}}})
    cmemu("plot joint --table joint.csv")
    found = {row["parameter"]: row["sd / prior sd"] for row in rows("joint.csv")}
    assert found.pop("e") == ""
    assert list(map(float, found.values())) == pytest.approx([1] * 5, abs=0.1)
