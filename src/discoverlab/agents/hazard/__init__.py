"""The hazard benchmark's built-in agents. They take readings and limits from the prompt alone."""

from discoverlab.agents.hazard.assessors import Baseline, PerSensor

__all__ = ["Baseline", "PerSensor"]
