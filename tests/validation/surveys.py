"""Whole surveys: the SPT code, mocks, the guard on lists of masses, and smoothness."""

import numpy as np
from astropy.table import Table
from cobaya import run
from cobaya.model import get_model
from scipy.optimize import minimize

from support import SHARED, calibration, models, redshifts

RELATION = ("signal_amplitude", "signal_slope", "signal_evolution", "signal_scatter")


def spt_code(folder):
    """Against the authors' code, with tinker08. It counts nothing above a signal of 47."""
    reference = Table.read(SHARED / "spt_reference.csv")
    names = [*reference.colnames[:7], *RELATION]
    options = {"mass_function": {"model": "tinker08"}, **models.free(*names)}
    whole, top = (
        np.array(
            [
                (x, d[0])
                for x, d in (
                    model.loglike(dict(zip(names, row, strict=False))) for row in reference
                )
            ]
        )
        for model in (
            models.build("ExtremeDetections", models.SPT_SZ | {"threshold": x}, **options)
            for x in (5, 47)
        )
    )
    for label, (ln_l, expected) in (("as it is", whole.T), ("below 47", (whole - top).T)):
        counts, spread = (
            np.abs(expected / reference["expected"] - 1).max(),
            np.ptp(ln_l - reference["ln_L"]),
        )
        yield f"{label}: counts within {counts:.2%}, differences of ln L within {spread:.2f}"


def survey_coverage(folder):
    """500 mock surveys for each parameter, and 1,000 complete lists for the guard."""
    for name in ("f_NL", "w", "signal_amplitude"):
        yield f"{name}: {calibration.describe(calibration.detection_ranks(name, 500, 100))}"
    yield f"complete lists refused: {calibration.complete_lists_refused(1000, 100)} of 1000"
    shares = calibration.completeness_at_safe_top(100, 100)
    yield f"complete at the safe top: {shares.mean():.1%}, and {shares.min():.1%} at worst of 100"


def hessian(folder):
    """Widths from finite differences over those of a chain, for a nearly Gaussian posterior."""
    centre = {"w": -1, "f_NL": 0, "signal_slope": 1.7, "signal_evolution": 0.65}
    scales = {"w": 0.5, "f_NL": 3000, "signal_slope": 1, "signal_evolution": 2}
    sampled = {
        name: {
            "prior": {
                "dist": "truncnorm",
                "loc": x,
                "scale": scales[name] / 5,
                "min": x - scales[name] * 0.7,
                "max": x + scales[name] * 0.7,
            },
            "ref": x,
            "proposal": scales[name] / 30,
        }
        for name, x in centre.items()
    }
    fixed = {"signal_amplitude": 4.1, "signal_scatter": 0.18}
    blocks = models.info("ExtremeDetections", models.SPT_SZ, **sampled, **fixed)
    model, unit = get_model(blocks), np.array(list(scales.values()))
    best = minimize(
        lambda x: -model.logpost(x * unit),
        np.array(list(centre.values())) / unit,
        method="Nelder-Mead",
    ).x
    chain = run(blocks | {"sampler": {"mcmc": {"Rminus1_stop": 0.003, "seed": 1}}})[1].samples(
        skip_samples=0.3
    )
    for step in (1e-2, 1e-3, 1e-4):
        steps = step * np.eye(len(best))
        matrix = [
            [
                sum(
                    a * b * model.logpost((best + a * u + b * v) * unit)
                    for a in (-1, 1)
                    for b in (-1, 1)
                )
                for v in steps
            ]
            for u in steps
        ]
        widths = unit * np.sqrt(np.linalg.inv(-np.array(matrix) / (4 * step**2)).diagonal())
        yield f"steps of {step:g}: {(widths / np.sqrt(chain.cov().diagonal())).round(3)}"


def redshift_errors(folder):
    """Independent mocks of 30,000 deg2: biases in sd without noise, and coverage with it."""
    for name, case in redshifts.CASES.items():
        yield "{}: f_NL {:+.2f}, w {:+.2f}".format(name, *redshifts.noise_free_pulls(folder, *case))
    for name, share in redshifts.SPECTRA.items():
        yield "{}: f_NL {:+.2f}, w {:+.2f}".format(
            name, *redshifts.pulls_with_spectra(folder, share)
        )
    for label, options in (("exact", {"error": 0, "limits": (3, 3)}), ("all together", {})):
        ranks = redshifts.noisy_ranks(folder, 200, 100, **options)
        for name, each in zip(("f_NL", "w"), ranks, strict=True):
            yield f"{label}, {name}: {calibration.describe(each)}; mean rank {each.mean():.2f}"


SECTIONS = [survey_coverage, redshift_errors, *([spt_code, hessian] if SHARED.is_dir() else [])]
