"""What an agent may compute within its CPU allowance, and the words that tell it so."""

import math

from discoverlab.core.allowance import BRIEF_SECONDS, RESERVE
from discoverlab.discovery.settings import Setting

RUN_SECONDS = 20
RUNS_TO_USE_UP = 5
"""A larger allowance gives longer runs of Python, but one endless loop must not take all of it."""


def seconds_a_run(setting: Setting) -> int:
    if setting.cpu_allowance is None:
        return RUN_SECONDS
    return min(setting.cpu_allowance, max(RUN_SECONDS, setting.cpu_allowance // RUNS_TO_USE_UP))


def seconds_to_analyse(setting: Setting) -> float:
    """A player at the lab that has an allowance is a command, which needs some of it in order to answer."""
    if setting.cpu_allowance is None:
        return math.inf
    return setting.cpu_allowance * (1 - RESERVE if setting.interface == "lab" else 1)


def allowance_rules(setting: Setting) -> str:
    rules = (
        f"You have {setting.cpu_allowance} s of CPU time in all for your own computing. Thinking, waiting, "
        "and the laboratory's experiments and fits use none of it."
    )
    if setting.interface != "lab":
        return (
            f"{rules} Each run of Python uses some, and tells you what is left. When it is used up, no more "
            "Python is run, but you may still experiment and answer."
        )
    tool = ", and so does run_python" if setting.python_tool else ""
    reserve = RESERVE * (setting.cpu_allowance or 0)
    return (
        f"{rules} Every process on your machine counts, on every core, your own program included{tool}. "
        "The JSON file named by the variable DISCOVERLAB_CPU always has the `seconds_left`. "
        f"The last {reserve:g} s are kept for answering: in those, any process that you have started is "
        f"killed if it has used more than {BRIEF_SECONDS:g} s. When none is left your program is stopped, so "
        "submit before that. The machine may be busy, so limit a computation by its CPU time, as "
        "`ulimit -t` does, and not by the clock."
    )
