"""Tests whether language-model agents can do science and read physical data.

The names below are the public API; all else may change. Each is imported at its first use.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from discoverlab.core.benchmark import Benchmark, BenchmarkSettings, Chooser, Forecast, Task, Trial
    from discoverlab.core.chat import Agent, Message, Reply, Tool, ToolCall
    from discoverlab.core.episode import Episode, Turn
    from discoverlab.core.errors import JudgeError, UserError
    from discoverlab.core.views import Chart, Column, Criterion, Series, Table
    from discoverlab.discovery.worlds.terms import Boost, Delay, Factor, Field, Kernel
    from discoverlab.interfaces.python.episodes import Played, play, score_law
    from discoverlab.interfaces.python.runs import Results, load_run, run_sweep
    from discoverlab.interfaces.python.simulation import simulate
    from discoverlab.interfaces.training.environment import DiscoveryEnv
    from discoverlab.interfaces.training.openenv_adapter import openenv_app
    from discoverlab.interfaces.training.trl_adapter import trl_environment
    from discoverlab.interfaces.training.vector_environment import DiscoveryVectorEnv
    from discoverlab.results.statistics import halfway_level, pass_at_k
    from discoverlab.sandbox.job import Case, Job

_MODULES = {
    "core.benchmark": ["Benchmark", "BenchmarkSettings", "Chooser", "Forecast", "Task", "Trial"],
    "core.chat": ["Agent", "Message", "Reply", "Tool", "ToolCall"],
    "core.episode": ["Episode", "Turn"],
    "core.errors": ["JudgeError", "UserError"],
    "core.views": ["Chart", "Column", "Criterion", "Series", "Table"],
    "interfaces.python.simulation": ["simulate"],
    "interfaces.python.episodes": ["Played", "play", "score_law"],
    "interfaces.python.runs": ["Results", "load_run", "run_sweep"],
    "discovery.worlds.terms": ["Boost", "Delay", "Factor", "Field", "Kernel"],
    "results.statistics": ["halfway_level", "pass_at_k"],
    "sandbox.job": ["Case", "Job"],
    "interfaces.training.environment": ["DiscoveryEnv"],
    "interfaces.training.openenv_adapter": ["openenv_app"],
    "interfaces.training.trl_adapter": ["trl_environment"],
    "interfaces.training.vector_environment": ["DiscoveryVectorEnv"],
}

__all__ = [
    "Agent",
    "Benchmark",
    "BenchmarkSettings",
    "Boost",
    "Case",
    "Chart",
    "Chooser",
    "Column",
    "Criterion",
    "Delay",
    "DiscoveryEnv",
    "DiscoveryVectorEnv",
    "Episode",
    "Factor",
    "Field",
    "Forecast",
    "Job",
    "JudgeError",
    "Kernel",
    "Message",
    "Played",
    "Reply",
    "Results",
    "Series",
    "Table",
    "Task",
    "Tool",
    "ToolCall",
    "Trial",
    "Turn",
    "UserError",
    "halfway_level",
    "load_run",
    "openenv_app",
    "pass_at_k",
    "play",
    "run_sweep",
    "score_law",
    "simulate",
    "trl_environment",
]

if sys.modules.get("gymnasium"):  # which is too slow to import for this alone
    importlib.import_module("discoverlab.envs")


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"discoverlab.{module}"), name)
    raise AttributeError(f"module 'discoverlab' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
