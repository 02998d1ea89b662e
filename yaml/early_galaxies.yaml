# What efficiency of star formation do JWST's most massive candidates at z = 7 to 10 need?
# It needs no download.

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.MassFunction:
    # If you free f_NL: the constant skewness is that of clusters, and a tenth too low here.
    skewness: spectrum

likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: labbe_2023
  cmemu_likelihoods.Planck2018Prior:
    parameters: true

params:
  # The share of a halo's baryons that is in stars. The galaxies limit it only from below.
  stellar_fraction:
    prior: {min: 0.02, max: 1}
    ref: {dist: norm, loc: 0.6, scale: 0.05}
    latex: \epsilon_\star
  # The sd of its logarithm, from halo to halo. A larger one needs a lower efficiency.
  mass_scatter: 0

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/early_galaxies
