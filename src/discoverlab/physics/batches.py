"""Packs lanes into blocks, and calls their program until each lane has its readings or has failed."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from discoverlab.physics import devices
from discoverlab.physics.blocks import (
    HEAD,
    SHORTEST_STEP,
    SLOPES,
    STEP,
    STOPS,
    TAKEN,
    TRIES,
    Settings,
    Shape,
    T,
    Task,
)
from discoverlab.physics.effort import spend
from discoverlab.physics.equations import Equations
from discoverlab.physics.failures import find_failures
from discoverlab.physics.methods import ORDERS, Controlled, Failure, Fixed, Method
from discoverlab.physics.programs import FEW_LANES, LANES, Program

CONTROLLED_STEPS = 512
FIXED_STEPS = 4096
"""In one call."""
STEPPER = 40
"""The work of a step beside the rates, in operations."""
_SLOTS = np.arange(STOPS)[:, None]


@dataclass(frozen=True)
class Job:
    """The arguments of `solve` that are the same for all its experiments."""

    equations: Equations
    method: Method
    slopes_by: tuple[str, ...]
    eager: bool
    device: devices.Device
    bodies: int

    def program(self, lanes: int, crowd: int, task: Task | None = None) -> Program:
        tape = self.equations.tape
        inputs = len(tape.inputs) + len(tape.numbers)
        shape = Shape(task or self.method.solver, lanes, tape.variables, inputs, crowd, self.slopes)
        return Program(self.equations, shape, self.device, self.eager)

    @property
    def slopes(self) -> int:
        """Those that its program carries."""
        return next((each for each in SLOPES if each >= len(self.slopes_by)), SLOPES[-1])

    @property
    def settings(self) -> Settings:
        if isinstance(self.method, Fixed):
            settings = Settings(most_steps=FIXED_STEPS)
        else:
            settings = Settings(self.method.tolerance, min(CONTROLLED_STEPS, self.method.max_steps))
        if crowd := self.equations.crowd:
            first_probe = self.bodies - crowd.probes
            return settings._replace(sources=crowd.sources, first_probe=first_probe, bodies=self.bodies)
        return settings

    @property
    def first_step(self) -> float:
        if isinstance(self.method, Fixed):
            return self.method.step
        return min(3 * self.method.tolerance ** (1 / ORDERS[self.method.solver]), 1.0)


def integrate(
    job: Job, inputs: np.ndarray, times: np.ndarray, crowd: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Lanes × times × variables × (the value, then each slope), and each lane's failure.

    `inputs` is rows × lanes. A program carries a few slopes, so for more a lane is run several times.
    """
    if not job.slopes_by:
        batch = Batch(job, inputs, times, crowd)
        batch.run()
        spend(batch.effort)
        return batch.readings, batch.failures
    copies = -(-len(job.slopes_by) // job.slopes)
    batch = Batch(job, np.tile(inputs, copies), np.tile(times, (copies, 1)), crowd)
    lanes = len(times)
    rows = {name: row for row, name in enumerate(job.equations.tape.inputs)}
    for index, name in enumerate(job.slopes_by):
        copy, place = divmod(index, job.slopes)
        if name in rows:
            batch.inputs[rows[name], 1 + place, copy * lanes : (copy + 1) * lanes] = 1.0
    batch.run()
    spend(batch.effort)
    readings = batch.readings.reshape(copies, lanes, *batch.readings.shape[1:])
    paths = np.concatenate([readings[0, ..., :1], *readings[..., 1:]], axis=-1)
    return paths[..., : 1 + len(job.slopes_by)], batch.failures[:lanes]


class Batch:
    """Lanes on their way. With `crowd`, each so many are one experiment, and stay together."""

    def __init__(self, job: Job, inputs: np.ndarray, times: np.ndarray, crowd: int = 0) -> None:
        self._job = job
        self._crowd = crowd
        self._variables = job.equations.tape.variables
        lanes, most = times.shape
        columns = 1 + job.slopes
        self.inputs = np.zeros((len(inputs), columns, lanes))
        self.inputs[:, 0] = inputs
        self._places = np.zeros((HEAD + self._variables, columns, lanes))
        self._places[STEP] = job.first_step
        self._stops = np.full((lanes, most + STOPS), np.inf)
        self._stops[:, :most] = np.rint(times / job.method.step) if isinstance(job.method, Fixed) else times
        self._taken = np.zeros(lanes, int)
        self.readings = np.full((lanes, most, self._variables, columns), np.nan)
        self.failures = np.zeros(lanes, int)

    def run(self, until: float = np.inf, path: np.ndarray | None = None) -> None:
        """With a recorded `path`, only a crowd's probes move, and no further than `until`."""
        settings = self._job.settings._replace(until=until)
        busy = self._still_busy(np.arange(len(self._taken)), until)
        while busy.size:
            width = self._crowd or (FEW_LANES if busy.size <= 2 * FEW_LANES else LANES)
            program = self._job.program(width, self._crowd, None if path is None else "pass")
            repacks = busy.size > program.shape.lanes * program.shape.blocks
            self._advance(program, busy, settings._replace(fewest_busy=LANES // 3 if repacks else 1), path)
            busy = self._still_busy(busy, until)
            if busy.size and isinstance(self._job.method, Controlled):
                self._find_failures(busy, self._job.method)
                busy = busy[self.failures[busy] == Failure.NONE]

    @property
    def effort(self) -> float:
        """So far. A block takes as many steps as its slowest lane."""
        steps = np.sort(self._places[TRIES, 0])[::-LANES].sum()
        return float(steps) * (len(self._job.equations.tape.step) + STEPPER) * self._places.shape[1]

    def _still_busy(self, lanes: np.ndarray, until: float) -> np.ndarray:
        stops = self._stops[lanes, self._taken[lanes]]
        busy = stops < np.inf
        if until < np.inf:
            busy &= (self._places[T, 0, lanes] < until) | (stops <= until)
        return lanes[busy]

    def _advance(
        self, program: Program, busy: np.ndarray, settings: Settings, path: np.ndarray | None
    ) -> None:
        shape = program.shape
        blocks, rows, columns, width = shape.table
        calls = -(-busy.size // (blocks * width))
        known = HEAD + self._variables
        first_stop = HEAD + shape.variables
        first_input = first_stop + STOPS

        # Spare lanes repeat others, so that they hold nothing that is slow to compute with.
        lanes = busy.take(np.arange(calls * blocks * width), mode="wrap")
        taken = self._taken[lanes]

        def in_blocks(values: np.ndarray) -> np.ndarray:
            return values.reshape(*values.shape[:2], -1, width).transpose(2, 0, 1, 3)

        packed = np.zeros((calls * blocks, rows, columns, width))
        packed[:, :known] = in_blocks(self._places.take(lanes, axis=2))
        packed[:, first_stop:first_input] = in_blocks(self._stops[lanes, taken + _SLOTS][:, None])
        packed[:, first_input : first_input + len(self.inputs)] = in_blocks(self.inputs.take(lanes, 2))

        call = partial(program, settings=settings, path=path)
        arguments = packed.reshape(calls, *shape.table)
        is_long = shape.crowd or isinstance(self._job.method, Fixed)
        results = np.concatenate(
            devices.in_threads(call, arguments) if is_long else list(map(call, arguments))
        )

        places = results[:, :known].transpose(1, 2, 0, 3).reshape(known, columns, -1)
        self._places[:, :, busy] = places[:, :, : busy.size]
        counts = places[TAKEN, 0, : busy.size].astype(int)
        readings = results[:, first_stop:].reshape(-1, STOPS, shape.variables, columns, width)
        slot, index = np.nonzero(counts > _SLOTS)
        found = readings[index // width, slot, : self._variables, :, index % width]
        self.readings[busy[index], taken[index] + slot] = found
        self._taken[busy] += counts

    def _find_failures(self, busy: np.ndarray, method: Controlled) -> None:
        places = self._places[:, 0, busy]
        # One that has only just begun may yet lengthen its steps.
        tried = busy[(places[TRIES] >= self._job.settings.most_steps) | ~(places[STEP] > SHORTEST_STEP)]
        stops = self._stops[tried]
        ends = stops.max(axis=1, where=np.isfinite(stops), initial=0)
        tape = self._job.equations.tape
        self.failures[tried] = find_failures(
            tape, self._places[:, 0, tried], self.inputs[:, 0, tried], ends, method.max_steps, self._crowd
        )
