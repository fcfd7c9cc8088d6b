# @package _global_
# Both built-in agents on the public worlds. It needs no key and no network.
models: [baseline, inertial]
seeds: 3
judges: [questionnaire]
wandb:
  mode: ${oc.env:WANDB_MODE,offline}
