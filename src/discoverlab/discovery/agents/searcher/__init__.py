"""A scientist without a language model, which knows the ladder's grammar but not the draw.

`agent` talks to the lab and chooses experiments. `search` adds, swaps and drops parts of a `theory`, and
`ranking` tells it which are worth a fit, from the linear `response` of the readings to a further force.
"""
