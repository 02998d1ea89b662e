"""The manual's code blocks run as written, each page in order in an empty folder."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from cobaya.model import get_model
from cobaya.yaml import yaml_load
from scipy.special import softmax

from cobaya_cmemu.cli import main

from support import ROOT, SHARED, models, needs_shared

SIGNAL = {"signal_amplitude": 4, "signal_slope": 1.7, "signal_evolution": 1, "signal_scatter": 0.2}
RELATIONS = {
    "act.compton_y": {"mass_bias": 0.6},
    "surveys.flux": {"luminosity": 2, "slope": 1.6},
    "surveys.richness": {"members": 60, "slope": 0.8},
}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """The language, any file name, and the text of each fenced block."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def evaluate(text):
    """A whole input, or one likelihood's entry."""
    loaded = yaml_load(text)
    if "theory" not in loaded:
        ((name, options),) = loaded.items()
        if not Path(options["catalogue"]).exists() and not SHARED.is_dir():
            return
        signal = SIGNAL if "Detections" in name else {}
        if "relation" in options:
            signal = RELATIONS[options["relation"]] | {"signal_scatter": 0.2}
        loaded = models.info(name.removeprefix("cmemu_likelihoods."), options, **signal)
    elif "delta_sigma.csv" in text and not SHARED.is_dir():
        return
    model = get_model(loaded)
    assert np.isfinite(model.logpost(model.prior.reference(random_state=0)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if any(block[0] in ("python", "yaml", "console") for block in blocks(page))
    ],
    ids=lambda page: page.name,
)
def test_examples_run(page, in_tmp):
    folders = ["act_ed56"] if page.name == "surveys.md" else ["catalogues", "des_y1"]
    for source in (path for folder in folders for path in SHARED.glob(f"{folder}/*")):
        (in_tmp / source.name).symlink_to(source)
    namespace = {}
    for language, name, text in blocks(page):
        if name:
            Path(name).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, namespace)
        elif language == "yaml":
            evaluate(text)
        elif language == "console":
            for line in text.splitlines():
                assert main(shlex.split(line, comments=True)[1:]) == 0


@needs_shared
def test_the_act_analysis_gives_the_mass_bias_that_the_manual_quotes(in_tmp):
    """A separate prototype found 0.60 +- 0.02 from the same 84 clusters."""
    for source in SHARED.glob("act_ed56/*"):
        (in_tmp / source.name).symlink_to(source)
    found = [text for *_, text in blocks(ROOT / "docs/surveys.md") if "compton_y" in text]
    Path("act.py").write_text(found[0], encoding="utf-8")
    (options,) = yaml_load(found[1]).values()
    planck = {
        "H0": 67.36,
        "ombh2": 0.02237,
        "omch2": 0.12,
        "ns": 0.9649,
        "sigma8": 0.811,
        "mnu": 0.06,
    }
    params = planck | {"signal_scatter": 0.2} | models.free("mass_bias")
    model = models.build(
        "ExtremeDetections", options, mass_function={"model": "tinker08"}, **params
    )
    bias = np.linspace(0.5, 0.72, 45)
    weights = softmax([models.ln_like(model, mass_bias=each) for each in bias])
    assert len(models.the_likelihood(model).likelihood.windows[0].clusters) == 84
    assert weights @ bias == pytest.approx(0.60, abs=0.01)
    assert np.sqrt(np.cov(bias, aweights=weights, ddof=0)) == pytest.approx(0.02, abs=0.005)
