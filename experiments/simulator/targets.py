"""The speed targets. Each is a ratio of two things that are measured in turn."""

from functools import partial
from statistics import median
from typing import NamedTuple

from cases import draw_batch
from contenders import c_loop, dop853, in_process
from measure import apart, in_turn, parsed, peak_after, seconds

WORLDS = {"gravity": 7, "three_species": 1}
"""With the number of turns that each gets."""


class Target(NamedTuple):
    name: str
    ratio: float
    bound: float
    at_least: bool = False

    @property
    def met(self):
        return self.ratio >= self.bound if self.at_least else self.ratio <= self.bound


def _warm(contender, world, size, duration=10.0):
    contender(draw_batch(world, 1))()
    return contender(draw_batch(world, size, duration))


def throughput():
    for world, turns in WORLDS.items():
        few = 32 if world == "gravity" else 8  # SciPy takes one experiment at a time, so a sample will do
        runs = _warm(in_process, world, 256), _warm(c_loop, world, 256), _warm(dop853, world, few)
        ours, loop, scipy = in_turn(runs, turns)
        yield Target(f"{world}, batch of 256: experiments a second, to the C loop's", loop / ours, 1, True)
        yield Target(f"{world}, batch of 256: to SciPy's", scipy / few / (ours / 256), 20, True)


def screening():
    for size in (1, 256):
        yukawa, gravity = in_turn([_warm(in_process, world, size) for world in ("yukawa", "gravity")], 15)
        yield Target(f"yukawa's time to gravity's, batch of {size}", yukawa / gravity, 4)


def scaling():
    """Linear growth would give 10, and 1 for memory. The bounds allow for noise."""
    for world, turns in WORLDS.items():
        size = 256 if world == "gravity" else 64
        shapes = (size, 10.0), (10 * size, 10.0), (size, 100.0)
        usual, more, longer = in_turn([_warm(in_process, world, *shape) for shape in shapes], max(turns, 3))
        yield Target(f"{world}: time for a batch of {10 * size} to {size}", more / usual, 12)
        yield Target(f"{world}: time for a duration of 100 to 10", longer / usual, 12)
        short, long = (apart(peak_after, in_process, world, size, duration) for duration in (10.0, 100.0))
        yield Target(f"{world}: peak memory for a duration of 100 to 10", long / short, 1.05)


def serving(served):
    """In process and through Serve alike, a round is parsed experiments in and arrays out."""
    from discoverlab.discovery.simulator import simulate

    for world in WORLDS:
        batch = draw_batch(world, 8)
        runs = served(batch), served.empty, partial(simulate, *parsed(batch))
        in_turn(runs, 2)
        through, empty, direct = 1e3 * in_turn(runs, 40 if world == "gravity" else 10, 5)
        name = (
            f"{world}, round of 8: Serve, {through:.1f} ms, to 1.5 × {direct:.1f} direct + {empty:.1f} empty"
        )
        yield Target(name, through / (1.5 * direct + empty), 1)
    short, long = draw_batch("three_species", 8), draw_batch("three_species", 8, 200.0)
    slowdown = median(served.behind(long, short) / seconds(served(short)) for _ in range(3))
    yield Target("three_species, round of 8: Serve behind one 20 times as long, to alone", slowdown, 3)
