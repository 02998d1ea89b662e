# Planck's clusters below z = 0.25 and SPT's above it, so that no volume counts twice. DESI sets w.
# `cmemu run` fetches the data. With cobaya-run, first: cobaya-install planck_spt.yaml -p packages

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  # Each survey brings the priors on its own relation, and the prefix keeps the two apart.
  cmemu_likelihoods.PlanckSz:
    z_edges: [0.01, 0.25]
    parameter_prefix: planck_
  cmemu_likelihoods.ExtremeDetections:
    dataset: spt_sz
  # It calibrates SPT's masses. Planck's have the prior on planck_mass_bias.
  cmemu_likelihoods.ClusterShear:
    dataset: spt_megacam
    parameters: true
  cmemu_likelihoods.Planck2018Prior:
    parameters: true
  cmemu_likelihoods.bao.DesiDr2:

params:
  f_NL:
    prior: {min: -1000, max: 1000}
    ref: {dist: norm, loc: 0, scale: 30}
    proposal: 100
  w:
    prior: {min: -1.9, max: -0.45}
    ref: {dist: norm, loc: -1, scale: 0.02}
    proposal: 0.02
    latex: w

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/planck_spt
