# What the CMB measures whatever w is: Planck 2018 (TT,TE,EE+lowE) as a Gaussian in ombh2, omch2,
# 100 cosmomc_theta, ln(1e10 As) and ns. It needs no download. Under it each w fixes H0 and sigma8.
# It leaves out the CMB's lensing, its late Sachs-Wolfe effect and its limit on f_NL, and it assumes
# mnu = 0.06 eV and CAMB's own nnu and nrun.

# true samples those five parameters, as ombh2, omch2, theta_MC_100, logA and ns, and derives H0,
# omegam, sigma8 and S8. Otherwise sample them yourself in `params`, or let them be derived.
parameters: false
# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 50000
