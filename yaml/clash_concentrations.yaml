# w from the lensing concentrations of 16 CLASH clusters and the CMB prior. They add little to it.

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:

likelihood:
  cmemu_likelihoods.ClusterConcentrations:
    dataset: clash
    parameters: true
  cmemu_likelihoods.Planck2018Prior:
    parameters: true

params:
  # Flat. Under the CMB prior it spans H0 from about 51 to 97.
  w:
    prior: {min: -1.9, max: -0.45}
    ref: {dist: norm, loc: -1, scale: 0.05}
    proposal: 0.2
    latex: w

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/clash_concentrations
