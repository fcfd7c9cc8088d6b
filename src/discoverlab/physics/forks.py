"""JAX hangs in a fork of a process that has used it, and Gymnasium's `AsyncVectorEnv` forks.

Such a fork hands its calls to a new interpreter, which ends when the fork does.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from discoverlab.physics.forks import serve; serve()"


class _Helper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None

    def call(self, *request: Any) -> Any:
        import cloudpickle  # a term may be defined in a script

        with self._lock:
            process, self._process = self._process or _start(), None  # one that was interrupted is dropped
            try:
                process.stdin.write(cloudpickle.dumps(request))
                process.stdin.flush()
                result, error = pickle.load(process.stdout)
            except (EOFError, BrokenPipeError):
                raise RuntimeError("The simulator's process died, perhaps for lack of memory.") from None
            self._process = process
        if error:
            raise error
        return result


_helper: _Helper | None = None


def _after_fork() -> None:
    global _helper
    _helper = _Helper() if "jax" in sys.modules else None


os.register_at_fork(after_in_child=_after_fork)


def safe_in_forks(function: Callable[P, R]) -> Callable[P, R]:
    """For a function of a module that computes with JAX."""

    @wraps(function)
    def safely(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(*args, **kwargs) if _helper is None else _helper.call(safely, args, kwargs)

    return safely


def _start() -> Any:
    command = [sys.executable, "-c", _BOOT, *sys.path]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def serve() -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plug-in prints must not pass for an answer
    while requests.peek(1):
        function, args, kwargs = pickle.load(requests)
        try:
            answer = pickle.dumps((function(*args, **kwargs), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        answers.write(answer)
        answers.flush()
