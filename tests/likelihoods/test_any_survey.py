"""A user's own relation, noise, completeness and fields, against brute force."""

from dataclasses import replace
from functools import cache, partial

import cobaya
import numpy as np
import pytest
from astropy.table import Table
from cobaya.log import LoggedError
from cobaya.model import get_model
from scipy import stats
from scipy.integrate import simpson
from scipy.interpolate import CubicSpline

from cobaya_cmemu import InputError, runs

from oracles import brute_force, concentrations, surveys
from support import FIDUCIAL, any_survey, needs_shared
from support.any_survey import KINDS
from support.models import CAMB, build, free, info, ln_like, write_csv

NAME = "cmemu_likelihoods.ExtremeDetections"
POWER_LAW = {"signal_amplitude": 4.1, "signal_slope": 1.68, "signal_evolution": 0.65}
POWER_LAW |= {"signal_scatter": 0.18}
SPT_LIKE = {"area_deg2": 50, "z_edges": [0.25, 2.0], "threshold": 5}


def power_law(mass, z, cosmo, signal_amplitude, signal_slope, signal_evolution=0.65):
    evolution = signal_evolution * np.log(cosmo.hubble(z) / cosmo.hubble(0.6))
    return np.log(signal_amplitude * (mass * cosmo.h / 3e14) ** signal_slope) + evolution


@cache
def world():
    return brute_force.universe(**FIDUCIAL)


@cache
def haloes():
    return surveys.haloes_of(world(), partial(concentrations.extended, world()))


def oracle(kind, options, **changes):
    """The survey as the brute-force code knows it. Every flux has an error of 1e-13."""
    threshold, areas = options["threshold"], (options.get("area_deg2"),)
    if kind == "matched filter":
        noise, least, areas = surveys.unit(threshold), 2, Table.read(options["fields"])["area_deg2"]
    elif kind == "richness":
        noise, least = surveys.poisson(threshold), 4
    else:
        least = threshold / 10
        noise = (
            lambda v, e, s: stats.norm.pdf(v, s, e),
            lambda s, z: stats.norm.sf(threshold, s, 1e-13),
        )
    ln_true = np.log(least) + np.linspace(0, 6.3 if kind == "flux" else 4.5, 701)
    relation = any_survey.ln_true_signal(kind, world(), **changes)
    return surveys.Survey(*relation, *noise, tuple(areas), options["z_edges"], ln_true)


def small_survey(kind, folder, **keywords):
    """A mock of about 20 clusters."""
    area = {"matched filter": 30, "flux": 35, "richness": 18}[kind]
    options, masses = any_survey.mock_tables(
        kind, folder, np.random.default_rng(3), area, **keywords
    )
    table = Table.read(options["catalogue"])
    if kind == "flux":
        table["signal_err"] = 1e-13
        table.write(options["catalogue"], overwrite=True)
    assert 10 < len(table) < 40
    return options, masses, table


def ln_intensities(survey, table, known=True, counts=None, **extra):
    fields = {"north": 0, "south": 1}
    return np.array(
        [
            surveys.ln_intensity(
                survey,
                counts or haloes(),
                row["signal"],
                row.get("signal_err"),
                row["z"],
                fields.get(row.get("field")) if known else None,
                **extra,
            )
            for row in table
        ]
    )


def ours(kind, options, masses=None, **params):
    chi2, derived = get_model(any_survey.run(kind, options, masses, **params)).loglikes({})
    return chi2, derived[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("f_NL", "changes"), [(0, {}), (500, {"signal_scatter": 0.1, "slope": 1.2})]
)
def test_each_kind_against_brute_force(kind, f_NL, changes, tmp_path):
    options, _, table = small_survey(kind, tmp_path)
    model = get_model(any_survey.run(kind, options, cosmology=CAMB, f_NL=f_NL, **changes))
    (ln_L, (expected, _)), survey = model.loglike({}), oracle(kind, options, **changes)
    same = brute_force.Universe(model.provider.get_CAMBdata())
    on_same_spectrum = surveys.haloes_of(same, partial(concentrations.extended, same), f_NL)
    theirs = surveys.expected(survey, on_same_spectrum, 24)
    assert expected == pytest.approx(theirs, rel=1e-3)
    assert ln_L == pytest.approx(
        ln_intensities(survey, table, counts=on_same_spectrum).sum() - theirs, abs=0.02
    )


