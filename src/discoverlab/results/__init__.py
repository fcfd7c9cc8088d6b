"""The run folder, which is the truth, and what is derived from it."""
