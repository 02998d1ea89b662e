# Planck's 20 most massive clusters. The least of them is detected on 99.7% of the area, even at z = 0.6.
dataset: planck_largest
mdef: 500c
mass_unit: 1e14 Msun/h70
eddington_corrected: false
# The quoted errors leave out the scatter of the SZ signal at a given mass.
intrinsic_scatter: 0.1
area_deg2: 25662
z_edges: [0.05, 0.6]
top: 20
params:
  # These masses are hydrostatic. This is the lensing calibration of Hoekstra et al. (2015), as
  # Planck 2015 results XXIV uses it.
  mass_bias:
    prior: {dist: norm, loc: 0.780, scale: 0.092}
    ref: {dist: norm, loc: 0.780, scale: 0.02}
    proposal: 0.04
    latex: b_\mathrm{Planck}
