# f_NL and w from the 30 most massive clusters of Planck and SPT, the CMB prior and DESI's BAO.
# It needs no download.

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  # The two surveys meet at z = 0.6, so they share no cluster. Each brings its own mass_bias, with
  # a prior from lensing.
  planck_largest:
    class: cmemu_likelihoods.ExtremeClusters
    dataset: planck_largest
    parameter_prefix: planck_
  spt_distant:
    class: cmemu_likelihoods.ExtremeClusters
    dataset: spt_distant
    parameter_prefix: spt_
  cmemu_likelihoods.Planck2018Prior:
    parameters: true
  cmemu_likelihoods.bao.DesiDr2:

params:
  # Flat, and far wider than the CMB allows. It ends where the simulations that test the model do.
  f_NL:
    prior: {min: -1000, max: 1000}
    ref: {dist: norm, loc: 0, scale: 50}
  w:
    prior: {min: -1.9, max: -0.45}
    ref: {dist: norm, loc: -1, scale: 0.02}
    latex: w

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/largest_clusters
