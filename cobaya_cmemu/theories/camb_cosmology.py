"""The Cobaya theory that hands the run's CAMB call to the halo models."""

import math

from cobaya.typing import InfoDict

from ..cosmology import Z_MAX, Cosmology, camb_interface, spectrum
from ..errors import InputError, within
from .component import explained
from .cosmology_theory import CosmologyTheory

# At or below these CAMB crashes or hangs, or squares the sign away, before we can object.
_FATAL = {"sigma8": 0.0, "As": 0.0, "omch2": 0.0, "ombh2": 0.002}
# In 1/Mpc. It halves CAMB's time, and costs 0.08% in sigma at 1e8 Msun and nothing at 1e11.
_K_MAX_OF_CLUSTERS = 5.0
_EARLIEST = 90


class CambCosmology(CosmologyTheory):
    """Linear fluctuations, growth and distances for the halo models, from the run's CAMB call."""

    _needs = "`camb:` in the theory block, and cannot use classy"
    _z_max = Z_MAX
    _same_model_since = "0.2.0"

    def get_requirements(self) -> InfoDict:
        """Ask camb for its results, with the linear spectrum at our redshifts."""
        linear = {
            "z": spectrum.redshift_nodes(self._z_max),
            "k_max": camb_interface.K_MAX if self._z_max > Z_MAX else _K_MAX_OF_CLUSTERS,
            "nonlinear": False,
            "vars_pairs": [("delta_nonu", "delta_nonu")],
        }
        return {"CAMBdata": None, "Pk_grid": linear}

    def must_provide(self, **requirements: InfoDict | None) -> InfoDict:
        """Have camb reach the highest `z` that any requirement names."""
        super().must_provide(**requirements)
        with explained(self.log):
            for each in requirements.values():
                z = within("z", (each or {}).get("z", 0), (0, _EARLIEST), "CambCosmology")
                self._z_max = float(z.max(initial=self._z_max))
        return self.get_requirements()

    def get_can_provide_params(self) -> list[str]:
        """Name the derived parameters that camb lacks."""
        return ["S8", "cosmomc_theta"]

    def check_run(self) -> None:
        """Refuse what would crash CAMB, or make it give wrong numbers without a word."""
        bounds = self._run.camb_bounds()
        options = self.provider.requirement_providers["CAMBdata"].extra_args
        for name, limit in _FATAL.items():
            lowest = bounds.get(name, (math.inf,))[0]
            if lowest != -math.inf and not lowest > limit:
                raise InputError(
                    f"{name} can be {lowest:g}, on which CAMB fails. Keep it above {limit:g}."
                )
        if any(bounds.get("omk", ())):
            raise InputError(camb_interface.CURVED)
        if options.get("use_tabulated_w"):
            raise InputError(camb_interface.TABULATED_W)
        if options.get("AccuracyBoost", 1) < 1:
            raise InputError("An AccuracyBoost below 1 spoils sigma(M), or gives NaN. Remove it.")
        if any(bounds.get("wa", ())) and "ppf" not in str(options.get("dark_energy_model")).lower():
            raise InputError(
                "With wa, CAMB's default fluid model fails wherever w crosses -1, which would cut "
                "the posterior silently. Give camb `extra_args: {dark_energy_model: ppf}`."
            )

    def compute(self, state: InfoDict, **params: float) -> None:
        """Take CAMB's spectrum as it is, since other likelihoods in the run share it."""
        results = self.provider.get_CAMBdata()
        output = camb_interface.read_output(results)
        parameters = camb_interface.read_parameters(results)
        amplitude = {"As": output.As, "sigma8": parameters.sigma8}
        self._store(state, Cosmology.from_camb_output(parameters, output, amplitude, self._z_max))
