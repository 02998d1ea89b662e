# Follow-up masses, from lensing or X-rays, of some of the clusters of an ExtremeDetections. Each is
# scored given its cluster's signal. Choose the clusters without looking at these masses.

# A table with the columns mass and mass_err, and name or ra and dec. A column z helps the matching.
catalogue:
# Your names for its columns, and the rows to keep.
columns:
select:
# gaussian: mass_err is the sd of the mass, which may be negative, as for lensing.
# lognormal: mass_err / mass is the sd of ln M. No default.
errors:
# Of the masses: 200c, 500c and so on. They are converted to the survey's definition. No default.
mdef:
# Msun, Msun/h or Msun/h70, with any factor, as in 1e14 Msun. No default.
mass_unit:
# How the masses scale with D_A(z) and H(z). See ExtremeClusters.
distance_exponent:
hubble_exponent:
# The flat cosmology that the table assumed (0.3, 70 and 0.8 by default).
fiducial_omegam:
fiducial_H0:
fiducial_sigma8:
# The names of surveys that these masses are not to calibrate.
independent_of:
# Put before the names of the parameters below, so that two tables can each have their own.
parameter_prefix: ""
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 1000

# Before its error, a follow-up mass over the true mass M is
# followup_bias (M / 5e14 Msun)^followup_slope ((1 + z) / 1.5)^followup_evolution, with a scatter.
params:
  followup_bias:
    value: 1
    latex: b_\mathrm{F}
  followup_slope:
    value: 0
    latex: \alpha_\mathrm{F}
  followup_evolution:
    value: 0
    latex: \gamma_\mathrm{F}
  # The intrinsic scatter in ln M.
  followup_scatter:
    value: 0
    latex: \sigma_\mathrm{F}
  # The correlation of that scatter with signal_scatter.
  followup_correlation:
    value: 0
    latex: \rho_\mathrm{F}