def test_a_cluster_with_no_field_is_averaged_over_the_fields(tmp_path):
    options, _, table = small_survey(kind := "matched filter", tmp_path)
    (known,), _ = ours(kind, options)
    blanked = table.copy()
    blanked["field"][:7] = ""
    blanked.write(options["catalogue"], overwrite=True)
    survey = oracle(kind, options)
    gain = ln_intensities(survey, table[:7], False) - ln_intensities(survey, table[:7])
    assert ours(kind, options)[0][0] - known == pytest.approx(gain.sum(), abs=0.005)


def test_a_table_of_area_against_noise_is_the_sum_of_its_rows(tmp_path):
    rng = np.random.default_rng(0)
    noise, area = 2e-5 * rng.lognormal(0, 0.4, 40), rng.uniform(0, 3, 40)
    Table({"areaDeg2": area, "y0RMS": noise}).write(tmp_path / "RMSTab.fits")
    signal, z = np.array([5.2, 7, 30]), np.array([0.3, 1.1, 0.5])
    options = SPT_LIKE | {"area_deg2": None, "fields": str(tmp_path / "RMSTab.fits")}
    options["catalogue"] = write_csv(tmp_path / "found.csv", signal=signal, z=z)
    model = build("ExtremeDetections", options, **POWER_LAW | {"signal_amplitude": 8e-5})
    cosmo = any_survey.Background(world())
    cosmo.h = 0.7
    survey = surveys.Survey(
        lambda mass, z, field: power_law(mass, z, cosmo, 8e-5 / noise[field], 1.68),
        lambda *_: 0.18,
        *surveys.unit(5, 3),
        tuple(area),
        (0.25, 2),
        np.linspace(np.log(2), 4.5, 121),
    )
    theirs = ln_intensities(survey, Table({"signal": signal, "z": z}), False).sum()
    assert ln_like(model) == pytest.approx(
        theirs - surveys.expected(survey, haloes(), 10), abs=0.02
    )


@pytest.mark.parametrize("column", ["signal", "true_signal"])
@pytest.mark.parametrize("by_z", [False, True])
def test_completeness_against_brute_force(column, by_z, tmp_path):
    options, _, table = small_survey(kind := "flux", tmp_path)
    signal, z = np.array([5e-13, 1.2e-12, 3e-12]), np.array([0, 0.2, 0.5])
    shares = np.outer([0.3, 0.8, 1], [1, 0.9, 0.4] if by_z else [1, 1, 1])
    columns = {column: signal.repeat(3), "z": np.tile(z, 3), "completeness": shares.ravel()}
    columns = columns if by_z else {column: signal, "completeness": shares[:, 0]}
    options["completeness"] = write_csv(tmp_path / "completeness.csv", **columns)
    share, survey = surveys.table_function(signal, z, shares), oracle(kind, options)
    if column == "signal":
        value = np.geomspace(8e-13, 4e-12, 401)

        def chance(true, own_z):
            below = stats.norm.pdf(value, true[:, None], 1e-13) * share(value, own_z)
            return simpson(below, x=value) + share(4e-12, own_z) * stats.norm.sf(4e-12, true, 1e-13)

        total = (
            ln_intensities(survey, table).sum() + np.log(share(table["signal"], table["z"])).sum()
        )
    else:

        def chance(true, own_z):
            return survey.chance(true, own_z) * share(true, own_z)

        total = sum(
            ln_intensities(
                replace(
                    survey,
                    density=lambda v, e, s, z=row["z"]: survey.density(v, e, s) * share(s, z),
                ),
                [row],
            )[0]
            for row in table
        )
    theirs = surveys.expected(replace(survey, chance=chance), haloes())
    (ln_L,), expected = ours(kind, options)
    assert expected == pytest.approx(theirs, rel=2e-3)
    assert ln_L == pytest.approx(total - theirs, abs=0.02)


