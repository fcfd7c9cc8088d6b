# @package _global_
# Six hours of readings in each stream: five kinds of event and four controls. The built-in agents need no key.
benchmark: hazard_monitor
models: [limits_only, additive_index, trend]
