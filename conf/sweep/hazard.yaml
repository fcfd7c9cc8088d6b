# @package _global_
# The paper's design: 60 scenarios × 2 formats × 3 runs. The built-in agents need no key.
benchmark: hazard
models: [baseline, per_sensor]
