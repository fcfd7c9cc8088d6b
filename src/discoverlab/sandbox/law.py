"""Loads and calls a submitted law. This runs only inside a confined fork."""

import inspect
import json
import math
import os
import random
import signal
import sys
import time
import traceback
import types
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from discoverlab.sandbox.job import MAX_ERROR_CHARS, MAX_NAME_CHARS, MAX_PARAMETERS, Case, Job

GRACE_SECONDS = 1.0
_FILENAME = "<law>"
_entropy = random.Random(0)
T = TypeVar("T")


class LawError(Exception):
    """The law's own fault, in words for its author."""


class TooSlow(LawError):
    """One call ran past its CPU time."""


class OutOfTime(TooSlow):
    """The whole job ran past its CPU time."""


class _Interrupt(BaseException):
    """Not an Exception, so that it passes through the law's own handlers."""


class Parameter(NamedTuple):
    init: float
    low: float
    high: float


def fix_randomness() -> None:
    """Makes generators that seed themselves from the system give the same numbers in every job."""
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    def urandom(size: int, /) -> bytes:
        return _entropy.randbytes(size)

    vars(os)["urandom"] = vars(random)["_urandom"] = urandom
    random.Random.seed = seed_repeatably  # type: ignore[method-assign]
    vars(random)["seed"] = vars(random)["_inst"].seed
    _reseed()


def _reseed() -> None:
    _entropy.seed(0)
    random.seed(0)
    np.random.seed(0)


class Law:
    def __init__(self, job: Job) -> None:
        self.calls = 0
        self._job = job
        self._interrupted = False
        signal.signal(signal.SIGPROF, self._interrupt)

    def load(self) -> None:
        source = self._job.source
        module = sys.modules["law"] = types.ModuleType("law")
        self._names = vars(module)
        self._guard(lambda: exec(compile(source, _FILENAME, "exec", dont_inherit=True), self._names))
        self._function: Any = self._names.get("discovered_law")
        if not callable(self._function):
            raise LawError("the source defines no function named discovered_law")
        self.takes_start_time = self._guard(
            lambda: "start_time" in inspect.signature(self._function).parameters
        )

    def parameters(self) -> dict[str, Parameter]:
        declare = self._names.get("fit_parameters")
        return {} if declare is None else self._guard(lambda: _read_parameters(declare()))

    def path(self, case: Case, params: Mapping[str, float]) -> np.ndarray:
        """The law's positions for one case: times × bodies × 2."""
        _reseed()  # so that a fit sees the same draws at every point
        fixed = {**case.arguments, **({"start_time": case.start_time} if self.takes_start_time else {})}
        text = json.dumps(fixed)  # a law may change its arguments, so each call gets its own
        return np.array([self._call(json.loads(text), float(t), params, case.bodies) for t in case.times])

    def _call(self, fixed: Any, duration: float, params: Mapping[str, float], bodies: int) -> np.ndarray:
        def call() -> np.ndarray:
            result = self._function(**fixed, duration=duration, **params)
            return _read_pair(result) if self._job.returns_pair else _read_positions(result, bodies)

        self.calls += 1
        return self._guard(call)

    def _guard(self, action: Callable[[], T]) -> T:
        """Runs the law's code under the CPU limits, and turns whatever it raises into a LawError."""
        limits = self._job.limits
        left = limits.cpu_seconds - time.process_time()
        seconds = min(left, limits.call_seconds)
        self._interrupted = seconds <= 0
        try:
            if not self._interrupted:
                try:
                    signal.setitimer(signal.ITIMER_PROF, seconds)
                    # Unhandled, this one kills a law that swallows the first or is stuck in compiled code.
                    signal.setitimer(signal.ITIMER_VIRTUAL, seconds + GRACE_SECONDS)
                    result = action()
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except BaseException as error:
            if not self._interrupted:
                raise LawError(_describe(error)[: 2 * MAX_ERROR_CHARS]) from None
        if self._interrupted and left <= limits.call_seconds:
            raise OutOfTime(f"the law used more than {limits.cpu_seconds:g} s of CPU time in all")
        if self._interrupted:
            raise TooSlow(f"the law used more than {limits.call_seconds:g} s of CPU time in one call")
        return result

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True
        raise _Interrupt


def _describe(error: BaseException) -> str:
    if isinstance(error, LawError):
        return str(error)
    if isinstance(error, SyntaxError) and error.filename == _FILENAME:
        return f"{type(error).__name__} in line {error.lineno}: {error.msg}"
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == _FILENAME]
    place = type(error).__name__ + (f" in line {lines[-1]}" if lines else "")
    if isinstance(error, MemoryError):
        return f"{place}: the law ran out of memory"
    if isinstance(error, ModuleNotFoundError):
        return f"{place}: {error}; a law can import NumPy, SciPy and the standard library"
    return f"{place}: {error}"


def _numbers(value: Any, expected: str) -> np.ndarray:
    try:
        array = np.asarray(value)
        if value is None or array.dtype.kind not in "fiuO":
            raise TypeError
        array = array.astype(float)
    except (TypeError, ValueError):
        raise LawError(f"the law must return {expected}, in real numbers") from None
    if not np.isfinite(array).all():
        raise LawError("the law returned a value that is not finite")
    return array


def _read_pair(result: Any) -> np.ndarray:
    expected = "(position, velocity), each [x, y]"
    try:
        first, second = result
    except (TypeError, ValueError):
        raise LawError(f"the law must return {expected}") from None
    position = _numbers(first, expected)
    if second is not None:
        _numbers(second, expected)
    if position.ndim not in (1, 2) or position.shape[-1] != 2 or not position.size:
        raise LawError(f"the law must return {expected}, but its position has the shape {position.shape}")
    return position.reshape(-1, 2)[-1:]  # of a whole path, the last row counts


def _read_positions(result: Any, bodies: int) -> np.ndarray:
    expected = f"{bodies} positions, each [x, y]"
    positions = _numbers(result, expected)
    if positions.shape != (bodies, 2):
        raise LawError(f"the law must return {expected}, but its result has the shape {positions.shape}")
    return positions


def _read_parameters(declared: Any) -> dict[str, Parameter]:
    if declared is None:
        return {}
    if not isinstance(declared, Mapping):
        raise LawError('fit_parameters() must return {name: {"init": x, "bounds": [low, high]}}')
    if len(declared) > MAX_PARAMETERS:
        raise LawError(f"fit_parameters() declares {len(declared)} parameters; the limit is {MAX_PARAMETERS}")
    return {name: _read_parameter(name, spec) for name, spec in declared.items()}


def _read_parameter(name: Any, spec: Any) -> Parameter:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME_CHARS):
        raise LawError(f"a parameter's name must be text of 1 to {MAX_NAME_CHARS} characters")
    try:
        init = float(spec["init"])
        low, high = (None, None) if spec.get("bounds") is None else spec["bounds"]
        low, high = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError, LookupError, AttributeError):
        raise LawError(f'declare the parameter \'{name}\' as {{"init": x, "bounds": [low, high]}}') from None
    clamped = min(max(init, low), high)
    if not (low <= high and math.isfinite(clamped)):
        raise LawError(f"the parameter '{name}' needs a finite init, and bounds with low ≤ high")
    return Parameter(clamped, low, high)
