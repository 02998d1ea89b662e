# f_NL, sigma8 and the mass bias from the ten most massive SPT clusters, through CAMB.

theory:
  camb:
    # Otherwise a point at which CAMB fails would get zero likelihood without a word.
    stop_at_error: true
  cobaya_cmemu.CambCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: spt_sz_2500d
    parameters: true

params:
  # Flat and symmetric, and far wider than the CMB allows. It ends where the skewness reaches 0.3,
  # as the simulations that test the correction do. Quote it if the posterior reaches its edge.
  f_NL:
    prior: {min: -1000, max: 1000}
    ref: {dist: norm, loc: 50, scale: 30}
    proposal: 150
  # Centred on Planck 2018, and wide enough to take in the lower values of lensing surveys.
  sigma8:
    prior: {dist: truncnorm, loc: 0.811, scale: 0.03, min: 0.65, max: 0.97}
    ref: {dist: norm, loc: 0.8, scale: 0.01}
    proposal: 0.01
    latex: \sigma_8
  # Planck 2018.
  H0: 67.36
  ombh2: 0.02237
  omch2: 0.1200
  ns: 0.9649

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/spt_fnl
