import csv
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cobaya import run
from cobaya.model import get_model
from cobaya.yaml import yaml_dump, yaml_load_file
from colossus.halo import concentration as colossus_concentration
from numpy.testing import assert_allclose
from scipy import stats

from cobaya_cmemu import Detections, extremes
from cobaya_cmemu.cli import main
from cobaya_cmemu.io.detections import read_detections, read_fields
from cobaya_cmemu.mass_function import HaloAbundance
from cobaya_cmemu.observables.signals import SignalParameters
from cobaya_cmemu.observables.true_masses import SurveyPoint
from cobaya_cmemu.surveys.goodness import check_window

from oracles import brute_force, concentrations, mocks
from support import FIDUCIAL, SHARED, calibration, needs_shared, redshifts
from support.models import EXACT, SPT, example, free, info, ln_like, survey, write_csv

RELATION = {
    "signal_amplitude": 4.1,
    "signal_slope": 1.68,
    "signal_evolution": 0.65,
    "signal_scatter": 0.18,
}
UNCONVERGED = 3
AMPLITUDE = {"prior": {"min": 2, "max": 8}, "ref": 4.1, "proposal": 0.1}
FORECAST = {"catalogue": "found.csv", "area_deg2": 2500, "z_edges": [0.25, 2.0], "threshold": 5}


def written(blocks, name="run.yaml"):
    Path(name).write_text(yaml_dump(blocks))
    return name


def rows(path):
    return list(csv.DictReader(x for x in Path(path).read_text().splitlines() if x[0] != "#"))


def p_values(path="run.report.csv"):
    return {row["test"]: float(row["p-value"] or "nan") for row in rows(path)}


def forecast(**changes):
    return info(
        "ExtremeDetections", FORECAST | changes, **RELATION | {"signal_amplitude": AMPLITUDE}
    )


def test_mock_detections_are_like_those_of_an_independent_simulation(in_tmp):
    write_csv(
        in_tmp / "fields.csv",
        field=["a", "b"],
        area_deg2=1e4,
        depth=[1.3, 0.8],
        alpha=[0, 20],
        beta=4,
    )
    name = written(forecast(area_deg2=None, fields="fields.csv"))
    assert main(["mock", name, "--at", "signal_amplitude=5"]) == 0
    ours, rng = rows("found.csv"), np.random.default_rng(0)
    world = brute_force.universe(**FIDUCIAL)
    sky = mocks.MockSky(
        world, (0.25, 2), 1e4, 7e13, mdef="500c", c200c=partial(concentrations.extended, world)
    )
    for field, depth in (("a", 1.3), ("b", 0.8)):
        z, mass = sky.draw(rng, 0)
        signal = mocks.detect(rng, z, mass, (5, 1.68, 0.65, 0.18), depth)
        real = [row for row in ours if row["field"] == field and float(row["z"])]
        assert abs(len(real) - (signal >= 5).sum()) < 3.5 * np.sqrt(2 * len(real))
        for column, theirs in (("z", z), ("signal", signal)):
            assert (
                stats.ks_2samp([float(row[column]) for row in real], theirs[signal >= 5]).pvalue
                > 0.003
            )
    assert sum(not float(row["z"]) for row in ours) == pytest.approx(80, abs=30)


def test_a_mock_is_seeded_and_never_replaces_real_data(in_tmp, capsys):
    name = written(forecast())
    main(["mock", name, "--seed", "3"])
    first = Path("found.csv").read_text()
    assert main(["mock", name]) == 1
    main(["mock", name, "--seed", "3", "--force"])
    assert Path("found.csv").read_text() == first
    main(["mock", name, "--seed", "4", "--force"])
    assert rows("found.csv")[0]["signal"] not in first
    Path("found.csv").write_text(real := first.split("\n", 1)[1])
    assert main(["mock", name, "--force"]) == 0
    assert Path("found.csv").read_text() == real
    assert np.isfinite(ln_like(get_model("run_mock/run.yaml"), signal_amplitude=4.1))


@pytest.mark.parametrize("options", [SPT, survey("new.csv", top=200, scatter=0.2)])
def test_mock_masses_give_back_their_bias(in_tmp, options):
    name = written(info("ExtremeClusters", options, mass_bias={"prior": {"min": 0.4, "max": 2}}))
    assert main(["mock", name, "--at", "mass_bias=0.7"]) == 0
    model, grid = (
        get_model("run_mock/run.yaml" if "dataset" in options else name),
        np.linspace(0.5, 1, 101),
    )
    values = [ln_like(model, mass_bias=each) for each in grid]
    assert 0.002 < calibration.posterior_rank(grid, values, 0.7) < 0.998


