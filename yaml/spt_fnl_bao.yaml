# The SPT extremes beside Cobaya's 6dF BAO likelihood, sharing one CAMB call for each step.
# Each step in omegam or H0 takes about a second, so allow some hours, or use mpirun.

theory:
  camb:
    stop_at_error: true
  cobaya_cmemu.CambCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: spt_sz_2500d
    parameters: true
  # This is bao.sixdf_2011_bao, whose one measurement comes with Cobaya, so it needs no download.
  # After cobaya-install, any of Cobaya's CMB likelihoods can stand here too. BAO alone needs no
  # CAMB: see spt_fnl_w_desi.
  cmemu_likelihoods.bao.Sixdf:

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
  # Both are centred on Planck 2018, and broad enough for any current measurement. The edges keep
  # omch2 inside the range of the emulator.
  omegam:
    prior: {dist: truncnorm, loc: 0.315, scale: 0.02, min: 0.26, max: 0.38}
    ref: {dist: norm, loc: 0.315, scale: 0.01}
    proposal: 0.015
    drop: true
    latex: \Omega_m
  H0:
    prior: {dist: truncnorm, loc: 67.4, scale: 3, min: 60, max: 76}
    ref: {dist: norm, loc: 67.4, scale: 1}
    proposal: 2
    latex: H_0
  omch2:
    # 0.00064 is the density of the default neutrino, of 0.06 eV.
    value: "lambda omegam, H0, ombh2: omegam * (H0 / 100) ** 2 - ombh2 - 0.00064"
    latex: \Omega_c h^2
  # Planck 2018. The CMB fixes these far better than clusters can notice.
  ombh2: 0.02237
  ns: 0.9649

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/spt_fnl_bao
