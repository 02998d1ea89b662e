# The exact likelihood of the `top` largest observed masses in each redshift window of a survey.
# It needs a cosmology, Concentration and MassFunction in the theory block.

# planck_largest or spt_distant, which always bring their lensing calibrations; spt_sz_2500d; or
# famous_high_z and the galaxies of labbe_2023, which are lower limits.
# A data set fills in the options below that you leave empty.
dataset:
# true samples the data set's calibration under its own priors, unless `params` gives others.
parameters:
# Or your own table, with the columns name, z, mass and mass_err, and optionally ra and dec.
catalogue:
# Your names for the columns, as in {z: REDSHIFT, mass: M500, mass_err: [M500_up, M500_low]}.
columns:
# Rows to keep, as in: SNR > 6 and not (merger or COSMO == false)
select:
# 200c, 500c, 200m, vir and so on. No default. A column of this name sets it row by row.
# stellar is for galaxies, which need the parameter stellar_fraction.
mdef:
# Msun, Msun/h or Msun/h70, with an optional factor: 1e14 Msun/h70. No default. It can be a column.
# For logarithms, whose errors are in dex, write log10(Msun).
mass_unit:
# true if the masses already allow for Eddington bias, which is then undone once. No default.
eddington_corrected:
# The area searched, in square degrees. No default.
area_deg2:
# The edges of independent redshift windows, as in [0.25, 1.0, 2.0]. No default.
# They may reach z = 3, or 20 for virial and stellar masses.
z_edges:
# How many clusters to score in each window (1 by default), or a list with one number for each.
top:
# In place of `top`, score every observed mass above this many Msun, at the fiducial cosmology.
# A window may then be empty. In lists, give each window one of the two, and null for the other.
threshold:
# false allows a list that thins out towards its smallest scored mass. It is true by default.
check_completeness:
# exact (the default) needs the clusters to be the survey's largest. For objects found by chance,
# lower_limit scores the probability that the survey holds something at least as massive.
statistic:
# In ln M, added in quadrature to each cluster's error (0 by default).
intrinsic_scatter:
# The whole error in ln M of the unlisted clusters, with intrinsic_scatter. By default, the rms of
# the scored ones in each window.
scatter:
# Integrate out the large-scale structure in each slice of 0.1 in redshift.
sample_variance: true
# If set, masses scale as D_A(z)^distance_exponent H(z)^hubble_exponent away from the fiducial
# cosmology, in place of the h in their unit.
distance_exponent:
hubble_exponent:
# The flat cosmology that the catalogue assumed (0.3, 70 and 0.8 by default).
fiducial_omegam:
fiducial_H0:
fiducial_sigma8:
# The names of other likelihoods whose clusters are not these, however alike their names and places.
independent_of:
# The derived parameters of each window are LABEL_expected, the count expected above its smallest
# scored mass, and LABEL_tail_probability, the chance of at least `top` there.
# By default LABEL is the name of the data set or file.
label:
# Put before the names of the parameters below, so that two samples can each have their own.
parameter_prefix: ""
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 10000

# You may also give these, which are 0 by default: mass_bias_slope and mass_bias_evolution, the
# powers of M / 5e14 Msun and (1 + z) / 1.5 that multiply mass_bias, and mass_scatter, in ln M.
# For galaxies the powers are of M / 1e12 Msun and (1 + z) / 9, with M the halo's virial mass.
params:
  # The catalogue's mass over the true mass.
  mass_bias:
    value: 1
    latex: b_M
