# @package _global_
# New scenarios, 24 in each category and in each of the two controls.
benchmark: hazard
models: [baseline, per_sensor]
scenarios: generated:24
ask_type: true
seeds: 1