def test_mock_lensing_gives_back_its_bias(in_tmp):
    options = calibration.mock_lenses(in_tmp, np.random.default_rng(0), 60)[0]
    name = written(info("ClusterShear", options, **free("lensing_bias")))
    assert main(["mock", name, "--at", "lensing_bias=1.5"]) == 0
    model, grid = get_model("run_mock/run.yaml"), np.linspace(0.8, 2.2, 57)
    values = [ln_like(model, lensing_bias=each) for each in grid]
    assert 0.002 < calibration.posterior_rank(grid, values, 1.5) < 0.998


@needs_shared
@pytest.mark.parametrize("name", ["spt_detections", "spt_shear_extremes", "clash_concentrations"])
def test_an_example_fits_its_own_mock(in_tmp, name):
    assert main(["mock", written(example(name))]) == 0
    assert main(["report", "run_mock/run.yaml", "-o", "mock"]) == 0
    assert min(p_values("mock.csv").values()) > 0.003


def test_the_p_values_are_uniform_on_independent_mocks_and_catch_a_wrong_model(cosmo):
    rng, sky, abundance = (
        np.random.default_rng(0),
        calibration._sky(7e13),
        HaloAbundance(cosmo, EXACT),
    )
    right, wrong = [], []
    for _ in range(60):
        z, mass = sky.draw(rng, 0)
        signal = mocks.detect(rng, z, mass, RELATION.values())
        found = Detections.from_arrays(signal[signal > 5], z[signal > 5], 2500)
        (window,) = extremes.DetectionsLikelihood(
            found, (0.25, 2), 5, sample_variance=False
        ).windows
        for results, relation in ((right, RELATION.values()), (wrong, (7, 1.0, 2, 0.18))):
            point = SurveyPoint(abundance, SignalParameters(*relation))
            check = check_window(window, [point])
            results.append([*check.p_values.values(), check.rank_p_value[2]])
    assert min(stats.kstest(each, "uniform").pvalue for each in np.transpose(right)) > 0.003
    assert (np.median(wrong, axis=0)[:3] < 0.01).all()


def test_distant_clusters_that_are_unconfirmed_leave_the_test_of_redshifts_uniform(in_tmp, cosmo):
    rng, sky, found = np.random.default_rng(1), calibration._sky(7e13), []
    point = SurveyPoint(HaloAbundance(cosmo, EXACT), SignalParameters(**RELATION))
    fields = read_fields(write_csv(in_tmp / "f.csv", field=["a"], area_deg2=2500, alpha=40, beta=4))
    for _ in range(40):
        z, mass = sky.draw(rng, 0)
        signal, false = mocks.detect(rng, z, mass, RELATION.values()), rng.poisson(40)
        z = np.append(z[signal > 5], np.full(false, np.inf))
        signal, limit = (
            np.append(signal[signal > 5], 5 + rng.exponential(1 / 4, false)),
            rng.uniform(0.6, 1.1, len(z)),
        )
        table = write_csv(
            in_tmp / "c.csv", signal=signal, z=np.where(z < limit, z, 0), z_limit=limit
        )
        (window,) = extremes.DetectionsLikelihood(
            read_detections(table, fields), (0.25, 2), 5, sample_variance=False
        ).windows
        found.append(check_window(window, [point]).p_values["N(z)"])
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_one_impossible_cluster_spoils_the_verdict(in_tmp, capsys):
    main(["mock", written(forecast())])
    Path("found.csv").write_text(Path("found.csv").read_text() + "monster,90,1.6,0,0,all\n")
    main(["report", "run.yaml"])
    assert "does not fit" in capsys.readouterr().out
    assert [test for test, p in p_values().items() if p < 1e-3] == ["rarest cluster"]


def test_the_lenses_of_a_forecast_calibrate_its_mock_survey(in_tmp):
    blocks, lenses = forecast(), calibration.mock_lenses(in_tmp, np.random.default_rng(0), 30)[0]
    blocks["likelihood"]["cmemu_likelihoods.ClusterShear"] = lenses | {"mdef": "500c"}
    assert main(["mock", written(blocks), "--at", "signal_amplitude=5"]) == 0
    assert main(["mock", "run_mock/run.yaml", "--at", "signal_amplitude=3", "-o", "again"]) == 0
    grid = np.linspace(2.01, 7.99, 80)
    for folder, truth in (("run_mock", 5), ("again", 3)):
        model = get_model(f"{folder}/run.yaml")
        of_lenses = [model.loglikes([each])[0][1] for each in grid]
        assert np.ptp(of_lenses) > 10
        assert 0.002 < calibration.posterior_rank(grid, of_lenses, truth) < 0.998


