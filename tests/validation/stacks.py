"""Stacks: N-body masses and concentrations, jackknife covariances, and baryons."""

import numpy as np

from cobaya_cmemu import Cosmology, concentration

from support import FIDUCIAL, SHARED, stacks


def n_body_stacks(folder):
    """Fitted over true mean mass in MDPL2, by the sd of ln M, and `stacked` against another box."""
    cases = {
        "as one halo, c exact": {"with_spread": False, "concentration_error": False},
        "with mass_spread, c exact": {"concentration_error": False},
        "with mass_spread, the defaults": {},
    }
    for label, options in cases.items():
        spread, ratio = stacks.mdpl2(folder, **options)
        groups = (ratio[np.digitize(spread, [0.4, 0.7, 1.1]) == each] for each in range(4))
        yield f"{label}: " + "; ".join(f"{x.min():.2f} to {x.max():.2f}" for x in groups)
    yield f"fox: {np.sqrt(np.mean(stacks.fox() ** 2)):.1%} rms"


def stack_coverage(folder):
    """The masses of mock stacks."""
    for samples in (None, 45):
        pulls = stacks.jackknife_pulls(
            folder, 3000, np.random.default_rng(1), covariance_samples=samples
        )
        yield f"11 radii from 45 regions, covariance_samples {samples}: {stacks.describe(pulls)}"
    for error in (False, True):
        pulls = stacks.baryon_pulls(
            folder, 150, np.random.default_rng(1), concentration_error=error
        )
        yield f"c changed by baryons, concentration_error {error}: {stacks.describe(pulls)}"


def rare_concentrations(folder):
    """The rms of ln c about `extended` in four other models, by peak height, for z up to 1.5."""
    cosmo = Cosmology.emulated(**FIDUCIAL)
    mass, z = np.broadcast_arrays(np.geomspace(1e13, 3e15, 40), np.linspace(0, 1.5, 7)[:, None])
    names = ("extended", "diemer19", "ishiyama21", "ludlow16", "child18")
    ours, *others = (np.log(concentration.relation(cosmo, x).mean_or_nan(mass, z)) for x in names)
    for nu in (2, 3, 4, 5):
        near = np.abs(1.686 / cosmo.sigma(mass, z) - nu) < 0.25
        yield f"nu = {nu}: {np.sqrt(np.nanmean((np.array(others) - ours)[:, near] ** 2)):.1%}"


SECTIONS = [stack_coverage, rare_concentrations, *([n_body_stacks] if SHARED.is_dir() else [])]
