"""What an instrument reads of a probe, as far as its user is told. The lab and the fit share it."""

from typing import Literal, NamedTuple

import numpy as np

Reads = Literal["state", "position", "range", "bearing"]


class Instrument(NamedTuple):
    reads: Reads
    station: tuple[float, float]
    noise: float
    """The standard deviation of each number that it reports."""
    release_error: float
    """That of each component of the velocity at release."""
    distorted: bool

    def read(self, states: np.ndarray) -> np.ndarray:
        """Before any distortion and noise. The last axis is (x, y, vx, vy), and becomes the readings."""
        if self.reads in ("state", "position"):
            return states[..., : 4 if self.reads == "state" else 2]
        station = complex(*self.station)
        seen = states[..., :1] + 1j * states[..., 1:2] - station
        return abs(seen) if self.reads == "range" else np.angle(seen / -station, deg=True)


def whitening(shifts: np.ndarray) -> np.ndarray:
    """The matrix that takes the release's error out of one experiment's misses, both in units of the noise.

    `shifts` is readings × 2, or a stack of such: what one standard error of each component does to them.
    """
    directions, sizes, _ = np.linalg.svd(np.nan_to_num(shifts, posinf=0, neginf=0), full_matrices=False)
    shrunk = directions * (1 - 1 / np.hypot(1, sizes))[..., None, :]
    return np.eye(shifts.shape[-2]) - shrunk @ directions.mT
