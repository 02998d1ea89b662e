# SPT's ten most massive clusters beyond z = 0.6, where planck_largest ends. The masses are of the
# same kind as those of spt_sz_2500d.
dataset: spt_distant
mdef: 500c
mass_unit: 1e14 Msun/h70
eddington_corrected: true
area_deg2: 2459.39
z_edges: [0.6, 2.0]
top: 10
params:
  # What yaml/spt_shear.yaml finds from the lensing of 19 nearer clusters (Dietrich et al. 2019).
  mass_bias:
    prior: {dist: norm, loc: 1.11, scale: 0.16}
    ref: {dist: norm, loc: 1.11, scale: 0.03}
    proposal: 0.06
    latex: b_\mathrm{SPT}
