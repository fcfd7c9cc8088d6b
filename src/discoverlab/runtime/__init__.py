"""Runs a plan of trials, on Ray or in one process. Knows no benchmark by name."""
