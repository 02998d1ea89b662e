# The SZ mass bias from the Megacam shear profiles of 19 SPT clusters.
# First: cobaya-install spt_shear.yaml -p packages

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:

likelihood:
  cmemu_likelihoods.ClusterShear:
    dataset: spt_megacam
    parameters: true

params:
  # Flat, so that lensing alone calibrates the SZ masses.
  mass_bias:
    prior: {min: 0.5, max: 2.0}
    ref: {dist: norm, loc: 1.1, scale: 0.03}
    proposal: 0.05
  # Planck 2018.
  H0: 67.36
  ombh2: 0.02237
  omch2: 0.1200
  ns: 0.9649
  sigma8: 0.8111
  # Any cluster's mass can be listed like this.
  log10M_SPT_CLJ0234_5831:
  log10M_SPT_CLJ0234_5831_err:

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/spt_shear