@pytest.mark.parametrize("errors", ["gaussian", "lognormal"])
@pytest.mark.parametrize("kind", KINDS)
def test_follow_up_masses_against_brute_force(kind, errors, tmp_path):
    options, masses, table = small_survey(kind, tmp_path, followed=6, errors=errors)
    known = errors == "gaussian"
    options |= {} if known or "fields" not in options else {"columns": {"field": None}}
    params = {"followup_slope": -0.1, "followup_evolution": 0.3, "followup_correlation": -0.7}
    (_, ln_L), _ = ours(kind, options, masses, **params)
    survey, theirs = oracle(kind, options), 0
    survey.ln_true, spread = survey.ln_true[::2], 0.2 * np.sqrt(1 - 0.7**2)
    for name, mass, error in Table.read(masses["catalogue"]):
        row, grid = table[table["name"] == name], np.linspace(24, 39, 3001)
        if errors == "gaussian":
            x = np.linspace(-6, 6, 121)
            seen = stats.norm.pdf(mass, np.exp(grid[:, None] + spread * x), error) * 1e14
            density = simpson(seen * stats.norm.pdf(x), x=x)
        else:
            density = stats.norm.pdf(np.log(mass), grid, np.hypot(spread, error / mass))

        def extra(ln_mass, u, z=row["z"][0], grid=grid, density=density):
            mean = (
                np.log(0.9) + ln_mass - 0.1 * (ln_mass - np.log(5e14)) + 0.3 * np.log((1 + z) / 1.5)
            )
            return np.interp(mean - 0.7 * 0.2 * u, grid, density)

        theirs += (
            ln_intensities(survey, row, known, extra=extra) - ln_intensities(survey, row, known)
        )[0]
    assert ln_L == pytest.approx(theirs, abs=0.02)


@pytest.fixture
def few(tmp_path):
    columns = {"signal": [31, 12, 7.5, 6.1, 5.2], "z": [0.35, 0.9, 0.27, 1.4, 0.5], "z_err": 0.02}
    return SPT_LIKE | {"catalogue": write_csv(tmp_path / "found.csv", **columns)}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("relation", [power_law, f"{__name__}.power_law"])
def test_the_power_law_is_one_such_function(few, relation, exact):
    own = build(
        "ExtremeDetections", few | {"relation": relation}, exact=exact, f_NL=200, **POWER_LAW
    )
    built_in = build("ExtremeDetections", few, exact=exact, f_NL=200, **POWER_LAW)
    assert ln_like(own) == pytest.approx(ln_like(built_in), abs=0.003)


def test_an_argument_with_a_default_may_be_left_out_and_one_without_may_not(few):
    params = {name: POWER_LAW[name] for name in ("signal_amplitude", "signal_scatter")}
    few["relation"] = power_law
    model = build("ExtremeDetections", few, **params, **free("signal_slope"))
    assert ln_like(model, signal_slope=1.68) == ln_like(
        build("ExtremeDetections", few, **POWER_LAW)
    )
    with pytest.raises(LoggedError, match="Give signal_slope a value or a prior"):
        build("ExtremeDetections", few, **params)


@pytest.mark.parametrize(
    ("relation", "message"),
    [
        ("lambda mass, z, cosmo: cosmo.nothing(z)", "relation failed at line 1 .* AttributeError"),
        ("lambda mass, z, cosmo: np.log(mass.ravel() / 1e14)", r"returned the shape \(\d+,\)"),
        ("lambda mass, z, cosmo: np.log(mass / 3e13 - 0.02 * z)", None),
        ("lambda mass, z, cosmo: np.log(mass / 1e14) + np.sqrt(1 - z)", "is NaN at .* z = 1"),
        (
            "lambda mass, z, cosmo: np.log(mass / 1e14) + np.sqrt(1 - mass / 1e15)",
            "with mass at|is NaN",
        ),
        ("lambda mass, z, cosmo: np.log(9 + mass / 1e14) + 0 * np.sqrt(mass - 1e14)", "is NaN at"),
        ("lambda mass, z, cosmo: np.log(1e15 / mass)", "does not rise with mass"),
        ("lambda mass, z, cosmo: mass / 1e13", "must give ln of the signal"),
        ("lambda mass, z, cosmo: 2.0", "does not rise with mass"),
        ("lambda mass, z, cosmo: np.log(np.clip(mass, 3e12, 1.1e16) / 1e14)", None),
        ("lambda z, mass, cosmo: z", r"must be a function \(mass, z, cosmo"),
        ("no_such_module.function", "cannot be imported"),
        (3, "must be a function"),
    ],
)
def test_a_faulty_relation_is_named_but_only_where_it_matters(few, relation, message):
    def evaluate():
        return ln_like(build("ExtremeDetections", few | {"relation": relation}, signal_scatter=0.2))

    if message is None:
        assert np.isfinite(evaluate())
    else:
        with pytest.raises(LoggedError, match=message):
            evaluate()


