# The 439 clusters of Planck's cosmological sample, with the priors of Planck 2015 XXIV.
dataset: planck_sz
z_edges: [0.01, 1.0]
threshold: 6
search_freedom: 0
min_true_signal: 1
params:
  # 1 - b, from the lensing of CCCP.
  mass_bias:
    prior: {dist: truncnorm, loc: 0.78, scale: 0.092, min: 0.3, max: 1.3}
    ref: {dist: norm, loc: 0.68, scale: 0.01}
    proposal: 0.01
    latex: 1 - b
  # log10 Y* = -0.186 +- 0.021.
  signal_amplitude:
    prior: {dist: lognorm, s: 0.048354, scale: 0.651628}
    ref: {dist: norm, loc: 0.6516, scale: 0.01}
    proposal: 0.02
    latex: Y_*
  signal_slope:
    prior: {dist: norm, loc: 1.789, scale: 0.084}
    ref: {dist: norm, loc: 1.789, scale: 0.02}
    proposal: 0.03
    latex: \alpha
  # The self-similar value. The paper also tries a Gaussian prior with a width of 0.5.
  signal_evolution:
    value: 0.6666667
    latex: \beta
  # In ln Y. It is the paper's 0.075 +- 0.01 dex.
  signal_scatter:
    prior: {dist: norm, loc: 0.173, scale: 0.023}
    ref: {dist: norm, loc: 0.173, scale: 0.005}
    proposal: 0.02
    latex: \sigma_{\ln Y}
