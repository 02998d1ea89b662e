# What a survey of the whole sky, as deep as SPT-SZ, would say about f_NL and w with the CMB prior.
# The catalogue is a mock, whose truth is the centre of each `ref` below. `cmemu run` draws it.
# With cobaya-run, first: cmemu mock forecast.yaml --seed 1
mock: {seed: 1}

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  cmemu_likelihoods.ExtremeDetections:
    catalogue: forecast_catalogue.csv
    area_deg2: 41252
    z_edges: [0.25, 2.0]
    threshold: 5
  cmemu_likelihoods.Planck2018Prior:
    parameters: true

params:
  # Flat and symmetric, and far wider than the CMB allows. It ends where the skewness reaches 0.3,
  # as the simulations that test the correction do. Quote it if the posterior reaches its edge.
  f_NL:
    prior: {min: -1000, max: 1000}
    ref: {dist: norm, loc: 0, scale: 10}
    proposal: 20
  # Flat. Under the CMB prior it spans H0 from about 51 to 97.
  w:
    prior: {min: -1.9, max: -0.45}
    ref: {dist: norm, loc: -1, scale: 0.02}
    proposal: 0.02
    latex: w
  # The forecast assumes that lensing has measured the amplitude to 5%, which is 3% in mass.
  signal_amplitude:
    prior: {dist: truncnorm, loc: 5, scale: 0.25, min: 4, max: 6}
    ref: {dist: norm, loc: 5, scale: 0.01}
    proposal: 0.03
    latex: A
  signal_slope:
    prior: {min: 1, max: 2.5}
    ref: {dist: norm, loc: 1.7, scale: 0.005}
    proposal: 0.01
    latex: B
  signal_evolution:
    prior: {min: -1, max: 2}
    ref: {dist: norm, loc: 0.65, scale: 0.01}
    proposal: 0.03
    latex: C
  # It also assumes that the scatter is known to 0.02.
  signal_scatter:
    prior: {dist: truncnorm, loc: 0.18, scale: 0.02, min: 0.1, max: 0.26}
    ref: {dist: norm, loc: 0.18, scale: 0.002}
    proposal: 0.01
    latex: D

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/forecast
