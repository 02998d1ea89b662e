# f_NL and w from the whole SPT-SZ survey, its Megacam lensing, and the CMB prior.
# `cmemu run` fetches the data. With cobaya-run, first: cobaya-install spt_detections.yaml -p packages

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  # It brings the priors on the four parameters of the relation between signal and mass.
  cmemu_likelihoods.ExtremeDetections:
    dataset: spt_sz
  # It scores each lens given its signal, so the two likelihoods count nothing twice.
  cmemu_likelihoods.ClusterShear:
    dataset: spt_megacam
    parameters: true
  cmemu_likelihoods.Planck2018Prior:
    parameters: true

params:
  # Flat and symmetric, and far wider than the CMB allows. It ends where the skewness reaches 0.3,
  # as the simulations that test the correction do. Quote it if the posterior reaches its edge.
  f_NL:
    prior: {min: -1000, max: 1000}
    ref: {dist: norm, loc: 50, scale: 30}
    proposal: 150
  # Flat. Under the CMB prior it spans H0 from about 51 to 97.
  w:
    prior: {min: -1.9, max: -0.45}
    ref: {dist: norm, loc: -1, scale: 0.02}
    proposal: 0.02
    latex: w

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/spt_detections
