# @package _global_
# How much noise can an agent stand? As in the paper, velocities carry it too.
models: [baseline]
noise: [0.0, 0.05, 0.1, 0.25, 0.5]
velocity_noise: true