def test_windows_add_up_and_a_field_may_count_in_only_one(tmp_path):
    columns = {"signal": [31, 12, 7.5, 6.1, 5.2], "z": [0.35, 0.9, 0.27, 1.4, 0.5]}
    catalogue = write_csv(tmp_path / "found.csv", field=list("abbab"), **columns)

    def score(rows, z_edges, threshold, select=None, **more):
        table = {"field": np.array(list("ab"))[rows], "area_deg2": np.array([30, 20])[rows]}
        options = {"catalogue": catalogue, "z_edges": z_edges, "threshold": threshold}
        options |= {"fields": write_csv(tmp_path / "fields.csv", **table, **more), "select": select}
        return ln_like(build("ExtremeDetections", options, **POWER_LAW))

    near, far = score([0, 1], [0.25, 0.6], 5), score([0, 1], [0.6, 2], 6)
    assert score([0, 1], [0.25, 0.6, 2], [5, 6]) == pytest.approx(near + far, abs=1e-3)
    far = score([0], [0.6, 2], 6, "field == a")
    assert score([0, 1], [0.25, 0.6, 2], [5, 6], z_max=["", 0.6]) == pytest.approx(
        near + far, abs=1e-3
    )
    with pytest.raises(LoggedError, match="Add the fields' z_min and z_max to z_edges"):
        score([0, 1], [0.25, 2], 5, z_max=["", 0.6])


def test_a_real_cluster_with_no_redshift_is_averaged_over_z(tmp_path):
    options, _, table = small_survey(kind := "richness", tmp_path)
    options |= {"z_edges": [0, 3], "z_limit": 0}
    (before,), expected = ours(kind, options)
    survey, z = oracle(kind, options), np.linspace(0.001, 2.5, 31)
    by_z = ln_intensities(survey, [{"signal": table["signal"][0], "z": each} for each in z])
    theirs = np.log(simpson(np.exp(by_z), x=z)) - ln_intensities(survey, table[:1])[0]
    table["z"][0] = 0
    table.write(options["catalogue"], overwrite=True)
    (after,), still_expected = ours(kind, options)
    assert still_expected == pytest.approx(expected, rel=1e-3)
    assert after - before == pytest.approx(theirs, abs=0.02)


@needs_shared
def test_planck_against_a_separate_integration():
    counts, ln_L = any_survey.against_planck_reference()
    assert counts < 3e-3
    assert ln_L < 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_an_independent_mock_gives_back_f_NL_and_w(kind, tmp_path):
    """Each has 20,000 clusters, so a bias of a few percent in their numbers would show."""
    found = any_survey.pulls(kind, tmp_path, np.random.default_rng(1), followed=60, share=4)
    assert np.abs(found).max() < 3


@pytest.mark.parametrize("kind", KINDS)
def test_mocks_reports_and_plots(kind, in_tmp):
    options, masses = any_survey.mock_tables(kind, in_tmp, np.random.default_rng(2), 4000, 150)
    if kind == "flux":
        table = {"signal": [0, 2e-12], "completeness": [0.999, 1]}
        options["completeness"] = write_csv(in_tmp / "completeness.csv", **table)
    run = any_survey.run(kind, options, masses)
    mock = runs.mock(run, seed=1, folder="mock")
    for each in (run, "mock/run.yaml"):
        report = runs.report(each)
        assert report.fits, report.verdict
        assert all(report.figure(name).axes for name in report.checks)
    ours, theirs = (
        Table.read(x["likelihood"][NAME]["catalogue"], comment="#") for x in (mock.run, run)
    )
    assert len(ours) == pytest.approx(len(theirs), abs=4.5 * np.sqrt(len(theirs)))
    assert stats.ks_2samp(ours["z"], theirs["z"]).pvalue > 1e-3
    for wrong in ({"followup_bias": 0.5}, {"slope": 1.15 * KINDS[kind][1]["slope"]}):
        assert not runs.report(any_survey.run(kind, options, masses, **wrong)).fits


