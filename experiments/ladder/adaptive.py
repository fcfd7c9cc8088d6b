"""How many trials `worlds=ladder` and `ladder:N` need for a level within ±0.5, and how often they are right.

A simulated model has a true level, and passes each world by chance, along a logistic curve. The chooser, the
stopping rule and the intervals are the product's own. No world is made, and nothing is played.
"""

import argparse

import numpy as np

from discoverlab.discovery.climbing import MARGIN, MAX_WORLDS, Climbing, level_reached, simulated_climb
from discoverlab.discovery.worlds.levels import LEVELS
from discoverlab.results.statistics import halfway_level

SLOPES = (0.7, 1.0, 1.5, 3.0)
TOP = len(LEVELS)
EVERY_LEVEL = np.arange(1, TOP + 1)


def chance(slope, truth, level):
    return 1 / (1 + np.exp(slope * (level - truth)))


def half_width(low, high):
    """Of the part of an interval that lies on the ladder, as the tables show no more of it."""
    return (np.clip(high, 1, TOP) - np.clip(low, 1, TOP)) / 2


def adaptive(slope, truths, rng):
    """For each true level: the trials, and the ends of the interval."""
    found = []
    for truth in truths:
        levels, shares = simulated_climb(
            lambda level, truth=truth: float(rng.random() < chance(slope, truth, level))
        )
        found.append((len(levels), *level_reached(levels, shares)[1:]))
    return np.array(found).T


def fixed(slope, truths, worlds, rng):
    """The ends of each interval from `ladder:N`."""
    passes = rng.binomial(worlds, chance(slope, truths[:, None], EVERY_LEVEL))
    return np.array([halfway_level(EVERY_LEVEL, own / worlds, [worlds] * TOP)[1:] for own in passes]).T


def fixed_needs(slope, truths, rng):
    """The least N at which half of the sweeps reach the margin, and the least at which nine in ten do."""
    needs = []
    worlds = int(12 / slope)  # below 15.4 / slope, which is the need if the slope is known
    for share in (0.5, 0.9):
        while np.mean(half_width(*fixed(slope, truths, worlds, rng)) <= MARGIN + 1e-9) < share:
            worlds += 1
        needs.append(worlds)
    return needs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000, help="Simulated for each slope.")
    models = parser.parse_args().models
    rng = np.random.default_rng(0)
    truths = np.linspace(1, TOP, models)
    print(
        "| Slope | Trials, mean | 10% to 90% | Reach ±0.5 | Coverage "
        "| `ladder:N`, for half to reach it | Ratio | For nine in ten | Ratio |"
    )
    print("|---" * 9 + "|")
    for slope in SLOPES:
        trials, low, high = adaptive(slope, truths, rng)
        few, many = np.quantile(trials, (0.1, 0.9))
        reach = np.mean(half_width(low, high) <= MARGIN + 1e-9)
        coverage = np.mean((low <= truths) & (truths <= high))
        cells = [slope, f"{trials.mean():.0f}", f"{few:.0f} to {many:.0f}", f"{reach:.1%}", f"{coverage:.1%}"]
        for worlds in fixed_needs(slope, truths[::4], rng):
            cells += [f"{worlds * TOP} (N = {worlds})", f"{trials.mean() / (worlds * TOP):.2f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    for name, truth in (("fails", -np.inf), ("passes", np.inf)):
        [trials], _, _ = adaptive(1, [truth], rng)
        print(f"A model that {name} every world: {trials:.0f} trials.")
    for forecast in Climbing(MARGIN, MAX_WORLDS).forecast(None):
        print(f"The dry run's forecast. {forecast.case}: {forecast.tasks} trials.")


if __name__ == "__main__":
    main()