def test_a_forecast_may_mix_the_default_top_with_a_threshold_and_name_any_file(in_tmp):
    options = survey("new.fits", z_edges=[0.25, 1, 2], threshold=[None, 8e14], scatter=0.2)
    assert main(["mock", written(info("ExtremeClusters", options))]) == 0
    assert np.isfinite(ln_like(get_model("run_mock/run.yaml")))


def test_mock_concentrations_have_the_stated_mean_and_spread(in_tmp):
    table = write_csv(
        in_tmp / "c.csv", name=np.arange(3000), z=0.3, mass=8e14, mass_err=1e12, c=4, c_err=0.5
    )
    options = {"catalogue": table, "mdef": "200c", "mass_unit": "Msun"}
    blocks = info(
        "ClusterConcentrations",
        options,
        concentration={"model": "duffy08"},
        c_scatter=0.2,
        c_bias=1.3,
    )
    assert main(["mock", written(blocks)]) == 0
    c = np.array([float(row["c"]) for row in rows("run_mock/ClusterConcentrations.csv")])
    # The mean has the model's own error, which all the clusters share.
    assert c.mean() == pytest.approx(
        1.3 * colossus_concentration.modelDuffy08(8e14 * 0.7, 0.3, "200c")[0], rel=0.3
    )
    assert c.std() == pytest.approx(np.hypot(0.2 * c.mean(), 0.5), rel=0.04)


def test_a_minimum_is_run_and_reported_but_not_with_other_data(in_tmp, capsys):
    blocks = forecast() | {"output": "best", "sampler": {"minimize": {"best_of": 1}}, "mock": None}
    assert main(["run", written(blocks)]) == 0
    assert main(["report", "best"]) == 0
    assert "at the minimum" in capsys.readouterr().out
    main(["mock", "run.yaml", "--seed", "5", "--force"])
    assert main(["report", "run.yaml", "--force"]) == 1
    assert "changed" in capsys.readouterr().err


def test_a_forecast_that_needs_a_copy_can_be_run_again(in_tmp):
    options = survey("new.csv", top=5, scatter=0.2, eddington_corrected=True)
    blocks = info("ExtremeClusters", options, mass_bias={"prior": {"min": 0.5, "max": 2}})
    blocks |= {"output": "c", "mock": {"seed": 1}}
    for samples in (60, 90):
        assert (
            main(
                [
                    "run",
                    written(blocks | {"sampler": {"mcmc": {"max_samples": samples, "seed": 0}}}),
                ]
            )
            == UNCONVERGED
        )
    assert len(np.loadtxt("run_mock/chains/run.1.txt")) == 90


def test_a_rejected_point_and_a_reweighting_are_explained(in_tmp, capsys):
    name = written(
        info(
            "ExtremeClusters",
            SPT,
            cosmology={"cobaya_cmemu.FastCosmology": {"outside": "reject"}},
            **free("w"),
        )
    )
    assert main(["report", name, "--at", "w=-2.8"]) == 1
    assert "outside: reject" in capsys.readouterr().err
    assert main(["mock", written({"output": "chain", "post": {"suffix": "x"}})]) == 1
    assert "reweights a chain" in capsys.readouterr().err


@needs_shared
def test_a_report_of_a_reweighted_chain_finds_the_installed_data(in_tmp):
    (in_tmp / "data/data/spt_sz").mkdir(parents=True)
    shutil.copy(SHARED / "catalogues/SPT2500d.fits", in_tmp / "data/data/spt_sz")
    blocks = info("ExtremeDetections", {"dataset": "spt_sz"}) | {
        "packages_path": "data",
        "output": "chain",
    }
    run(blocks | {"sampler": {"mcmc": {"max_samples": 30, "seed": 0}}})
    post = {"suffix": "x", "add": {"prior": {"low": "lambda signal_slope: -signal_slope"}}}
    run(name := written({"output": "chain", "packages_path": "data", "post": post}))
    assert main(["report", name, "--samples", "3"]) == 0


