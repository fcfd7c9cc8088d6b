"""Weights & Biases: a run for each model × condition, derived from the store."""

from discoverlab.report.tracking.tracker import Tracker, send_run

__all__ = ["Tracker", "send_run"]
