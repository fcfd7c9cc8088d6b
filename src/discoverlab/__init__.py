"""Tests whether language-model agents can do science and read physical data.

The names below are the public API; all else may change. Each is imported at its first use.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # to a type checker, `X as X` says that a name is exported
    from discoverlab.core.benchmark import Benchmark as Benchmark
    from discoverlab.core.benchmark import BenchmarkSettings as BenchmarkSettings
    from discoverlab.core.benchmark import Chooser as Chooser
    from discoverlab.core.benchmark import Forecast as Forecast
    from discoverlab.core.benchmark import Task as Task
    from discoverlab.core.benchmark import Trial as Trial
    from discoverlab.core.chat import Agent as Agent
    from discoverlab.core.chat import Message as Message
    from discoverlab.core.chat import Reply as Reply
    from discoverlab.core.chat import Tool as Tool
    from discoverlab.core.chat import ToolCall as ToolCall
    from discoverlab.core.episode import Episode as Episode
    from discoverlab.core.episode import Turn as Turn
    from discoverlab.core.errors import JudgeError as JudgeError
    from discoverlab.core.errors import UserError as UserError
    from discoverlab.core.views import Chart as Chart
    from discoverlab.core.views import Column as Column
    from discoverlab.core.views import Criterion as Criterion
    from discoverlab.core.views import Series as Series
    from discoverlab.core.views import Table as Table
    from discoverlab.discovery.worlds.terms import Boost as Boost
    from discoverlab.discovery.worlds.terms import Delay as Delay
    from discoverlab.discovery.worlds.terms import Factor as Factor
    from discoverlab.discovery.worlds.terms import Field as Field
    from discoverlab.discovery.worlds.terms import Kernel as Kernel
    from discoverlab.interfaces.python.episodes import Played as Played
    from discoverlab.interfaces.python.episodes import play as play
    from discoverlab.interfaces.python.episodes import score_law as score_law
    from discoverlab.interfaces.python.runs import Results as Results
    from discoverlab.interfaces.python.runs import load_run as load_run
    from discoverlab.interfaces.python.runs import run_sweep as run_sweep
    from discoverlab.interfaces.python.simulation import simulate as simulate
    from discoverlab.interfaces.training.environment import DiscoveryEnv as DiscoveryEnv
    from discoverlab.interfaces.training.openenv_adapter import openenv_app as openenv_app
    from discoverlab.interfaces.training.trl_adapter import trl_environment as trl_environment
    from discoverlab.interfaces.training.vector_environment import DiscoveryVectorEnv as DiscoveryVectorEnv
    from discoverlab.results.statistics import halfway_level as halfway_level
    from discoverlab.results.statistics import pass_at_k as pass_at_k
    from discoverlab.sandbox.job import Case as Case
    from discoverlab.sandbox.job import Job as Job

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
__all__ = sorted(name for names in _MODULES.values() for name in names)

if sys.modules.get("gymnasium"):  # which is too slow to import for this alone
    importlib.import_module("discoverlab.envs")


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"discoverlab.{module}"), name)
    raise AttributeError(f"module 'discoverlab' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
