# Hands CAMB's linear spectrum and background to the halo models, as get_cosmology().
# It needs camb in the theory block, and shares that one call with any other likelihood.
# The cosmology must be flat. With wa, give camb extra_args: {dark_energy_model: ppf}.
# It reaches z = 3, or the highest z that the run asks for, as in {"cosmology": {"z": 12}} or
# {"mass_function": {"z": 12}}. Our own likelihoods ask for what they need.
# Derived parameters, beside camb's: S8 and cosmomc_theta.

# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 1500
