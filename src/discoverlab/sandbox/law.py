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
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from discoverlab.sandbox.job import GRACE_SECONDS, MAX_ERROR_CHARS, MAX_NAME_CHARS, Case, Job

TICK_MARGIN = 1.5
"""The kernel's timers count ticks, which run ahead of the CPU clock on a busy machine. They only prompt
a look at that clock, and those that kill are set later by this factor."""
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

    def as_json(self) -> dict[str, object]:
        bounds = [end if math.isfinite(end) else None for end in (self.low, self.high)]
        return {"init": self.init, "bounds": bounds}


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


def reseed() -> None:
    _entropy.seed(0)
    random.seed(0)
    np.random.seed(0)


class Law:
    def __init__(self, job: Job) -> None:
        self.calls = 0
        self._job = job
        self._interrupted = False
        self._deadline = math.inf
        signal.signal(signal.SIGPROF, self._interrupt)

    def load(self) -> None:
        source = self._job.source
        module = sys.modules["law"] = types.ModuleType("law")
        self._names = vars(module)
        self.guard(lambda: exec(compile(source, _FILENAME, "exec", dont_inherit=True), self._names))
        self._function: Any = self._names.get("discovered_law")
        if not callable(self._function):
            raise LawError("the source defines no function named discovered_law")
        arguments = self.guard(lambda: set(inspect.signature(self._function).parameters))
        self.takes_start_time = "start_time" in arguments
        self.takes_times = self._job.may_take_times and "times" in arguments and "duration" not in arguments

    def parameters(self) -> dict[str, Parameter]:
        declare, most = self._names.get("fit_parameters"), self._job.limits.parameters
        return {} if declare is None else self.guard(lambda: _read_parameters(declare(), most))

    def states(self, case: Case, params: Mapping[str, float]) -> np.ndarray:
        """Times × bodies × (x, y, vx, vy), with NaN for velocities that the law does not return."""
        reseed()  # so that a fit sees the same draws at every point
        job = self._job
        start = {"start_time": case.start_time} if self.takes_start_time else {}
        # As text, since a law may change its arguments and each call must get its own.
        arguments = json.dumps({**case.arguments, **start})

        def call(count: int, **when: Any) -> np.ndarray:
            """The states at so many times."""
            self.calls += 1
            given = json.loads(arguments)
            return self.guard(lambda: self._read(self._function(**given, **when, **params), case, count))

        if not (job.readings or job.may_take_times):
            return np.array([call(1, duration=float(moment))[0] for moment in case.times])
        # Each time once and rising, as an integrator wants them.
        times, rows = np.unique(np.array(case.times, float), return_inverse=True)
        states = []
        if not job.readings and 0 in times:  # the probe is where it was released, whatever the law
            states.append(np.array([[[*case.arguments["pos2"], *case.arguments["velocity2"]]]], float))
            times = times[1:]
        if not self.takes_times:
            states += [call(1, duration=moment) for moment in times.tolist()]
        elif job.readings:
            if times[-1] == 0:  # SciPy gives nothing for a span of no length
                times = np.array([0.0, 1e-100])
            states.append(call(len(times), times=times))
        elif times.size:
            states.append(call(len(times), times=times.tolist()))
        return np.concatenate(states)[rows]

    def _read(self, result: Any, case: Case, times: int) -> np.ndarray:
        """What one call returned, as times × bodies × numbers."""
        job = self._job
        if job.readings:
            return _read_readings(result, job.readings, times)[:, None]
        if self.takes_times:
            return _read_path(result, times)[:, None]
        if job.returns_pair:
            return _read_pair(result)[None]
        return _read_positions(result, case.bodies, job.may_add_velocities)[None]

    def sense(self, readings: np.ndarray, params: Mapping[str, float]) -> np.ndarray:
        """What the source's `sensor` makes of true readings. Without one, they stay as they are."""
        if (sensor := self._names.get("sensor")) is None:
            return readings
        expected = "from `sensor` one number for each reading"
        sensed = self.guard(lambda: _numbers(sensor(readings.flatten(), **params), expected))
        if sensed.size != readings.size:
            raise LawError(f"the law must return {expected}")
        return sensed.reshape(readings.shape)

    def guard(self, action: Callable[[], T]) -> T:
        """Runs the law's code under the CPU limits, and turns whatever it raises into a LawError."""
        limits = self._job.limits
        now = time.process_time()
        left = limits.cpu_seconds - now
        seconds = min(left, limits.call_seconds)
        self._interrupted, self._deadline = seconds <= 0, now + seconds
        try:
            if not self._interrupted:
                try:
                    signal.setitimer(signal.ITIMER_PROF, seconds)
                    # Unhandled, this one kills a law that swallows the first or is stuck in compiled code.
                    signal.setitimer(signal.ITIMER_VIRTUAL, TICK_MARGIN * seconds + GRACE_SECONDS)
                    result = action()
                finally:
                    self._deadline = math.inf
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
        if (left := self._deadline - time.process_time()) <= 0:
            self._interrupted = True
            raise _Interrupt
        if left < math.inf:
            signal.setitimer(signal.ITIMER_PROF, max(left, 1e-3))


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


