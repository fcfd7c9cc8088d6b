"""Which of a world's parts a law captures, judged by its predictions alone.

The true law is given a weight for each part, and some leeway, and is fitted to those predictions. A part is
found if it keeps its weight there, and if leaving it out would fit them clearly worse where it matters most.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.held_out import strict_cases
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.bench import Bench, squared_gaps
from discoverlab.discovery.worlds.law import MAX_TILT, Part
from discoverlab.physics.fit import Unknown, Values

CLEARLY = 4.0
"""How many times larger the squared error must be without a part."""
FLOOR = 1e-5
"""Errors under this share of a case's no-force error are those of integrators, and count alike."""
CEILING = 10.0
"""Errors over this multiple of it count alike too."""
EXPLAINED = 1e-3
"""A law that is typically matched to this share needs no closer look."""
MOST_OFF = 3.0
"""A constant that is off by a larger factor no longer stands for the same part."""
_WEIGHT = Unknown(middle=1.0, spread=3.0, low=-1.5, high=3.0)


def find_parts(world: World, predicted: Sequence[np.ndarray] | None) -> dict[str, bool]:
    """`predicted` is, for each strict case, times × scored bodies × numbers. None is a law that failed."""
    if predicted is None:
        return {part.name: False for part in world.hidden_law().parts}
    with np.errstate(all="ignore"):
        return _Imitation(_bench(world), predicted).found()


def differs_only_in_constants(world: World, predicted: Sequence[np.ndarray]) -> bool:
    """Constants that are far off can hide a part from `find_parts`, so here they are fitted too."""
    with np.errstate(all="ignore"):
        return _Imitation(_bench(world), predicted).matched_by_constants()


def share_found(parts: Mapping[str, bool]) -> float:
    return sum(parts.values()) / len(parts)


@lru_cache(maxsize=64)
def _bench(world: World) -> Bench:
    return Bench(world.hidden_law(), strict_cases(world)).reliable()


class _Imitation:
    """The true law, changed until it predicts most nearly what the submitted one does."""

    def __init__(self, bench: Bench, predicted: Sequence[np.ndarray]) -> None:
        self._bench = bench
        self._law = bench.law
        self._bends = bench.bends + 1e-300
        self._target = np.zeros_like(bench.truth)
        for case, path in zip(self._target, predicted, strict=True):
            case[: len(path)] = path / bench.units

    def found(self) -> dict[str, bool]:
        parts = self._law.parts
        values = self._nearest()
        nearest, *lacking = self._bench.positions([values, *(values | {part.weight: 0.0} for part in parts)])
        errors = self._log_errors(nearest, self._target)
        if errors.mean() > np.log(self._law.loosest_match) or self._is_coasting():
            return {part.name: False for part in parts}
        found = {}
        for part, without in zip(parts, lacking, strict=True):
            effect = self._log_errors(without, nearest)
            telling = np.argsort(-effect)[: max(len(effect) // 3, 2)]
            worsening = np.mean((self._log_errors(without, self._target) - errors)[telling])
            is_needed = _keeps(part, self._law.truth | values) and worsening >= np.log(CLEARLY)
            found[part.name] = bool(is_needed and not self._is_nearer_without(part, values, errors, telling))
        return found

    @cached_property
    def _needs_close_look(self) -> bool:
        """In a system, wrong terms easily pass for right ones. A law that meets the threshold is spared."""
        if not self._law.wide_leeway:
            return False
        error, no_force = self._bench.mse(np.array([self._target, self._bench.coasting]))
        return not error < STRICT.threshold * no_force

    def _is_nearer_without(self, part: Part, values: Values, errors: np.ndarray, telling: np.ndarray) -> bool:
        """A part's weight can make up for constants beyond their leeway, so here they are set free."""
        if not self._needs_close_look:
            return False
        others = {each.weight: _WEIGHT for each in self._law.parts if each is not part}
        rival, _ = self._fitted(others | self._law.wide_leeway, values | {part.weight: 0.0})
        rival_errors = self._log_errors(self._bench.positions([rival])[0], self._target)
        return bool(rival_errors[telling].mean() < errors[telling].mean() - np.log(CLEARLY))

    def _is_coasting(self) -> bool:
        """A law in which nothing acts could be imitated by parts that cancel."""
        return bool(self._error(self._bench.coasting) < np.log(FLOOR * CLEARLY))

    def matched_by_constants(self) -> bool:
        """Clearly better than by leaving parts out."""
        _, without_parts = self._with_parts_left_out()
        enough = min(np.log(EXPLAINED), without_parts - np.log(CLEARLY))
        unknowns = {}
        for name in self._law.constants:
            if true := self._law.truth[name]:
                unknowns[name] = Unknown(true, abs(true), *sorted([true / MOST_OFF, true * MOST_OFF]))
        if not unknowns or enough < np.log(FLOOR):
            return False
        units = 1e-2 * np.sqrt(self._bends)
        values: Values = {}
        for times in (1, 2, 4, None):
            values = self._bench.imitate(self._target, units, unknowns, values, 12, times)
        return bool(self._error(self._bench.positions([values])[0]) < enough)

    def _nearest(self) -> Values:
        """From the cheapest explanation to the dearest."""
        values, error = self._with_parts_left_out()
        unknowns = {part.weight: _WEIGHT for part in self._law.parts} | self._law.leeway
        enough = np.log(FLOOR * CLEARLY if self._needs_close_look else EXPLAINED)
        if error > enough:
            values, error = self._fitted(unknowns, values)
        if error > enough and self._law.stand_ins:
            # A law with a plain force in place of a part moves so differently that the others would not show.
            other, other_error = self._fitted(unknowns | self._law.stand_ins, {})
            if other_error < error - np.log(CLEARLY):
                return other
        return values

    def _with_parts_left_out(self) -> tuple[Values, float]:
        """One after another, for as long as that helps."""
        absences = [{part.weight: 0.0} for part in self._law.parts]
        absences += [{part.weight: 0.0, **part.replacement} for part in self._law.parts if part.replacement]
        values: Values = {}
        error = self._error(self._bench.truth)
        while error > np.log(FLOOR * CLEARLY):
            errors = self._error(self._bench.positions([values | each for each in absences]))
            if errors.min() > error - np.log(CLEARLY):
                break
            values = values | absences[errors.argmin()]
            error = errors.min()
        return values, float(error)

    def _fitted(self, unknowns: Mapping[str, Unknown], values: Values) -> tuple[Values, float]:
        """Early readings come first, as they are nearly linear in the weights."""
        units = 1e-2 * np.sqrt(self._bends)
        for times, tries in ((2, 6), (None, 12)):
            values = self._bench.imitate(self._target, units, unknowns, values, tries, times)
        return values, float(self._error(self._bench.positions([values])[0]))

    def _error(self, paths: np.ndarray) -> np.ndarray:
        return self._log_errors(paths, self._target).mean(axis=-1)

    def _log_errors(self, paths: np.ndarray, others: np.ndarray) -> np.ndarray:
        """In each case, averaged over its readings, so that a body that is flung far off decides nothing."""
        shares = squared_gaps(paths, others) / self._bends[:, None]
        logs = np.log(np.fmin(shares, CEILING) + FLOOR)
        return np.mean(logs, axis=-1, where=self._bench.is_read)


def _keeps(part: Part, values: Mapping[str, float]) -> bool:
    is_tilted = any(abs(values[tilt]) > MAX_TILT for tilt in part.tilts)
    return part.least < values[part.weight] < part.most and not is_tilted
