# The exact likelihood of a survey's detections, ranked by their own signal.
# It needs a cosmology, Concentration and MassFunction in the theory block. Counts alone cannot
# tell the relation's amplitude from sigma8, so add ClusterShear, ClusterMasses or a prior.

# spt_sz (Bleem et al. 2015; Bocquet et al. 2019) or planck_sz (Planck 2015 XXIV), after
# cobaya-install or with `path`. A data set fills in the options and priors that you leave empty.
dataset:
# A folder with a copy of the data set: SPT2500d.fits, or Planck's four SZ_*.txt.
path:
# Or your own table, with the columns signal and z, and optionally name, ra, dec, field, signal_err,
# z_err and z_limit. A z that is blank or 0 marks a candidate, which is false or lies beyond its
# z_limit. A cluster with no field is averaged over the fields.
catalogue:
# Your names for the columns, as in {signal: SNR, z: REDSHIFT}. null says that there is none.
columns:
# Rows to keep. The model knows nothing of this cut, so use it only to drop rows of another survey.
select:
# A table with a row for each field: area_deg2, and optionally field, depth or noise, alpha and beta,
# and z_min and z_max. The depth, or 1 / noise, multiplies the true signal. A field has
# alpha (area_deg2 / 2500) exp(-beta (signal - 5)) false detections above a signal, and counts only
# in the windows from z_min to z_max. nemo's RMSTab.fits is such a table.
fields:
# Your names for its columns.
field_columns:
# In place of `fields`, the area of a uniform survey with no false detections, in square degrees.
area_deg2:
# The edges of one or more windows in measured redshift, as in [0.25, 2.0]. No default.
z_edges:
# The error of a redshift over 1 + z, for mocks, for the clusters that are not listed, and for a
# table with no column z_err. By default all have errors like those of the listed clusters.
z_scatter:
# The true redshift up to which clusters are confirmed, for mocks and for a table with no such column.
# 0 says that a cluster with no redshift may be at any.
z_limit:
# Score every detection with at least this signal. There may be none. A list has one for each window.
threshold:
# In place of `threshold`, score this many of the strongest.
top:
# A table with the columns completeness and signal (or true_signal), and optionally z: the share of
# the clusters above the threshold that are listed. It is interpolated linearly, and is level outside.
completeness:
# The definition of the mass on which the signal depends (500c by default).
mdef:
# In place of the power law: a function (mass, z, cosmo, ...) that gives ln of the true signal at
# depth 1, or its import path, as in my_module.my_function. Its further arguments are parameters,
# except `field`, which is the row of the table of fields, counted from 0. Masses are in Msun.
relation:
# A function like it, which gives the factor by which the scatter differs from signal_scatter.
scatter_relation:
# Where the power law has its amplitude, in Msun/h (3e14 by default).
pivot_mass:
# The redshift at which it has that amplitude (0.6 by default).
pivot_z:
# unit (the default) for a signal-to-noise ratio, or poisson for a richness. A column signal_err
# gives each cluster its own Gaussian error, as for a flux.
noise:
# With unit noise, the measured signal is Gaussian about sqrt(true signal^2 + search_freedom).
# It is 3 by default, for a search over position and size.
search_freedom:
# Haloes with a lower true signal are never detected. By default it is 2 with unit noise, and
# otherwise a tenth of the threshold, or for a richness at most 0.5.
min_true_signal:
# Integrate out the large-scale structure in each slice of 0.1 in redshift.
sample_variance: true
# The names of other likelihoods whose clusters are not these, however alike their names and places.
independent_of:
# The derived parameters are LABEL_expected, the number of real clusters expected above the
# threshold, and LABEL_tail_probability. By default LABEL is the name of the data set or file.
label:
# Put before the names of the parameters below, so that two surveys can each have their own.
parameter_prefix: ""
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 6000

# The true signal is depth A (M / pivot_mass)^B (E(z) / E(pivot_z))^C, with a scatter D in its
# logarithm. For your own catalogue, give a value or a prior for each of signal_amplitude (A),
# signal_slope (B), signal_evolution (C) and signal_scatter (D). With `relation`, give
# signal_scatter and its own arguments.
params: {}