def test_a_report_of_a_point_a_minimum_and_a_chain(in_tmp, capsys):
    blocks = forecast() | {"output": "chain"}
    main(["mock", written(blocks), "--at", "signal_amplitude=5.5"])
    assert main(["report", "run.yaml"]) == 0
    assert p_values("chain.report.csv")["counts"] < 1e-6
    assert "does not fit" in capsys.readouterr().out
    samplers = {
        "at the minimum": {"minimize": {"best_of": 1}},
        "samples of the chain": {"mcmc": {"max_samples": 300, "seed": 0}},
    }
    for origin, sampler in samplers.items():
        run(written(blocks | {"sampler": sampler}), force=True)
        assert main(["report", "run.yaml", "--force", "--samples", "20"]) == 0
        assert origin in capsys.readouterr().out
        assert p_values("chain.report.csv")["counts"] > 0.3
    Path("chains").mkdir()
    for path in Path().glob("chain.*"):
        shutil.copy(path, "chains")
    Path("chain.1.txt").unlink()
    assert main(["report", "chains/chain.updated.yaml", "--force", "--samples", "2"]) == 0
    assert "samples of the chain" in capsys.readouterr().out
    assert len(rows("chain.report.ExtremeDetections.csv")) == len(rows("found.csv"))
    assert Path("chain.report.ExtremeDetections.png").stat().st_size > 10_000


def test_a_report_gives_each_cluster_the_rareness_of_the_library(in_tmp, cosmo):
    table = write_csv(
        in_tmp / "c.csv", name=["a", "b"], z=[0.4, 1.1], mass=[1.4e15, 9e14], mass_err=1.5e14
    )
    main(["report", written(info("ExtremeClusters", survey(table, top=2)))])
    search = {"area_deg2": 2500, "z_min": 0.25, "z_max": 2, "mdef": "500c"}
    for row in rows("run.report.ExtremeClusters.csv"):
        mass = float(row["observed mass"])
        theirs = extremes.rareness(cosmo, mass, float(row["z"]), scatter=1.5e14 / mass, **search)
        assert float(row["rareness p"]) == pytest.approx(theirs.p_value, rel=5e-3)
        assert 0.7 < float(row["mass [Msun]"]) / mass < 0.97


def test_a_report_gives_lensing_its_own_masses_and_flags_a_biased_catalogue(in_tmp):
    rng = np.random.default_rng(0)
    options, mass = calibration.mock_lenses(
        in_tmp, rng, 30, mass_bias=0.5, noise=0.004, mass_error=0.1
    )
    main(["report", written(info("ClusterShear", options))])
    found = rows("run.report.ClusterShear.csv")
    mean, error, chi2, dof = (
        np.array([float(row[key]) for row in found])
        for key in ("log10M_lensing", "log10M_lensing_err", "chi2", "dof")
    )
    assert stats.kstest((mean - np.log10(mass)) / error, "norm").pvalue > 0.01
    assert stats.kstest(chi2, "chi2", (6,)).pvalue > 0.01
    assert_allclose(dof, 6)
    assert sum(row["flag"] == "tension" for row in found) > 22
    assert float(rows("run.report.csv")[1]["seen"]) == pytest.approx(2, rel=0.08)


def test_run_draws_the_mock_of_the_forecast(in_tmp):
    blocks = example("forecast")
    blocks["sampler"]["mcmc"] = {"max_samples": 600, "seed": 0}
    assert main(["run", written(blocks)]) == UNCONVERGED
    assert yaml_load_file("chains/forecast.updated.yaml")["output"]
    assert len(rows("forecast_catalogue.csv")) > 5000


@pytest.mark.parametrize("command", ["mock", "report"])
def test_a_negative_bias_inside_a_gaussian_prior_is_explained(in_tmp, capsys, command):
    name = written(info("ExtremeClusters", SPT, **free("mass_bias")))
    assert main([command, name, "--at", "mass_bias=-1"]) == 1
    assert "mass_bias = -1 is outside its range" in capsys.readouterr().err


def test_run_replaces_neither_another_mock_nor_an_edited_copy(in_tmp, capsys):
    options = survey("new.csv", top=5, scatter=0.2, eddington_corrected=True)
    blocks = info("ExtremeClusters", options, mass_bias={"prior": {"min": 0.5, "max": 2}})
    blocks |= {"output": "c", "sampler": {"mcmc": {"max_samples": 60, "seed": 0}}}
    assert main(["mock", written(blocks), "--seed", "7"]) == 0
    copy = Path("run_mock/run.yaml")
    copy.write_text(copy.read_text() + "# My own note.\n")
    before = {path: path.read_bytes() for path in Path("run_mock").iterdir()}
    assert main(["run", written(blocks | {"mock": {"seed": 1}})]) == 1
    assert "already exists" in capsys.readouterr().err
    assert main(["run", written(blocks | {"mock": {"seed": 7}})]) == UNCONVERGED
    assert all(path.read_bytes() == contents for path, contents in before.items())
    assert main(["run", written(blocks | {"mock": {"seed": 1}}), "--force"]) == UNCONVERGED
    assert all(path.read_bytes() != contents for path, contents in before.items())


