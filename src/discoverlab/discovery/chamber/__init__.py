"""Worlds in the chamber, whose laws are formulas with hidden state.

`bench` predicts with many values of the constants at once, `cases` chooses the held-out cases, and `found`
says which parts a law captures.
"""
