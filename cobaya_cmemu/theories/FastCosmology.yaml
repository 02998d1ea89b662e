# Stands in for both camb and CambCosmology, with an emulator of CAMB. Flat cosmologies only.
# It needs ombh2 (0.019 to 0.026), omch2 (0.05 to 0.26) and ns (0.85 to 1.1); one of H0 (45 to 110),
# cosmomc_theta and thetastar; and one of sigma8 and As. Omega_m must come to 0.09 to 0.93.
# Optional: w (-2.5 to 0.3; default -1), wa (-3 to 1, w + wa < 0; 0), mnu (0 to 0.4 eV; 0.06).
# Derived parameters: whichever of those were not given, and rdrag, omegam and S8. As in camb, a
# derived thetastar is 100 times the angle.
# It provides Hubble, angular_diameter_distance and comoving_radial_distance to z = 100, and
# sigma8_z and fsigma8 to z = 20, so Cobaya's BAO and supernova likelihoods run on it.

# Outside the range: `error` stops the run; `reject` gives the point zero likelihood, and counts it.
outside: error
# Keep this on: otherwise Cobaya turns any fault into zero likelihood.
stop_at_error: true
# Evaluations in a second, as a first guess for Cobaya's blocking.
speed: 3000
