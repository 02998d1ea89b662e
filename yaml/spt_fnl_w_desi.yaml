# spt_fnl_w with Cobaya's own DESI DR2 BAO and Union3 supernovae, which set its w.
# First: cobaya-install spt_fnl_w_desi.yaml -p packages

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: spt_sz_2500d
    parameters: true
  cmemu_likelihoods.Planck2018Prior:
    parameters: true
  bao.desi_dr2:
  sn.union3:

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

output: chains/spt_fnl_w_desi