def test_a_mock_honours_its_completeness(in_tmp):
    table = {"signal": [5, 10, 5, 10], "z": [0.3, 0.3, 1, 1], "completeness": [0.5, 1, 0.1, 0.4]}
    options = SPT_LIKE | {"catalogue": "found.csv", "area_deg2": 30000}
    options["completeness"] = write_csv(in_tmp / "completeness.csv", **table)
    runs.mock(run := info("ExtremeDetections", options, **POWER_LAW))
    assert runs.report(run).fits
    del run["likelihood"][NAME]["completeness"]
    assert not runs.report(run).fits


def test_two_tables_and_a_lens_share_one_integral_over_the_mass(tmp_path):
    """ln L of each is conditional on those before it, so the sum is one joint integral."""
    options, masses, table = small_survey(
        kind := "richness", tmp_path, followed=1, errors="lognormal"
    )
    ((name, mass, error),), x = Table.read(masses["catalogue"]), np.linspace(31, 37, 3001)
    row, shear, radius = table[table["name"] == name], np.array([0.1, 0.05]), np.array([2.0, 5.0])
    second = write_csv(tmp_path / "second.csv", name=[name], mass=1.5 * mass, mass_err=0.15 * mass)
    lens = {"catalogue": write_csv(tmp_path / "lens.csv", name=[name], z=row["z"]), "mdef": "500c"}
    lens |= {"radius_unit": "arcmin", "z_source": 1.5, "fixed_concentration": 3}
    profile = {"name": name, "radius": radius, "shear": shear, "shear_err": 0.02}
    lens["profiles"] = write_csv(tmp_path / "profiles.csv", **profile)
    run = any_survey.run(kind, options, masses, x_followup_scatter=0.1, x_followup_correlation=-0.4)
    other = {
        "class": "cmemu_likelihoods.ClusterMasses",
        "parameter_prefix": "x_",
        "catalogue": second,
    }
    run["likelihood"] = {
        "cmemu_likelihoods.ClusterShear": lens,
        **run["likelihood"],
        "x": masses | other,
    }
    ln_L = dict(zip(run["likelihood"], get_model(run).loglikes({})[0], strict=True))
    # The lens alone, at given masses, is the likelihood of its shear.
    alone = build("ClusterShear", lens, **free(key := "log10M_" + name.replace(" ", "_")))
    by_mass = CubicSpline(x[::100], [ln_like(alone, **{key: t / np.log(10)}) for t in x[::100]])

    def extra(ln_mass, u):
        first = stats.norm.pdf(
            np.log(mass / 0.9), ln_mass + 0.1 * u, np.hypot(0.2 * 0.75**0.5, error / mass)
        )
        then = stats.norm.pdf(
            np.log(1.5 * mass), ln_mass - 0.04 * u, np.hypot(0.1 * 0.84**0.5, 0.1)
        )
        return first * then * np.exp(by_mass(ln_mass.clip(31, 37)))

    survey = oracle(kind, options)
    joint = ln_intensities(survey, row, extra=extra) - ln_intensities(survey, row)
    assert sum(ln_L.values()) - ln_L[NAME] == pytest.approx(joint[0], abs=0.02)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"errors": None}, "errors must be set"),
        ({"mass_unit": "1e14 Msun"}, "is not a halo's. Check mass_unit"),
        ({"columns": {"name": "mass_err"}}, "None of its clusters"),
    ],
)
def test_a_bad_table_of_masses_is_explained(changes, message, tmp_path):
    options, masses, _ = small_survey("flux", tmp_path, followed=5)
    with pytest.raises(LoggedError, match=message):
        get_model(any_survey.run("flux", options, masses | changes))


