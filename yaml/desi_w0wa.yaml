# Evolving dark energy from DESI's BAO, the CMB prior and the 30 most massive clusters.
# It needs no download.

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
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
  w:
    prior: {min: -1.5, max: 0.3}
    ref: {dist: norm, loc: -0.5, scale: 0.02}
    latex: w_0
  wa:
    prior: {min: -3, max: 1}
    ref: {dist: norm, loc: -1.5, scale: 0.05}
    latex: w_a

prior:
  # Otherwise dark energy would rule the early universe.
  matter_era: "lambda w, wa: 0 if w + wa < 0 else -np.inf"

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/desi_w0wa
