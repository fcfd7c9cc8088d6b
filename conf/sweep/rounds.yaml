# @package _global_
# How much does a larger round budget help? Name your own models with models=[...].
# baseline needs only three rounds, unless experiments_per_round holds it back.
models: [baseline]
rounds: [2, 4, 8, 16]