def test_a_changed_relation_stops_a_resume(few, in_tmp):
    source = "import numpy as np\ndef f(mass, z, cosmo, a):\n    return np.log(a * mass / {})\n"
    (in_tmp / "my_relation.py").write_text(source.format("1e14"))
    prior = {"a": {"prior": {"min": 1, "max": 2}}, "signal_scatter": 0.2}
    run = info("ExtremeDetections", few | {"relation": "my_relation.f"}, **prior)
    run |= {"sampler": {"mcmc": {"max_samples": 5, "seed": 0}}, "output": "chains/own"}
    cobaya.run(run)
    (in_tmp / "my_relation.py").write_text(source.format("2e14"))
    with pytest.raises(LoggedError, match="has changed since this chain began"):
        cobaya.run(run, resume=True)


def test_a_scatter_that_grows_past_one_is_followed(tmp_path):
    options, _, _ = small_survey(kind := "matched filter", tmp_path)
    options["scatter_relation"] = (
        "lambda mass, z, cosmo: np.minimum(mass / 3e14, 1) ** -0.2 * (mass > 2e12) + 0.3"
    )
    survey = replace(
        oracle(kind, options),
        scatter=lambda mass, *_: 0.3 * (np.minimum(mass / 3e14, 1) ** -0.2 * (mass > 2e12) + 0.3),
    )
    expected = ours(kind, options, signal_scatter=0.3)[1]
    assert expected == pytest.approx(surveys.expected(survey, haloes(), 16), rel=3e-3)


def test_each_window_of_a_mock_is_drawn_once(in_tmp):
    options = SPT_LIKE | {"catalogue": "found.csv", "area_deg2": 5000, "z_scatter": 0.03}
    options |= {"z_edges": [0.25, 0.5, 0.8, 2], "z_limit": 1.2}
    runs.mock(run := info("ExtremeDetections", options, **POWER_LAW))
    assert runs.report(run).fits


def test_a_forecast_of_the_richest_clusters_is_redrawn_if_its_relation_changes(in_tmp):
    source = "import numpy as np\ndef f(mass, z, cosmo):\n    return np.log(mass / {})\n"
    (in_tmp / "members.py").write_text(source.format("1e13"))
    options = {"catalogue": "found.csv", "area_deg2": 100, "z_edges": [0.1, 0.6], "top": 50}
    options |= {"noise": "poisson", "relation": "members.f"}
    run = info("ExtremeDetections", options, signal_scatter=0.2) | {"mock": {}, "output": "a/b"}
    runs.mock(run)
    assert runs.report(runs.mock(run, folder="again").run).fits
    (in_tmp / "members.py").write_text(source.format("2e13"))
    with pytest.raises(InputError, match="was drawn before this run was changed"):
        runs.sample(run)


def test_a_row_with_no_area_keeps_its_number(few, tmp_path):
    few |= {
        "area_deg2": None,
        "relation": "lambda mass, z, cosmo, field: np.log(mass / 1e14) + field",
    }
    tables = (write_csv(tmp_path / f"{x}.csv", area_deg2=[x, 10, 10]) for x in (0, 1e-9))
    found = [
        ln_like(build("ExtremeDetections", few | {"fields": x}, signal_scatter=0.2)) for x in tables
    ]
    assert found[0] == pytest.approx(found[1])


@pytest.mark.parametrize("column", ["signal", "true_signal"])
def test_a_table_of_completeness_does_not_excuse_a_threshold_below_the_catalogue(in_tmp, column):
    options = SPT_LIKE | {"catalogue": "found.csv", "area_deg2": 20_000, "threshold": 6}
    runs.mock(info("ExtremeDetections", options, **POWER_LAW))

    def with_table(signal, shares, threshold=5):
        table = write_csv(in_tmp / "completeness.csv", **{column: signal, "completeness": shares})
        return build(
            "ExtremeDetections",
            options | {"threshold": threshold, "completeness": table},
            **POWER_LAW,
        )

    with pytest.raises(LoggedError, match="below the catalogue's own"):
        with_table([4, 8], [0.6, 1])
    with pytest.raises(LoggedError, match="below the catalogue's own"):
        with_table([5, 5.3] if column == "signal" else [3, 3.5], [0, 1])
    assert np.isfinite(ln_like(with_table([5.9, 6], [0, 1])))
    assert with_table([5.99, 6], [0, 1], threshold=4.2)
