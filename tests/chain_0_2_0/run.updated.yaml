theory:
  cobaya_cmemu.FastCosmology:
    outside: error
    stop_at_error: true
    speed: 3000
    version: 0.2.0+data.7988a866d693
    input_params:
    - H0
    - ombh2
    - omch2
    - ns
    - sigma8
    output_params: []
  cobaya_cmemu.Concentration:
    model: extended
    outside: error
    stop_at_error: true
    speed: 50000
    version: 0.2.0+data.31cb8801261b
    input_params: []
    output_params: []
  cobaya_cmemu.MassFunction:
    model: castro23
    non_gaussianity: log_edgeworth
    skewness: constant
    outside: error
    stop_at_error: true
    speed: 50000
    params:
      f_NL:
        value: 0
        latex: f_\mathrm{NL}
    version: '0.2.0; model: castro23; non_gaussianity: log_edgeworth'
    input_params:
    - f_NL
    output_params: []
likelihood:
  cmemu_likelihoods.ExtremeClusters:
    dataset: spt_sz_2500d
    catalogue: null
    columns: null
    select: null
    mdef: null
    mass_unit: null
    eddington_corrected: null
    area_deg2: null
    z_edges: null
    top: null
    threshold: null
    check_completeness: null
    statistic: null
    intrinsic_scatter: null
    scatter: null
    sample_variance: false
    distance_exponent: null
    hubble_exponent: null
    fiducial_omegam: null
    fiducial_H0: null
    fiducial_sigma8: null
    label: null
    parameter_prefix: ''
    outside: error
    stop_at_error: true
    speed: 10000
    version: 0.2.0+data.fc9503716f4e
    type: []
    input_params:
    - mass_bias
    output_params:
    - spt_sz_2500d_expected
    - spt_sz_2500d_tail_probability
params:
  f_NL:
    latex: f_\mathrm{NL}
    prior:
      min: -1000
      max: 1000
    ref: 50
    proposal: 100
  mass_bias:
    latex: b_M
    prior:
      min: 0.7
      max: 1.3
    ref: 1
    proposal: 0.05
  H0:
    value: 67.36
  ombh2:
    value: 0.02237
  omch2:
    value: 0.12
  ns:
    value: 0.9649
  sigma8:
    value: 0.811
  spt_sz_2500d_expected:
    derived: true
    latex: \Lambda_{k}
  spt_sz_2500d_tail_probability:
    derived: true
    latex: P_{k}
    min: 0
    max: 1
sampler:
  mcmc:
    sampler_type: mcmc
    supports_periodic_params: true
    burn_in: 0
    max_tries: 40d
    covmat: null
    covmat_params: null
    proposal_scale: 2.4
    output_every: 60s
    learn_every: 40d
    temperature: 1
    learn_proposal: true
    learn_proposal_Rminus1_max: 2.0
    learn_proposal_Rminus1_max_early: 30.0
    learn_proposal_Rminus1_min: 0.0
    max_samples: 60
    Rminus1_stop: 0.01
    Rminus1_cl_stop: 0.2
    Rminus1_cl_level: 0.95
    Rminus1_single_split: 4
    measure_speeds: true
    oversample_power: 0.4
    oversample_thin: true
    drag: false
    blocking:
    - - 1
      - - f_NL
    - - 1
      - - mass_bias
    callback_function: null
    callback_every: null
    seed: 1
    check_every: null
    oversample: null
    drag_limits: null
    fallback_covmat_scale: 4
    version: 3.6.2
output: run
version: 3.6.2
