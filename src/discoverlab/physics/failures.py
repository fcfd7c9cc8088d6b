"""Says which unfinished lanes cannot reach their last time, and why."""

import numpy as np

from discoverlab.physics.blocks import HEAD, SHORTEST_STEP, STEP, TRIES, T
from discoverlab.physics.equations import Tape
from discoverlab.physics.methods import Failure

STABLE = 2.0
"""A step times the quickest rate of decay. Stability holds it to between 3 and 6, and accuracy to less."""


def find_failures(
    tape: Tape, places: np.ndarray, inputs: np.ndarray, ends: np.ndarray | float, max_steps: int, crowd: int
) -> np.ndarray:
    """Each lane's `Failure`. `places` is a block's first rows and its state. A crowd fails as one."""
    is_stiff = _are_stiff(tape, places, inputs, ends, max_steps)
    if crowd:
        is_stiff = is_stiff.reshape(-1, crowd).any(axis=1).repeat(crowd)
    failures = np.zeros(len(is_stiff), int)
    failures[places[TRIES] >= max_steps] = Failure.TOO_MANY_STEPS
    failures[~(places[STEP] > SHORTEST_STEP)] = Failure.DIVERGES
    failures[is_stiff] = Failure.STIFF
    return failures


def _are_stiff(
    tape: Tape, places: np.ndarray, inputs: np.ndarray, ends: np.ndarray | float, max_steps: int
) -> np.ndarray:
    """Whether stiffness will use up each lane's steps. A crowd's body is judged without the others' pull."""
    steps = np.fmax(places[STEP], SHORTEST_STEP)
    is_stiff = np.zeros(len(steps), bool)
    [slow] = np.nonzero(places[TRIES] + (ends - places[T]) / steps >= max_steps)
    if slow.size:
        decay = _quickest_decay(tape, places[T, slow], places[HEAD:, slow], inputs[:, slow])
        is_stiff[slow] = steps[slow] * decay > STABLE
    return is_stiff


def _quickest_decay(tape: Tape, t: np.ndarray, state: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """For each lane, the size of the Jacobian's largest eigenvalue, or 0 if something grows as quickly."""
    nudges = 1e-7 * (1 + abs(state))
    nudged = state[:, None] + np.eye(len(state))[..., None] * nudges
    with np.errstate(all="ignore"):
        changes = tape.rates_at(t, nudged, inputs) - tape.rates_at(t, state, inputs)[:, None]
        jacobians = np.nan_to_num(changes / nudges, posinf=0, neginf=0)
    eigenvalues = np.linalg.eigvals(np.moveaxis(jacobians, -1, 0))
    largest = abs(eigenvalues).max(axis=1)
    return np.where(eigenvalues.real.max(axis=1) > largest / 2, 0, largest)
