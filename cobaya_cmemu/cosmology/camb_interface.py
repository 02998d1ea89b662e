"""The one module that talks to CAMB."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, OutOfRange, require_attributes_within
from ..numerics.arrays import Array
from .background import SCALE_FACTORS
from .parameters import AMPLITUDE_NAMES, NEUTRINO_MASS_PER_DENSITY, STANDARD_VALUES, Parameters
from .spectrum import PIVOT, redshift_nodes

if TYPE_CHECKING:
    from camb import CAMBdata

K_MAX = 20.0
"""In 1/Mpc. The spectrum is continued past it, which leaves 0.005% in sigma at 1e8 Msun."""

CURVED = (
    "The cosmology is curved, but the halo models are calibrated for flat ones only. "
    "Remove omk, or fix it to 0."
)
TABULATED_W = (
    "CAMB was given a table of w(a), but the halo models describe dark energy by w and wa alone. "
    "Give those in its place."
)

# Past these CAMB crashes, hangs or returns nonsense, instead of raising an error.
SAFE_RANGES = {
    "H0": (20.0, 200.0),
    "ombh2": (0.005, 0.1),
    "omch2": (0.005, 1.0),
    "ns": (0.5, 1.5),
    "sigma8": (1e-3, 10.0),
    "w": (-5.0, 1.0),
    "wa": (-10.0, 5.0),
    "mnu": (0.0, 5.0),
}


@dataclass(frozen=True, eq=False)
class CambOutput:
    """What we keep of a CAMB run.

    `power` holds the linear spectra in Mpc^3, of cold matter and baryons and then of all matter,
    with shape (2, z, k). `k` is in 1/Mpc, and `z` ascends. `hubble` is H at `SCALE_FACTORS`, in
    km/s/Mpc, and `As` is the primordial amplitude at 0.05/Mpc. `zstar` is the redshift of last
    scattering, and `zdrag` ends the baryons' drag. `rdrag` is in Mpc, and the angles in radians.
    """

    k: Array
    z: Array
    power: Array
    hubble: Array
    As: float
    zstar: float
    zdrag: float
    rdrag: float
    cosmomc_theta: float
    thetastar: float


def require_matter_era(w: float, wa: float) -> None:
    """Refuse dark energy that would dominate the early universe."""
    if w + wa >= 0:
        raise OutOfRange(f"w + wa = {w + wa:.6g} must be negative.")


def run(values: Mapping[str, float]) -> CambOutput:
    """Run CAMB at its default As, for `Cosmology.from_camb`'s values."""
    import camb

    ranges = {name: bounds for name, bounds in SAFE_RANGES.items() if name in values}
    require_attributes_within(SimpleNamespace(**values), ranges, "CAMB")
    require_matter_era(values["w"], values["wa"])
    inputs = {name: value for name, value in values.items() if name not in AMPLITUDE_NAMES}
    try:
        # The fluid model cannot cross w = -1.
        settings = camb.set_params(
            **inputs,
            theta_H0_range=SAFE_RANGES["H0"],
            dark_energy_model="ppf",
            WantCls=False,
            Want_CMB=False,
        )
    except camb.baseconfig.CAMBParamRangeError as error:
        raise OutOfRange(f"CAMB refuses these parameters: {error}.") from None
    settings.set_matter_power(redshifts=redshift_nodes()[::-1], kmax=K_MAX, silent=True)
    return read_output(camb.get_results(settings))


def read_output(results: "CAMBdata") -> CambOutput:
    """Take the linear spectra, the expansion rate and the acoustic scales from a finished run."""
    (k, z, power_cb), (_, _, power_total) = (
        results.get_linear_matter_power_spectrum(field, field, hubble_units=False, k_hunit=False)
        for field in ("delta_nonu", "delta_tot")
    )
    if not (np.isfinite(power_cb).all() and power_cb.min() > 0):
        raise InputError(
            "CAMB returned a power spectrum with NaN or zeros. Check its accuracy settings."
        )
    derived = results.get_derived_params()
    return CambOutput(
        k,
        z,
        np.array([power_cb, power_total]),
        results.hubble_parameter(1 / SCALE_FACTORS - 1),
        results.Params.scalar_power(PIVOT),
        **{name: derived[name] for name in ("zstar", "zdrag", "rdrag")},
        cosmomc_theta=results.cosmomc_theta(),
        # CAMB takes this in radians, but gives back 100 times that.
        thetastar=derived["thetastar"] / 100,
    )


def read_parameters(results: "CAMBdata") -> Parameters:
    """Find the parameters that CAMB really used, and refuse what the halo models cannot take."""
    used = results.Params
    if abs(used.omk) > 1e-8:
        raise InputError(CURVED)
    if not (hasattr(used.InitPower, "ns") and hasattr(used.DarkEnergy, "wa")):
        raise InputError(
            "The halo models need ns, w and wa. Use CAMB's power-law initial spectrum, "
            "and its fluid or ppf dark energy."
        )
    if used.DarkEnergy.use_tabulated_w:
        raise InputError(TABULATED_W)
    others = {
        "nnu": used.N_eff,
        "nrun": used.InitPower.nrun,
        "nrunrun": used.InitPower.nrunrun,
        "TCMB": used.TCMB,
        "cs2": used.DarkEnergy.cs2,
    }
    return Parameters(
        H0=used.H0,
        ombh2=used.ombh2,
        omch2=used.omch2,
        ns=used.InitPower.ns,
        sigma8=float(results.get_sigma8_0()),
        w=used.DarkEnergy.w,
        wa=used.DarkEnergy.wa,
        mnu=used.omnuh2 * NEUTRINO_MASS_PER_DENSITY,
        extensions=extensions_among(others),
    )


def extensions_among(values: Mapping[str, float]) -> tuple[str, ...]:
    """Name the parameters that differ from `STANDARD_VALUES`. An nnu of 3.046 is standard too."""
    return tuple(
        name
        for name, standard in STANDARD_VALUES.items()
        if not math.isclose(values.get(name, standard), standard, rel_tol=1e-3)
    )
