"""Results on the starting grids are reused when they can be, and never when they are stale."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from cobaya_cmemu import Cosmology, concentration
from cobaya_cmemu.lensing.lenses import Lenses
from cobaya_cmemu.lensing.profiles import Profile, ProfileSet
from cobaya_cmemu.lensing.shear_likelihood import ShearLikelihood, ShearParameters
from cobaya_cmemu.lensing.sources import Sources

from support import FIDUCIAL

TYPICAL = ShearParameters(lensing_scatter=0.2, miscentred_fraction=0.2)
LOG10M = {0: 14.7, 1: 14.8, 2: 14.8}


def started(cosmo, **options):
    """Four lenses in three groups: tied to the relation, with a free c, and with no mass."""
    arcmin = np.geomspace(2, 14, 6)
    measured = np.radians(arcmin / 60), 0.15 * arcmin**-0.8, 4e-4 * np.eye(6)
    lenses = [
        Profile(f"{z}", z, *measured, "test", Sources([1.2], [1])) for z in (0.2, 0.3, 0.4, 0.5)
    ]
    likelihood = ShearLikelihood(
        ProfileSet.pack(lenses),
        "200c",
        miscentring_angle=np.full(4, 2e-4),
        free_concentration=np.array([False, True, False, False]),
        mass_range=(1e13, 5e15),
        **options,
    )
    return replace(likelihood, start=likelihood.fit(cosmo, TYPICAL, log10M=LOG10M).as_start())


@pytest.mark.parametrize("options", [{}, {"stacked": True, "two_halo": True}])
def test_each_step_gives_what_a_new_likelihood_would(cosmo, options):
    likelihood, relation = started(cosmo, **options), concentration.relation(cosmo)
    first = {"cosmo": cosmo, "parameters": TYPICAL, "relation": relation, "log10M": LOG10M}
    steps = {"shear_c_bias": 1.05, "c_slope": 0.03, "lensing_bias": 1.03}
    steps |= {"miscentred_fraction": 0.25, "miscentring_factor": 1.1}
    changes = [{"parameters": replace(TYPICAL, **{name: x})} for name, x in steps.items()]
    for change in ({"H0": 68}, {"sigma8": 0.82}):
        other = Cosmology.emulated(**FIDUCIAL | change)
        changes.append({"cosmo": other, "relation": concentration.relation(other)})
    changes += [{"log10M": {0: 14.7}}, {"log10M": LOG10M | {3: 14.9}}]
    before = likelihood.fit(**first).ln_likelihood
    for change in changes:
        expected = replace(likelihood).fit(**first | change).ln_likelihood
        assert likelihood.fit(**first | change).ln_likelihood == expected != before
        assert likelihood.fit(**first).ln_likelihood == before
    assert pickle.loads(pickle.dumps(likelihood)).fit(**first).ln_likelihood == before


def test_a_step_that_changes_no_profile_computes_none(cosmo, monkeypatch):
    likelihood, log10M = started(cosmo, concentration_error=False), LOG10M | {3: 14.9}
    likelihood = replace(likelihood, start=likelihood.fit(cosmo, TYPICAL, log10M=log10M).as_start())
    likelihood.fit(cosmo, TYPICAL, log10M=log10M)
    # A rejected proposal must not displace the current point.
    likelihood.fit(Cosmology.emulated(**FIDUCIAL | {"H0": 69}), TYPICAL, log10M=log10M)
    monkeypatch.setattr(Lenses, "chi2", lambda *_: pytest.fail("chi2 was computed again"))
    likelihood.fit(cosmo, replace(TYPICAL, lensing_bias=1.01, shear_c_bias=1.01), log10M=log10M)
    likelihood.fit(Cosmology.emulated(**FIDUCIAL | {"sigma8": 0.81}), TYPICAL, log10M=log10M)
