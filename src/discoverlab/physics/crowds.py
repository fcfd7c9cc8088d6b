"""Experiments with many bodies, in which each body is a lane.

Probes pull nothing, so experiments that differ only in their probes can share the work on the other bodies.
With a fixed step they share a block. With controlled steps the sources' path is recorded once, and the
probes of each experiment then move past it with steps of their own.
"""

from itertools import count

import numpy as np

from discoverlab.physics import batches, devices
from discoverlab.physics.batches import Batch, Job
from discoverlab.physics.blocks import HEAD, STEP, STOPS, STRETCH, TRIES, T, between
from discoverlab.physics.caching import shared_cache
from discoverlab.physics.equations import Crowd
from discoverlab.physics.failures import find_failures
from discoverlab.physics.methods import Controlled, Failure, Fixed
from discoverlab.physics.programs import LANES

SEATS = (2, 8, 18)
"""How many experiments a block may hold, with a fixed step."""
KEPT_STRETCHES = 256

Paths = tuple[np.ndarray, np.ndarray]
"""Experiments × times × (x, y, vx, vy) × bodies × (the value, then each slope), and each one's failure."""


def integrate(job: Job, inputs: np.ndarray, times: np.ndarray) -> Paths:
    """`inputs` is rows × experiments × bodies."""
    crowd = job.equations.crowd
    assert crowd
    if crowd.probes and isinstance(job.method, Fixed):
        return _in_shared_blocks(job, crowd, inputs, times)
    is_exact = job.method.solver == "dopri8" and not job.slopes_by
    if crowd.probes and job.bodies > LANES and is_exact and job.device.platform == "cpu":
        passed = devices.in_threads(
            lambda at: _past_path(job, crowd, inputs[:, at], times[at]), range(len(times))
        )
        paths, failures = zip(*passed, strict=True)
        return np.array(paths), np.array(failures)
    return _in_own_blocks(job, inputs, times)


def _in_own_blocks(job: Job, inputs: np.ndarray, times: np.ndarray) -> Paths:
    bodies = inputs.shape[2]
    inputs = _filled(inputs)
    width = inputs.shape[2]
    paths, failures = batches.integrate(
        job, inputs.reshape(len(inputs), -1), times.repeat(width, axis=0), width
    )
    paths = paths.reshape(len(times), width, *paths.shape[1:])[:, :bodies]
    return np.moveaxis(paths, 1, 3), failures[::width]


def _filled(inputs: np.ndarray) -> np.ndarray:
    """With copies of the last body, so that the lanes fill whole vectors. Only the first lanes pull."""
    spare = -inputs.shape[-1] % 8
    return np.concatenate([inputs, inputs[..., -1:].repeat(spare, axis=-1)], axis=-1)


def _in_shared_blocks(job: Job, crowd: Crowd, inputs: np.ndarray, times: np.ndarray) -> Paths:
    others = job.bodies - crowd.probes
    alike: dict[bytes, list[int]] = {}
    ends = np.where(np.isfinite(times), times, 0).max(axis=1)
    for index in np.argsort(ends).tolist():  # all in a block wait for the longest
        alike.setdefault(inputs[:, index, :others].tobytes(), []).append(index)
    most = SEATS[-1]
    blocks = [group[first : first + most] for group in alike.values() for first in range(0, len(group), most)]
    paths = np.full((*times.shape, 4, job.bodies, 1), np.nan)

    def run_block(seated: list[int]) -> None:
        seats = min(each for each in SEATS if each >= len(seated))
        probes = inputs[:, np.resize(seated, seats), others:].reshape(len(inputs), -1)
        joined = np.hstack([inputs[:, seated[0], :others], probes])
        stops = np.unique(times[seated])
        [path], _ = _in_own_blocks(job, joined[:, None], stops[None])
        for seat, index in enumerate(seated):
            first = others + seat * crowd.probes
            own = path[stops.searchsorted(times[index])]
            paths[index, :, :, :others] = own[:, :, :others]
            paths[index, :, :, others:] = own[:, :, first : first + crowd.probes]

    devices.in_threads(run_block, blocks)
    return paths, np.zeros(len(times), int)


def _past_path(job: Job, crowd: Crowd, inputs: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, int]:
    """One experiment."""
    assert isinstance(job.method, Controlled)
    tape = job.equations.tape
    others = job.bodies - crowd.probes
    inputs = _filled(inputs)
    width = inputs.shape[1]
    background = inputs[:, np.minimum(np.arange(width), others - 1)]
    probes = Batch(job, inputs, np.tile(times, (width, 1)), width)
    states = np.full((len(times), 4, job.bodies), np.nan)
    waiting = np.isfinite(times)
    failure = Failure.NONE
    start = None

    for tries in count(STRETCH, STRETCH):
        path, start = _stretch(job, width, background.tobytes(), start)
        end = path[-1, T, 0]
        probes.run(until=end, path=path)
        [due] = np.nonzero(waiting & (times <= end))
        before = np.maximum(path[:, T, 0].searchsorted(times[due]) - 1, 0)
        with np.errstate(all="ignore"):
            found = between(path[before].swapaxes(0, 1), path[before + 1].swapaxes(0, 1), times[due, None])
        states[due] = np.concatenate(found).swapaxes(0, 1)[..., : job.bodies]
        waiting[due] = False
        failure = Failure(probes.failures[0])
        if waiting.any() and not failure:
            places = np.frombuffer(start).reshape(-1, width).copy()
            places[TRIES] = tries
            failures = find_failures(
                tape, places, background, times[waiting][-1], job.method.max_steps, width
            )
            failure = Failure(failures[0])
        if failure or not waiting.any():
            break

    states[..., others:] = probes.readings[others : job.bodies, ..., 0].transpose(1, 2, 0)
    return states[..., None], failure


@shared_cache(KEPT_STRETCHES)
def _stretch(job: Job, width: int, inputs: bytes, start: bytes | None) -> tuple[np.ndarray, bytes]:
    """The next steps of a path, and the head and state to go on from. No time that is asked for shapes it."""
    program = job.program(width, width, "record")
    tables = np.zeros(program.shape.table)
    table = tables[0, :, 0]
    rows = np.frombuffer(inputs).reshape(-1, width)
    table[HEAD + 4 + STOPS :][: len(rows)] = rows
    table[STEP] = job.first_step
    if start:
        table[: HEAD + 4] = np.frombuffer(start).reshape(-1, width)
    tried = program(tables, job.settings)[0]

    table[T] = tried[-1, T]
    table[STEP] = tried[-1, -1]
    table[TRIES] = STRETCH
    table[HEAD : HEAD + 4] = tried[-1, 1:5]
    # A try that was not kept left the time as it was. Copies of the last step fill the path up again.
    kept = np.unique(tried[:, T, 0], return_index=True)[1]
    kept = np.pad(kept, (0, len(tried) - len(kept)), "edge")
    return tried[kept, :-1], table[: HEAD + 4].tobytes()
