# Reweights the finished spt_fnl_w chain with real CAMB, at about a second for each sample.

output: chains/spt_fnl_w

post:
  suffix: camb
  skip: 0.3
  # In steps of the chain. Choose it to leave a few hundred samples.
  thin: 50
  remove:
    theory:
      cobaya_cmemu.FastCosmology:
    likelihood:
      cmemu_likelihoods.ExtremeClusters:
  add:
    theory:
      camb:
        stop_at_error: true
        # By default CAMB seeks H0 only up to 100, and the chain goes further.
        extra_args: {theta_H0_range: [20, 200]}
      cobaya_cmemu.CambCosmology:
    likelihood:
      cmemu_likelihoods.ExtremeClusters:
        dataset: spt_sz_2500d
