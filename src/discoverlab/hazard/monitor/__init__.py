"""Monitoring: the model gets readings as time passes, and makes a call at each step."""
