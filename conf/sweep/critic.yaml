# @package _global_
# Does a second model, which comments on each round from the second, help?
models: [claude-sonnet-4-6]
critic: [null, claude-opus-4-7]
