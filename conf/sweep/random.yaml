# @package _global_
# Does choosing the experiments help? In the random arm, each one that the agent asks for is replaced
# by a random one. Both arms have the same tools, and the same cap on experiments in each round.
models: [baseline]
experiments: [guided, random]
experiments_per_round: 2
rounds: 8
