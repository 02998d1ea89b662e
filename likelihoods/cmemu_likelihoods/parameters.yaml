# What `parameters: true` adds to a run. An entry in the run's own `params` takes precedence.

Planck2018Prior:
  # These priors are flat, and end about five of Planck's standard deviations out.
  ombh2:
    prior: {min: 0.0216, max: 0.0231}
    ref: {dist: norm, loc: 0.02236, scale: 0.0001}
    proposal: 0.0001
    latex: \Omega_b h^2
  omch2:
    prior: {min: 0.1134, max: 0.127}
    ref: {dist: norm, loc: 0.1202, scale: 0.001}
    proposal: 0.0008
    latex: \Omega_c h^2
  theta_MC_100:
    prior: {min: 1.0393, max: 1.0425}
    ref: {dist: norm, loc: 1.0409, scale: 0.0002}
    proposal: 0.0003
    drop: true
    latex: 100\theta_\mathrm{MC}
  logA:
    prior: {min: 2.96, max: 3.13}
    ref: {dist: norm, loc: 3.045, scale: 0.01}
    proposal: 0.016
    drop: true
    latex: \ln(10^{10} A_s)
  ns:
    prior: {min: 0.943, max: 0.987}
    ref: {dist: norm, loc: 0.9649, scale: 0.003}
    proposal: 0.003
    latex: n_s
  cosmomc_theta: {value: "lambda theta_MC_100: theta_MC_100 / 100", derived: false}
  As: {value: "lambda logA: 1e-10 * np.exp(logA)", derived: false}
  H0: {derived: true, latex: H_0}
  omegam: {derived: true, latex: \Omega_m}
  sigma8: {derived: true, latex: \sigma_8}
  S8: {derived: true, latex: S_8}

spt_sz_2500d:
  # SPT fitted its masses to the abundance at a fixed cosmology, so a bias of exactly 1 would only
  # give that cosmology back. This prior allows 15% in mass, and stops at four times that.
  mass_bias:
    prior: {dist: truncnorm, loc: 1, scale: 0.15, min: 0.4, max: 1.6}
    ref: {dist: norm, loc: 1, scale: 0.02}
    proposal: 0.06

spt_megacam:
  # Dietrich et al. (2019) find this on simulations. The error also holds that of the shear.
  lensing_bias:
    prior: {dist: norm, loc: 0.938, scale: 0.056}
    ref: {dist: norm, loc: 0.938, scale: 0.02}
    proposal: 0.04
  # From the same simulations.
  lensing_scatter:
    prior: {dist: norm, loc: 0.214, scale: 0.04}
    ref: {dist: norm, loc: 0.214, scale: 0.02}
    proposal: 0.04
  # The error of the concentration model for these clusters, which they all share.
  shear_c_bias:
    prior: {dist: lognorm, s: 0.16}
    ref: {dist: norm, loc: 1, scale: 0.03}
    proposal: 0.12
    latex: b_{c,\mathrm{WL}}

clash:
  # The sample favours relaxed clusters, which are more concentrated. This prior is a judgement
  # that allows for that. It is all that separates cosmology from selection.
  c_bias:
    prior: {dist: truncnorm, loc: 1.1, scale: 0.1, min: 0.7, max: 1.5}
    ref: {dist: norm, loc: 1.1, scale: 0.03}
    proposal: 0.08
  # Flat. All haloes together have 1/3, and relaxed ones less.
  c_scatter:
    prior: {min: 0, max: 0.6}
    ref: {dist: norm, loc: 0.15, scale: 0.03}
    proposal: 0.07
    latex: \sigma_c/c
