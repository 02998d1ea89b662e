# Measured (M, c, z) against the mean relation of Concentration and its Gaussian scatter.
# Mass errors, and the relation's own error, are marginalised.

# clash (Umetsu et al. 2016). A data set fills in the options below that you leave empty.
dataset:
# true samples the data set's calibration under its own priors, unless `params` gives others.
parameters:
# Or your own table, with the columns name, z, mass, mass_err, c and c_err, and optionally
# correlation (of the errors on mass and c).
catalogue:
# Your names for the columns, as in {mass: M200c, c: c200c, c_err: [c_up, c_low]}.
columns:
# Rows to keep, as in: z < 0.5 and relaxed == true
select:
# Of both mass and c: 200c, 500c, 200m, vir and so on. No default.
mdef:
# Msun, Msun/h or Msun/h70, with an optional factor: 1e14 Msun/h70. No default.
mass_unit:
# gaussian (the default), or lognormal for errors that grow with the measured c, as in lensing fits.
c_errors:
# Put before the names of the parameters below, so that two samples can each have their own.
parameter_prefix: ""
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 5000

# You may also give c_slope and c_evolution, which are 0 by default. They are the powers of
# M / 5e14 Msun and (1 + z) / 1.5 that multiply the relation. c_scatter is the standard deviation of
# c over its mean. By default it is a trained model's measured one, or else 1/3.
params:
  # The sample's mean c over that of all haloes: its selection bias.
  c_bias:
    value: 1
    latex: b_c
