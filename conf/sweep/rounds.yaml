# @package _global_
# How much does a larger round budget help? Name your own models with models=[...].
models: [baseline]
rounds: [2, 4, 8, 16]
