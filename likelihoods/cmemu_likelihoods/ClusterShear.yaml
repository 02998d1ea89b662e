# Lensing profiles, with each lens's mass and concentration marginalised. Single clusters need
# Concentration in the theory block; stacks need only a cosmology.
# Beside ExtremeDetections or ExtremeClusters, the masses are drawn from the model of the counts.

# spt_megacam (Dietrich et al. 2019), after cobaya-install or with `path`.
dataset:
# true samples the data set's calibration under its own priors, unless `params` gives others.
parameters:
# A folder with a copy of the data set's files.
path:

# Or your own tables. The catalogue has a row for each lens: name and z, and optionally mass,
# mass_err, z_source, sigma_crit_inv (pc^2/Msun), calibration, miscentring_scale and
# mass_spread.
catalogue:
# Your names for its columns, and the rows to keep, as in: z < 0.5
columns:
select:
# A row for each radius: name, radius, and shear and shear_err, or delta_sigma and delta_sigma_err.
# Optionally boost (the model is divided by it), and radius_low and radius_high (it is averaged),
# which may also stand alone. The names of dsigma and CLMM are known, and empty bins are left out.
# An empty bin is blank, NaN or -99, or has a signal and an error that are both 0 or -1.
# A file needs no column name if there is one lens, or if its path holds {name}, for one file each.
profiles:
profile_columns:
# reduced_shear (the default), delta_sigma, or true_delta_sigma for a simulation, with no sources.
observable:
# deg, arcmin, arcsec, rad, Mpc, Mpc/h, Mpc/h70 or kpc. No default.
radius_unit:
# Msun/pc^2, h Msun/pc^2, Msun/Mpc^2 and so on. By default it is the file's, or else Msun/pc^2. It
# must be given if radius_unit holds an h and the file does not say.
delta_sigma_unit:
# true if radii and Delta Sigma are comoving, and false if they are physical. For radii that are
# lengths it has no default.
comoving:
# The radii to fit, in radius_unit.
radius_min:
radius_max:
# In place of the errors: a matrix for each lens, with {name} in the path, as in cov_{name}.txt.
covariance:
# How many jackknife regions or mocks made each matrix. Its noise is then allowed for.
covariance_samples:
# One source plane for all lenses. Or an N(z): a table of z and counts, and optionally name.
z_source:
sources:
source_columns:

# Of the masses: 200c, 500c, 200m, vir and so on. No default. If the catalogue has a column mdef
# that differs, its masses are converted at the fiducial cosmology.
mdef:
# For a catalogue with masses, neither has a default. See ExtremeClusters.
mass_unit:
eddington_corrected:
# In ln M, added in quadrature to each catalogue mass's error (0 by default).
intrinsic_scatter:
# How the catalogue's masses scale with D_A(z) and H(z). See ExtremeClusters.
distance_exponent:
hubble_exponent:
# false ignores the catalogue's masses.
catalogue_masses: true
# true draws the lenses that have no mass from one log-normal population, whose centre and width are
# marginalised. false gives each a prior that is flat in mass. By default it is false for stacks.
population:
# The masses searched, in Msun ([1e11, 1e17] by default). Narrow it for a c(M) model that needs it.
mass_range:
# true for stacks: c then has no scatter, and the default relation becomes the `stacked` one.
stacked: false
# The sd of ln M within each stack, as an option or a column. The fitted mass is then the mean mass.
mass_spread:
# Integrate out the error of the c(M, z) relation, unless you sample shear_c_bias.
concentration_error: true
# A number, to use in place of any c(M, z).
fixed_concentration:
# true, or a list of names, frees lenses from the relation: ln c is then Gaussian, at ln 5 +- 1.
free_concentration:
# The noise that large-scale structure adds to each lensing mass, in Msun/h (0 by default).
mass_noise:
# An error on lensing_bias, which is marginalised unless you sample that parameter (0 by default).
lensing_bias_error:
# true adds the surrounding matter, which matters beyond about 2 Mpc.
two_halo: false
# In radius_unit. The offsets follow a gamma or a rayleigh distribution.
miscentring_scale:
miscentring_distribution: gamma
# The flat cosmology that the tables assumed (0.3, 70 and 0.8 by default).
fiducial_omegam:
fiducial_H0:
fiducial_sigma8:
# The names of other likelihoods that share no lens, and no model of the masses, with this one.
independent_of:
# Put before the names of the parameters below, so that two samples can each have their own.
parameter_prefix: ""
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 300

# Also log10M_NAME for each lens, with _ for any character of its name that is no letter or digit.
# Sample it, or list it and log10M_NAME_err as derived to get its posterior mean and width.
# c_NAME and c_NAME_err can be derived in the same way.
# These are 0 unless you give them: c_slope and c_evolution, as in ClusterConcentrations, and
# mass_bias_slope, mass_bias_evolution and mass_scatter, as in ExtremeClusters.
params:
  # The catalogue's mass over the true mass.
  mass_bias:
    value: 1
    latex: b_M
  # The mass that an NFW fit sees, over the true mass, and its scatter in ln M.
  lensing_bias:
    value: 1
    latex: b_\mathrm{WL}
  lensing_scatter:
    value: 0
    latex: \sigma_\mathrm{WL}
  # The lenses' mean c over the model's. If you sample it, its prior replaces the model's error.
  shear_c_bias:
    value: 1
    latex: b_{c,\mathrm{WL}}
  miscentred_fraction:
    value: 0
    latex: f_\mathrm{mis}
  # It multiplies miscentring_scale.
  miscentring_factor:
    value: 1
    latex: \tau_\mathrm{mis}
