"""Ranks every change of one part of a theory by linear regression, so that only the best need a real fit."""

from typing import NamedTuple

import numpy as np

from discoverlab.discovery.agents.searcher.response import Response
from discoverlab.discovery.agents.searcher.theory import Theory, part_of
from discoverlab.discovery.generate.grammar import STRENGTH, STRONGEST, forms
from discoverlab.discovery.worlds.evidence import Evidence

SHORTLIST = 6
"""So many new forms have their best guess refined."""
TRIED = 6
HIDDEN_TRIED = 4
"""So many changes get a fit, and so many more that bring in a hidden part."""
REFINEMENTS = 2
MOST_PARTS = 13


class Change(NamedTuple):
    promise: float
    """By how much it should lower the cost."""
    theory: Theory


def price(number: int) -> float:
    """The deviance that a part must explain to be kept."""
    return 8.0 + 3.0 * len(part_of(number).constants)


def _by_promise(changes: list[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: -change.promise)


class Ranking:
    def __init__(
        self, theory: Theory, evidence: Evidence, response: Response, rng: np.random.RandomState
    ) -> None:
        self._theory = theory
        self._response = response
        self._rng = rng
        self._is_read = evidence.is_read
        names = list(evidence.unknowns)
        misses = evidence.expand(theory.values)[0]
        self.whiten = response.whitening(misses)
        misses = (self.whiten @ misses[..., None])[self._is_read, 0]
        slopes = evidence.slopes(theory.values, self.whiten)[self._is_read]
        for column, (name, each) in enumerate(evidence.unknowns.items()):
            if min(theory.values[name] - each.low, each.high - theory.values[name]) < 0.03 * each.spread:
                slopes[:, column] = 0  # it has met a bound, and can make up for nothing more

        # With no part left out, and then with each: the misses, and the ways in which a fit can move them.
        self._omitted: list[tuple[int, ...]] = [(), *((number,) for number in theory.parts)]
        self._misses = np.tile(misses, (len(self._omitted), 1))
        self._directions = np.zeros((len(self._omitted), *slopes.shape))
        self._savings = np.zeros(len(self._omitted))
        for index, omitted in enumerate(self._omitted):
            free = np.ones(len(names), bool)
            for number in omitted:
                free = np.array([name not in part_of(number).constants for name in names])
                # By the same sum as a part that might replace it, so that the sum's errors cancel.
                own = {name: np.array([theory.values[name]]) for name in part_of(number).constants}
                self._misses[index] -= self._effects(number, own)[:, 0] * own[f"{STRENGTH}_{number}"]
                self._savings[index] = price(number)
            with_prior = np.vstack([slopes * free, 2 * np.eye(len(names))])
            self._directions[index] = np.linalg.qr(with_prior)[0][: len(misses)]
        self._fitted = np.einsum("or,orn->on", self._misses, self._directions)
        left = np.sum(self._misses**2, axis=1) - np.sum(self._fitted**2, axis=1)
        self._savings += left[0] - left

    def changes(self) -> list[Change]:
        """Those that are worth a fit, with the most promising first."""
        best = {number: self._best(number, self._guesses(number)) for number in range(len(forms()))}
        ranked = sorted(best, key=lambda number: -best[number][0].promise)
        # The theory's own forms seem to cost nothing, and would crowd out the rest.
        own = [number for number in ranked if number in self._theory.parts]
        new = [number for number in ranked if number not in own and not forms()[number].is_hidden]
        changes = [
            change for number in own[:2] + new[:SHORTLIST] for change in self._refined(number, best[number])
        ]
        for index, omitted in enumerate(self._omitted[2:], 2):
            changes.append(Change(self._savings[index], self._theory.changed(omitted)))
        changes = _by_promise(changes)[:TRIED]
        # A hidden part shows in few experiments, which count as outliers. So it does better than it promises.
        hidden = [number for number in ranked if forms()[number].is_hidden]
        changes += [self._refined(number, best[number])[0] for number in hidden[:HIDDEN_TRIED]]
        return _by_promise(changes)

    def _refined(self, number: int, found: list[Change]) -> list[Change]:
        for _ in range(REFINEMENTS):
            found = self._best(number, self._guesses(number, near=found[0].theory))
        return found

    def _guesses(self, number: int, near: Theory | None = None) -> dict[str, np.ndarray]:
        form = forms()[number]
        count = 96 if form.is_hidden else min(6 * 2 ** len(form.ranges), 48)
        reach = np.geomspace(0.002 if form.is_hidden else 0.04, 0.2, count)
        twins = [each for each in self._theory.parts if forms()[each].mechanism == form.mechanism]
        guesses = {}
        for name, (low, high) in form.ranges.items():
            key = f"{name}_{number}"
            shares = (self._rng.permutation(count) + self._rng.uniform(size=count)) / count
            guesses[key] = low + (high - low) * shares
            if near:
                moves = (high - low) * reach * self._rng.normal(size=count)
                moves[0] = 0
                guesses[key] = np.clip(near.values[key] + moves, low, high)
            elif twins:
                keeps = self._rng.uniform(size=count) < np.linspace(1, 0, count)
                guesses[key][keeps] = self._theory.values[f"{name}_{twins[0]}"]
        return guesses

    def _effects(self, number: int, guesses: dict[str, np.ndarray]) -> np.ndarray:
        return (self.whiten @ self._response.effects(number, guesses))[self._is_read]

    def _best(self, number: int, guesses: dict[str, np.ndarray]) -> list[Change]:
        """The two best ways to bring this form in: beside the other parts, or in place of one."""
        effects = self._effects(number, guesses)
        absorbed = self._directions.mT @ effects
        overlaps = self._misses @ effects - np.einsum("on,ong->og", self._fitted, absorbed)
        sizes = np.maximum(np.sum(effects**2, axis=0) - np.sum(absorbed**2, axis=1), 0) + 4 / STRONGEST**2
        promises = overlaps**2 / sizes + self._savings[:, None] - price(number)
        promises[[not self._allows(number, omitted) for omitted in self._omitted]] = -np.inf
        changes = []
        for index in np.argsort(-promises.max(axis=1))[:2]:
            guess = promises[index].argmax()
            values = {name: float(each[guess]) for name, each in guesses.items()}
            values[f"{STRENGTH}_{number}"] = float(-overlaps[index, guess] / sizes[index, guess])
            theory = self._theory.changed(self._omitted[index], number, values)
            changes.append(Change(promises[index, guess], theory))
        return changes

    def _allows(self, number: int, omitted: tuple[int, ...]) -> bool:
        """A law has one pull, and no mechanism twice."""
        kept = [each for each in self._theory.parts if each not in omitted]
        mechanisms = [forms()[each].mechanism for each in (*kept, number)]
        return len(set(mechanisms)) == len(mechanisms) <= MOST_PARTS and 0 in mechanisms
