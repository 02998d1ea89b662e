theory:
  cobaya_cmemu.FastCosmology: null
  cobaya_cmemu.Concentration: null
  cobaya_cmemu.MassFunction: null
likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: spt_sz_2500d
params:
  f_NL:
    prior:
      min: -1000
      max: 1000
    ref: 50
    proposal: 100
  mass_bias:
    prior:
      min: 0.7
      max: 1.3
    ref: 1
    proposal: 0.05
  H0: 67.36
  ombh2: 0.02237
  omch2: 0.12
  ns: 0.9649
  sigma8: 0.811
sampler:
  mcmc:
    max_samples: 60
    seed: 1
output: run