def test_mocks_draw_errors_and_candidates_like_an_independent_simulation(in_tmp):
    options = {"area_deg2": 30000, "z_scatter": 0.08, "z_limit": 1.0, "z_edges": [0.4, 1.2]}
    assert main(["mock", written(forecast(**options)), "--at", "signal_amplitude=5"]) == 0
    z, error = (np.array([float(row[key]) for row in rows("found.csv")]) for key in ("z", "z_err"))
    rng = np.random.default_rng(0)
    true_z, mass = redshifts._sky().draw(rng, 0)
    true_z = true_z[mocks.detect(rng, true_z, mass, (5, 1.68, 0.65, 0.18)) > 5]
    theirs = np.where(true_z < 1, rng.normal(true_z, 0.08 * (1 + true_z)), 0)
    assert stats.ks_2samp(z, theirs[theirs >= 0]).pvalue > 0.01
    assert (z == 0).sum() == pytest.approx((theirs == 0).sum(), rel=0.15)
    assert_allclose(error[z > 0], 0.08 * (1 + z[z > 0]))


def short_forecast(**changes):
    sampler = {"mcmc": {"max_samples": 200, "seed": 0}}
    return forecast(**changes) | {"output": "chain", "sampler": sampler}


def test_run_fits_no_mock_of_an_earlier_version_of_the_run(in_tmp, capsys):
    assert main(["run", written(short_forecast() | {"mock": {"seed": 1}})]) == UNCONVERGED
    first, larger = len(rows("found.csv")), short_forecast(area_deg2=5000) | {"mock": {"seed": 1}}
    assert main(["run", written(larger | {"output": "other"})]) == 1
    assert "drawn before this run was changed" in capsys.readouterr().err
    assert main(["run", written(larger), "--force"]) == UNCONVERGED
    assert len(rows("found.csv")) == pytest.approx(2 * first, rel=0.25)


def test_run_ends_with_the_verdict(in_tmp, capsys):
    assert main(["run", written(short_forecast() | {"mock": {"seed": 1}})]) == UNCONVERGED
    assert capsys.readouterr().out.splitlines()[-1].startswith("It fits")
    listed = Path("found.csv").read_text().splitlines()
    near = [line for line in listed[2:] if float(line.split(",")[2]) < 0.6]
    Path("found.csv").write_text("\n".join([listed[1], *near]))
    assert main(["run", written(short_forecast()), "--force"]) == UNCONVERGED
    verdict = capsys.readouterr().out.splitlines()[-1]
    assert "does not fit" in verdict
    assert "N(z) of cmemu_likelihoods.ExtremeDetections" in verdict


def test_the_report_tests_the_counts_by_field_and_by_depth(in_tmp):
    def fields(depth):
        write_csv(in_tmp / "fields.csv", field=np.arange(8), area_deg2=2500, depth=depth)

    def report():
        assert main(["report", "run.yaml", "--force"]) == 0
        return p_values()["counts by field"], p_values()["counts by depth"]

    fields(depth := np.linspace(0.9, 1.2, 8))
    main(["mock", written(forecast(area_deg2=None, fields="fields.csv"))])
    assert min(report()) > 0.02
    fields(depth * np.where(depth < 1.05, 0.93, 1.07))
    assert report()[1] < 1e-4
    fields(depth * np.where(np.arange(8) == 3, 0.83, 1))
    assert report()[0] < 1e-3


def test_a_run_may_have_a_function_for_a_likelihood_and_another_seed_needs_force(in_tmp, capsys):
    blocks = short_forecast()
    blocks["likelihood"]["mine"] = "lambda signal_amplitude: -signal_amplitude / 100"
    assert main(["run", written(blocks | {"mock": {"seed": 1}})]) == UNCONVERGED
    assert main(["run", written(blocks | {"mock": {"seed": 2}})]) == 1
    assert "Add --force" in capsys.readouterr().err


def test_the_records_of_a_failed_start_do_not_restart_the_chain_of_a_mock(in_tmp):
    blocks = short_forecast(columns={"signal": "SNR"}) | {"mock": {"seed": 1}}
    assert main(["run", written(blocks)]) == UNCONVERGED
    chain = Path("run_mock/chains/run.1.txt")
    chain.write_text(marked := chain.read_text() + "# A restart would lose this line.\n")
    Path("chain.input.yaml").touch()
    assert main(["run", "run.yaml"]) == UNCONVERGED
    assert chain.read_text() == marked
