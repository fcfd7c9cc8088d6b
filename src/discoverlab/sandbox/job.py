"""What goes into the sandbox, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # it brings NumPy, which the pool's process does not need
    from discoverlab.sandbox.instrument import Instrument

GRACE_SECONDS = 1.0
"""How long a law that is out of time may take to stop, before it is killed."""
MAX_NAME_CHARS = 64
MAX_ERROR_CHARS = 400
MAX_PRINTED_CHARS = 8000


class SandboxError(Exception):
    """The sandbox itself failed, so nothing is known about the law."""


@dataclass(frozen=True)
class Limits:
    """No limit reads the wall clock while the law computes, so a busy machine changes no result.

    CPU time is the process's own clock, `time.process_time`, wherever a limit is checked.
    """

    cpu_seconds: float = 300.0
    """For the whole job. A fit that runs out keeps its best parameters."""
    call_seconds: float = 20.0
    """CPU time for one call of the law."""
    calls: int = 20_000
    """The law calls after which a fit starts no further pass over its data."""
    idle_seconds: float = 5.0
    """Time spent asleep."""
    memory_mb: int = 1024
    output_mb: int = 16
    parameters: int = 5
    """How many a law may declare."""


@dataclass(frozen=True)
class Case:
    """One experiment. The law is called once for each time."""

    arguments: Mapping[str, Any]
    """The law's keyword arguments as JSON, without `duration` and `start_time`."""
    times: Sequence[float]
    bodies: int
    """How many positions the law must return."""
    start_time: float = 0.0
    observed: Sequence[Any] | None = None
    """For a fit: times × bodies × the numbers that were read of each, with NaN for any that was not."""


@dataclass(frozen=True)
class Job:
    """Predicts the cases' positions with the law in `source`."""

    source: str
    cases: Sequence[Case]
    returns_pair: bool = False
    """The law returns one body's (position, velocity), and not a list of positions."""
    params: Mapping[str, float] | None = None
    """None gives each declared parameter its `init`."""
    limits: Limits = Limits()
    may_add_velocities: bool = False
    """A law that returns a list of positions may return (positions, velocities) instead."""
    may_take_times: bool = False
    """A law of one body that has an argument `times` is called once a case, and returns a row for each."""
    readings: Sequence[str] = ()
    """A law returns a dict with these keys, in place of any motion. They count as one body's numbers."""
    spared: int = 0
    """On so many cases the law may fail without failing as a whole. Their positions are None."""
    owner: str = ""
    """Whose job it is. The pool shares its workers among owners."""
    overtakes: bool = False
    """It does not wait behind jobs that have proved slow, but gets a spare worker."""


@dataclass(frozen=True, kw_only=True)
class FitJob(Job):
    """Fits the law's declared parameters to what was observed in the cases."""

    robust: bool = False
    held: bool = False
    """Nothing is fitted. It gives only the `case_losses` of the law with its `params`, or its `init`s."""
    noise: Sequence[float] = (1.0, 1.0)
    """The standard deviation of each number that is read. Without an instrument: x, y, and perhaps vx, vy."""
    instrument: "Instrument | None" = None
    sample: tuple[int, int] | None = None
    """At most this many cases, and times of each, picked evenly."""

    def losses(self, squares: Sequence[float]) -> list[float]:
        """The loss, and any loss in velocity, from the mean squared miss of each number that is read."""
        if self.readings:  # of any sizes, so each is in units of its noise
            return [sum(s / sigma**2 for s, sigma in zip(squares, self.noise, strict=True)) / len(squares)]
        if self.instrument:
            return [sum(squares) / len(squares)]
        return [x + y for x, y in zip(squares[::2], squares[1::2], strict=True)]


@dataclass(frozen=True, kw_only=True)
class ScriptJob(Job):
    """Runs `source` once as a script, with these variables set, and gives what it prints."""

    cases: Sequence[Case] = ()
    variables: Mapping[str, Any]


@dataclass(frozen=True)
class JobResult:
    """What the law did. Every number is finite; one that is unknown or unbounded is None."""

    error: str | None = None
    """Why the law failed, in words that may be shown to its author."""
    positions: Sequence[Any] | None = None
    """A prediction: cases × times × bodies × numbers. A law that says that no reading changes has none."""
    declared: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each parameter, its `init` and `bounds`."""
    params: Mapping[str, float] = field(default_factory=dict)
    loss_before: float | None = None
    loss_after: float | None = None
    cases_used: int = 0
    cases_left_out: int = 0
    """Cases that start later than time 0, when the law takes no `start_time`."""
    out_of_budget: bool = False
    calls: int = 0
    cpu_seconds: float = 0.0
    uncertainties: Mapping[str, float | None] = field(default_factory=dict)
    """Of a robust fit, like the next three: each free parameter's standard error, or None if it is open."""
    case_losses: Sequence[Sequence[float | None]] = ()
    """For each case, its `FitJob.losses`, or none if it was not reached."""
    readings_used: int = 0
    clearly_better: bool = False
    """Than the `init`."""
    printed: str = ""
    """By a script, with its traceback."""
    warning: str | None = None
    """The law's first error, if it failed on some calls or spared cases."""
