# Serves get_mass_function(mass, z, mdef="vir"): dn/dlnM in comoving Mpc^-3, for masses in Msun.
# The requirement is {"mass_function": None}. A mass definition that the model lacks is converted,
# which needs Concentration. Say which you use, as in {"mass_function": {"mdef": "500c"}}, to have
# that checked at start-up.

# castro23 is calibrated on N-body data, and sheth_tormen is that of Harrison & Coles (2011).
# Also press_schechter, jenkins01, reed03, maggiore_riotto, tinker08, despali16 and bocquet16,
# and yung24 for the earliest galaxies, from z = 4 to 19.
# Or your own function (mass, z, cosmo, ...), or its import path, which gives ln of dn/dlnM in comoving
# Mpc^-3 for f_NL = 0. Its further arguments are parameters. Masses are virial ones in Msun, unless it
# has an argument `mdef`, which is then told their definition.
model: castro23
# The correction for f_NL. log_edgeworth agrees with N-body data. lmsv is that of Harrison & Coles,
# and is floored at zero, as maggiore_riotto is. mvj diverges, so likelihoods refuse it.
non_gaussianity: log_edgeworth
# constant: sigma S3 = 3e-4 f_NL. spectrum: from the local bispectrum of this cosmology.
skewness: constant
# The counts of clusters integrate out the fit's own error in ln n, whose widths come from N-body data:
#   abundance_bias + abundance_slope ln(M / 5e14 Msun) + abundance_evolution ln((1 + z) / 1.6).
# From z = 3 to 6 the pivot of 5e14 Msun falls to 1e9.
# A term that has a value or a prior in `params` is not integrated out, and all surveys then share it.
# false takes the fit as exact.
model_error: true
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 50000

# You may also give f_NL_running: f_NL goes as (k / 0.05 per Mpc) to that power, which is 0 by default.
params:
  # Local non-Gaussianity, in the CMB convention.
  f_NL:
    value: 0
    latex: f_\mathrm{NL}
