"""The hazard benchmark's built-in agents. They take readings and limits from the prompt alone."""

from discoverlab.agents.hazard.assessors import Baseline, PerSensor
from discoverlab.agents.hazard.monitors import AdditiveIndex, AlwaysAlarm, LimitsOnly, NeverAlarm, Trend

__all__ = ["AdditiveIndex", "AlwaysAlarm", "Baseline", "LimitsOnly", "NeverAlarm", "PerSensor", "Trend"]
