"""Scripted replies for the two-particle apparatus."""

import json

EXPERIMENT = {"p1": 1, "p2": 1, "pos2": [4, 0], "velocity2": [0, 0.3], "measurement_times": [1, 2, 3, 4, 5]}
LAW = """\
import numpy as np

def fit_parameters():
    return {"k": {"init": 0.5, "bounds": [0, 2]}}

def discovered_law(pos1, pos2, p1, p2, velocity2, duration, k):
    x, v, h = np.array(pos2, float), np.array(velocity2, float), duration / 100
    for _ in range(100):
        x = x + v * h / 2
        v = v - k * p1 / p2 * x / (x @ x) * h
        x = x + v * h / 2
    return x, v"""
ANSWER = f"<final_law>\n{LAW}\n</final_law>\n<explanation>A pull of p1 / (p2 r).</explanation>"


def asking(*experiments):
    return f"<run_experiment>{json.dumps(experiments)}</run_experiment>"


def scientist(request):
    """A ModelServer's script: it experiments until the last round, and as a judge it gives 9."""
    if "# The true physics" in request.texts[-1]:
        return "Sound.\n<score>9</score>"
    if "<questionnaire>" in request.texts[-1]:
        return "<answers>{}</answers>"
    return ANSWER if "is the last." in request.texts[-1] else asking(EXPERIMENT | {"p1": request.round})
