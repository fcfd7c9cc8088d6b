"""A judge without a model: one form for every world, checked by rule against the world's facts."""

from discoverlab.discovery.questionnaire.grading import grade
from discoverlab.discovery.questionnaire.questions import FORM, QUESTIONS

__all__ = ["FORM", "QUESTIONS", "grade"]
