"""A scientist without a language model, which knows the ladder's grammar but not the draw.

`agent` talks to the lab, and `design` chooses its experiments. `search` adds, swaps and drops the parts of a
`theory`. `ranking` tells it which changes are worth a fit, from the `response` of the readings to a force.
"""
