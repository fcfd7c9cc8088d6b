"""Plug-ins as users write them, and a simulator that loses a result."""

import os

from discoverlab import Case, Job
from tests.support.counting import Counting

LAW = "def discovered_law(x, duration):\n    return [[x + duration, 0.0]]"


class Sandboxed(Counting):
    sandbox = True

    def tasks(self):
        return super().tasks()[:1]

    async def measure(self, trial, dialogue, answer, lab):
        ran = await lab.run_law(Job(answer["said"][-1], [Case({"x": 1.0}, [2.0], bodies=1)]))
        return {"x": ran.positions[0][0][0][0]}

    def score(self, trial, answer, measured, grade, thresholds):
        return {"points": measured["x"], "passed": measured["x"] == 3.0}


class Forgetful(Counting):
    simulator = __name__

    async def measure(self, trial, dialogue, answer, lab):
        return {"results": await lab.simulate("world", [1, 2])}


def simulate(world, experiments):
    return experiments[1:]


def cost(world, experiment):
    return 1.0


class Coaster:
    def __init__(self, seed):
        pass

    def reply(self, messages):
        return f"<think>No force.</think>{LAW}"


class Leaky(Coaster):
    def reply(self, messages):
        raise OSError(f"no entry for {os.environ['MY_API_KEY']}")