def _two_arrays(result: Any, expected: str) -> tuple[np.ndarray, np.ndarray]:
    """In place of a second that is None, it gives NaN."""
    try:
        first, second = result
    except (TypeError, ValueError):
        raise LawError(f"the law must return {expected}") from None
    positions = _numbers(first, expected)
    return positions, np.nan * positions if second is None else _numbers(second, expected)


def _read_pair(result: Any) -> np.ndarray:
    expected = "(position, velocity), each [x, y]"
    position, velocity = _two_arrays(result, expected)
    if position.ndim not in (1, 2) or position.shape[-1] != 2 or not position.size:
        raise LawError(f"the law must return {expected}, but its position has the shape {position.shape}")
    if velocity.shape[-1:] != (2,) or not velocity.size:
        velocity = np.nan * position
    # Of a whole path, the last row counts.
    return np.hstack([position.reshape(-1, 2)[-1:], velocity.reshape(-1, 2)[-1:]])


def _read_path(result: Any, times: int) -> np.ndarray:
    expected = "(positions, velocities), each with one [x, y] row for each time"
    positions, velocities = _two_arrays(result, expected)
    if not positions.shape == velocities.shape == (times, 2):
        shapes = f"{positions.shape} and {velocities.shape}"
        raise LawError(f"the law must return {expected}, but for {times} times their shapes are {shapes}")
    return np.hstack([positions, velocities])


def _read_readings(result: Any, names: Sequence[str], times: int) -> np.ndarray:
    """An empty dict says that nothing changes, which a law can say without knowing the start."""
    expected = f"a dict with one number for each time under each of the keys {', '.join(names)}"
    if isinstance(result, Mapping) and not result:
        return np.empty((times, 0))
    if not isinstance(result, Mapping) or not all(name in result for name in names):
        raise LawError(f"the law must return {expected}")
    columns = [_numbers(result[name], expected).ravel() for name in names]
    for name, column in zip(names, columns, strict=True):
        if column.size != times:
            raise LawError(f"the law must return {expected}, but for {times} times {name} has {column.size}")
    return np.column_stack(columns)


def _read_positions(result: Any, bodies: int, may_add_velocities: bool) -> np.ndarray:
    expected = f"{bodies} positions, each [x, y]"
    positions = _numbers(result, expected)
    if may_add_velocities and positions.shape == (2, bodies, 2):
        return np.hstack([positions[0], positions[1]])
    if positions.shape != (bodies, 2):
        raise LawError(f"the law must return {expected}, but its result has the shape {positions.shape}")
    return np.hstack([positions, np.nan * positions])


def _read_parameters(declared: Any, most: int) -> dict[str, Parameter]:
    if declared is None:
        return {}
    if not isinstance(declared, Mapping):
        raise LawError('fit_parameters() must return {name: {"init": x, "bounds": [low, high]}}')
    if len(declared) > most:
        raise LawError(f"fit_parameters() declares {len(declared)} parameters; the limit is {most}")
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
