"""The point at which lensing is compared with a catalogue or a survey."""

from dataclasses import replace

import numpy as np
import pytest

from cobaya_cmemu import Cosmology, InputError, concentration
from cobaya_cmemu.lensing.goodness import mass_offset
from cobaya_cmemu.lensing.shear_likelihood import ShearParameters, ShearPoint

from support import FIDUCIAL, calibration
from support.models import build, the_likelihood


@pytest.fixture
def likelihood(tmp_path):
    options = calibration.mock_lenses(tmp_path, np.random.default_rng(0), 4)[0]
    return the_likelihood(build("ClusterShear", options)).likelihood


def test_the_offset_is_the_best_fit_with_the_given_relation_and_masses(cosmo, likelihood):
    relation = concentration.relation(Cosmology.emulated(**FIDUCIAL | {"sigma8": 1.0}))
    point = {"cosmo": cosmo, "relation": relation, "log10M": {0: 14.6}}
    ratios = np.geomspace(0.6, 2.5, 200)
    fits = [likelihood.fit(parameters=ShearParameters(lensing_bias=x), **point) for x in ratios]
    best = ratios[np.argmax([fit.ln_likelihood for fit in fits])]
    found = mass_offset(likelihood, ShearPoint(parameters=ShearParameters(), **point))[0]
    assert found == pytest.approx(best, rel=6e-3)


def test_a_survey_s_measurements_need_its_counts(cosmo, likelihood):
    surveyed = replace(likelihood, masses=None, detections=likelihood.known_masses.measurements)
    with pytest.raises(InputError, match="need that survey's `counts`"):
        surveyed.fit(cosmo, ShearParameters())
