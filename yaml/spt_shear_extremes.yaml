# f_NL from the SPT extremes, with their masses calibrated by the Megacam shear profiles.
# First: cobaya-install spt_shear_extremes.yaml -p packages

theory:
  cobaya_cmemu.FastCosmology:
  cobaya_cmemu.Concentration:
  cobaya_cmemu.MassFunction:

likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: spt_sz_2500d
  # It scores the shear given the SZ masses, so the two likelihoods count nothing twice.
  cmemu_likelihoods.ClusterShear:
    dataset: spt_megacam
    parameters: true

params:
  # Flat and symmetric, and far wider than the CMB allows. It ends where the skewness reaches 0.3,
  # as the simulations that test the correction do. Quote it if the posterior reaches its edge.
  f_NL:
    prior: {min: -1000, max: 1000}
    ref: {dist: norm, loc: 50, scale: 30}
    proposal: 150
  # The block `prior` below has the Gaussian priors on sigma8, omegam and H0.
  sigma8:
    prior: {min: 0.65, max: 0.97}
    ref: {dist: norm, loc: 0.8, scale: 0.01}
    proposal: 0.01
    latex: \sigma_8
  # Flat, so that lensing alone calibrates the SZ masses.
  mass_bias:
    prior: {min: 0.5, max: 2.0}
    ref: {dist: norm, loc: 1.1, scale: 0.03}
    proposal: 0.05
  # These edges keep omch2 inside the range of the emulator.
  omegam:
    prior: {min: 0.26, max: 0.38}
    ref: {dist: norm, loc: 0.315, scale: 0.01}
    proposal: 0.015
    drop: true
    latex: \Omega_m
  H0:
    prior: {min: 60, max: 76}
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

# Centred on Planck 2018, and broad enough for any current measurement. Cobaya evaluates these much
# faster than the same Gaussians given as `truncnorm`.
prior:
  on_sigma8: "lambda sigma8: -((sigma8 - 0.811) / 0.03) ** 2 / 2"
  on_omegam: "lambda omegam: -((omegam - 0.315) / 0.02) ** 2 / 2"
  on_H0: "lambda H0: -((H0 - 67.4) / 3) ** 2 / 2"

sampler:
  mcmc:
    Rminus1_stop: 0.02

output: chains/spt_shear_extremes
