"""colossus's mass functions, evaluated on our sigma."""

from colossus.cosmology import cosmology
from colossus.lss import mass_function

_FRIENDS_OF_FRIENDS = {
    "sheth_tormen": "sheth99",
    "press_schechter": "press74",
    "jenkins01": "jenkins01",
    "reed03": "reed03",
}
CASES = [
    *((model, "vir") for model in _FRIENDS_OF_FRIENDS),
    *(("despali16", mdef) for mdef in ("200m", "vir", "200c", "500c", "2000c")),
    *(("bocquet16", mdef) for mdef in ("200m", "200c", "500c")),
]


def dn_dlnM(cosmo, mass, z, mdef, model):
    options = {
        "H0": cosmo.H0,
        "Om0": cosmo.omegam,
        "Ob0": cosmo.ombh2 / cosmo.h**2,
        "sigma8": cosmo.sigma8,
    }
    cosmology.setCosmology("oracle", options | {"ns": cosmo.ns, "flat": True, "persistence": ""})
    extra = {}
    if model in _FRIENDS_OF_FRIENDS:
        extra = {} if model == "jenkins01" else {"deltac_args": {"corrections": False}}
        model, mdef = _FRIENDS_OF_FRIENDS[model], "fof"
    f = mass_function.massFunction(
        cosmo.sigma(mass, z), z, q_in="sigma", mdef=mdef, model=model, **extra
    )
    return -f * cosmo.rho_cb / mass * cosmo.sigma_slope(mass, z)
