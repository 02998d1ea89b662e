"""A user's own relation and noise, follow-up masses, and Planck."""

import numpy as np
from scipy import stats

from cobaya_cmemu import runs

from support import SHARED, any_survey, calibration, models


def other_surveys(folder):
    """Independent mocks of about 2,500 clusters, without and with 100 follow-up masses."""
    for kind in any_survey.KINDS:
        for followed in (0, 100):
            rng = np.random.default_rng(followed)
            found = np.transpose(
                [any_survey.pulls(kind, folder, rng, followed, 0.5) for _ in range(60)]
            )
            for name, pulls in zip(("f_NL", "w"), found, strict=True):
                yield (
                    f"{kind}, {followed} masses, {name}: mean pull {pulls.mean():+.2f}, rms "
                    f"{pulls.std():.2f}; {calibration.describe(stats.norm.cdf(pulls))}"
                )


def planck(folder):
    """Against a separate integration, and then three chains under the CMB prior."""
    for label, same_sigma in (("as it is", False), ("on its own sigma(M)", True)):
        counts, spread = any_survey.against_planck_reference(same_sigma)
        yield f"{label}: counts within {counts:.2%}, differences of ln L within {spread:.2f}"
    data = {"dataset": "planck_sz", "path": str(SHARED)}
    flat = {"mass_bias": {"prior": {"min": 0.4, "max": 1.1}, "ref": 0.62}}
    for label, exact, fit, params in (
        ("tinker08, exact", True, "tinker08", flat),
        ("the defaults", False, "castro23", flat),
        ("the defaults, w free", False, "castro23", {"w": {"prior": {"min": -1.9, "max": -0.45}}}),
    ):
        info = models.info("ExtremeDetections", data, mass_function={"model": fit}, exact=exact)
        info["likelihood"]["cmemu_likelihoods.Planck2018Prior"] = {"parameters": True}
        info |= {"params": params, "sampler": {"mcmc": {"seed": 1, "Rminus1_stop": 0.02}}}
        chain = runs.sample(info | {"output": str(folder / "planck")}, force=True)
        samples, name = chain.samples, next(iter(params))
        yield f"{label}: {name} = {samples.mean(name):.3f} +- {samples.std(name):.3f}"
        report = runs.report(chain, samples=30)
        yield f"  {report.verdict} " + ", ".join(
            f"{x['test']} {x['p-value']:.2g}" for x in report.tests
        )


SECTIONS = [other_surveys, *([planck] if SHARED.is_dir() else [])]
