# @package _global_
# Does the fit tool help? The built-in agents never call it, so this needs a language model.
models: [claude-sonnet-4-6]
fit_tool: [true, false]
