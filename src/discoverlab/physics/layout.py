"""How scenes are laid out for vector instructions.

A block is a table of quantities × columns × lanes. Lanes are independent scenes. Columns are bodies: first
the held ones, then the other sources, then those that pull nothing. Probes pull nothing, so scenes that
differ only in their probes share a lane, with one copy of the background and a seat for each scene's probes.

Blocks have a fixed shape, in which every lane goes through the same vector instructions. So a system compiles
once for a device, or twice if it has two bodies, and a scene has the same bits alone as in any batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discoverlab.physics.law import Law, Scene

QUANTITIES = 7
"""The rows of a table: x, y, vx, vy, strength, response, and the clock at release."""
FEW_LANES = 4
Block = list[list[int]]
"""For each lane, the indices of the scenes in its seats."""


@dataclass(frozen=True)
class System:
    """What the scenes of a batch have in common. The tuples are indices of bodies."""

    law: Law
    integrator: str
    step: float
    bodies: int
    sources: tuple[int, ...]
    held: tuple[int, ...] = ()
    probes: tuple[int, ...] = ()
    """Free bodies that are not sources, and that are often all that differs between scenes."""
    private: bool = False
    """Keeps the compiled law, which holds its constants, off the disk."""


@dataclass(frozen=True, eq=False)
class Layout:
    lanes: int
    seats: int
    held: int
    """With `sources`, a count of leading columns."""
    sources: int
    body: np.ndarray
    """With `seat`, what each column holds."""
    seat: np.ndarray
    columns: np.ndarray
    """Seats × bodies: the column of each body."""
    background: list[int]

    @property
    def shape(self) -> tuple[int, int, int]:
        return QUANTITIES, len(self.body), self.lanes

    def blocks(self, tables: np.ndarray, ends: list[int]) -> Iterator[Block]:
        """Scenes of like length go together, as all in a block wait for the longest."""
        order = sorted(range(len(ends)), key=ends.__getitem__)
        if self.seats == 1:
            lanes = [[index] for index in order]
        else:
            alike: dict[bytes, list[int]] = {}
            for index in order:
                alike.setdefault(tables[index][:, self.background].tobytes(), []).append(index)
            lanes = [lane for group in alike.values() for lane in _chunks(group, self.seats)]
            lanes.sort(key=lambda lane: ends[lane[-1]])
        return _chunks(lanes, self.lanes)

    def pack(self, tables: np.ndarray, block: Block) -> np.ndarray:
        """From scenes × quantities × bodies. Spare seats and lanes repeat a scene."""
        scenes = np.full((self.lanes, self.seats), block[0][0])
        scenes[: len(block)] = [lane + lane[:1] * (self.seats - len(lane)) for lane in block]
        return np.ascontiguousarray(tables[scenes[:, self.seat], :, self.body].T)


def tabulate(scenes: Sequence[Scene]) -> np.ndarray:
    """Scenes × quantities × bodies."""
    x, v, strengths, responses, _, clock = zip(*scenes, strict=True)
    tables = np.empty((len(scenes), QUANTITIES, len(strengths[0])))
    tables[:, :2], tables[:, 2:4] = np.array(x).swapaxes(1, 2), np.array(v).swapaxes(1, 2)
    tables[:, 4], tables[:, 5], tables[:, 6] = strengths, responses, np.array(clock)[:, None]
    return tables


def lay_out(system: System, platform: str) -> Layout:
    lanes, seats = _widths(system, platform)
    sources = list(dict.fromkeys(system.held + system.sources))
    background = sources + [i for i in range(system.bodies) if i not in (*sources, *system.probes)]
    cells = [(body, 0) for body in background]
    cells += [(body, seat) for seat in range(seats) for body in system.probes]
    columns = [
        [cells.index((body, seat if body in system.probes else 0)) for body in range(system.bodies)]
        for seat in range(seats)
    ]
    if lanes == 1:  # vectors then run along the columns, and none may be left to scalar instructions
        cells += cells[-1:] * ((len(system.held) - len(cells)) % 8)
    body, seat = np.array(cells).T
    return Layout(lanes, seats, len(system.held), len(sources), body, seat, np.array(columns), background)


def few(system: System) -> int:
    """Up to so many scenes of two bodies get a narrow block, which has the same bits and costs far less."""
    return FEW_LANES if system.bodies == 2 and not system.probes else 0


def _widths(system: System, platform: str) -> tuple[int, int]:
    """Lanes and seats. A lone scene pays for a whole block, so a CPU gets just enough to keep it busy.

    On a GPU a step costs a few kernel launches whatever their size, so it gets thousands of bodies at once.
    """
    if platform == "few":
        return few(system), 1
    if system.probes:
        return (1, 8) if platform == "cpu" else (32, 16)
    if platform != "cpu":
        return (4096 if system.bodies <= 2 else 512), 1
    return {1: 64, 2: 16}.get(system.bodies - len(system.held), 1), 1


def _chunks(items: list, size: int) -> Iterator[list]:
    return (items[start : start + size] for start in range(0, len(items), size))
