"""The searcher's choice of experiments: a survey first, and then whatever its theory is in need of."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice

import numpy as np

from discoverlab.discovery.agents.searcher.search import Outcome
from discoverlab.discovery.agents.searcher.theory import Data, law_of
from discoverlab.discovery.generate.grammar import forms
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.discovery.worlds.planning import Plan
from discoverlab.physics.formulas import Value, evaluate

PROPERTIES = ("p1", "p2", "p3")
SWITCHED_OFF = [("p2", "p3"), ("p3",), (), ("p2", "p3"), ("p3",), ("p1", "p3"), ("p2",), ()]
"""The properties that are 0 in each of a run of experiments. Fewer parts then act at once."""
SCAN = {0.0: 3, -14.0: 1, 14.0: 1, -5.0: 1, 5.0: 1}
"""The experiments that it wants near each value of a window's formula. From afar, one is hard to place."""


@dataclass(frozen=True)
class Design:
    """Of one round: `count` experiments, each read at so many `times`."""

    chamber: Chamber
    rng: np.random.RandomState
    count: int
    times: int

    def opening(self) -> list[Experiment]:
        experiments = self._survey(list(islice(cycle(SWITCHED_OFF), self.count)))
        if self.count >= 16:  # two go to the extreme at which a threshold could lie
            threshold = next(number for number, form in enumerate(forms()) if form.kind == "threshold")
            [window] = law_of((threshold,)).windows({})
            experiments[-2:] = self.chamber.draw_experiments(self.rng, 2, self.times, window=window)
        return experiments

    def follow_up(self, data: Data, outcome: Outcome) -> list[Experiment]:
        """Those like the worst explained, or if all is explained, those that best fix the constants."""
        values = outcome.theory.values
        evidence = data.evidence(outcome.theory)
        chosen = []
        for window in evidence.law.windows(values):
            chosen += self._scan(evidence, window)
        if not outcome.is_settled:
            misfits = np.sum(evidence.expand(values)[0] ** 2, axis=1)
            worst = [data.experiments[index] for index in np.argsort(-misfits)[: self.count]]
            return (chosen[: self.count - 1] + self._like(worst))[: self.count]
        if not chosen:  # a part may still be hiding
            chosen = self._survey([(), ("p3",)])
        plan = Plan(self.chamber, evidence, values, self.rng)
        plan.count_in(evidence.slopes(values))
        return list(islice(chain(chosen, plan.experiments(self.times, choices=2)), self.count))

    def _survey(self, switched_off: Sequence[Sequence[str]]) -> list[Experiment]:
        """Random experiments, each with some properties as low as they go."""
        experiments = self.chamber.draw_experiments(self.rng, len(switched_off), self.times)
        low, high = self.chamber.properties
        for experiment, names in zip(experiments, switched_off, strict=True):
            experiment |= {name: round(self.rng.uniform(max(low, high / 5), high), 3) for name in PROPERTIES}
            experiment |= {name: self.chamber.controls[name][0] for name in names}
        return experiments

    def _like(self, others: Sequence[Experiment]) -> list[Experiment]:
        """Random experiments with the same properties off. Every second has nearly the worst ones' too."""
        experiments = self._survey([[name for name in PROPERTIES if not each[name]] for each in others])
        for experiment, other in zip(experiments[::2], others, strict=False):
            experiment["pos3"] = list(other["pos3"])
            for name in PROPERTIES:
                nearby = round(other[name] * self.rng.normal(1, 0.03), 4)
                experiment[name] = float(np.clip(nearby, *self.chamber.controls[name]))
        return experiments

    def _scan(self, evidence: Evidence, window: Value) -> list[Experiment]:
        """Those that are still wanted across a hidden part's window, as far as the controls reach."""

        def count_near(experiments: Sequence[Experiment], aim: float) -> int:
            [found] = evaluate([window], evidence.law.controls(experiments))
            return int(np.sum(abs(found - aim) < max(1.6, abs(aim) / 2.5)))

        wanted = []
        for aim, count in SCAN.items():
            if count_near(evidence.experiments, aim) < count:
                drawn = self.chamber.draw_experiments(self.rng, 1, self.times, window=window - aim)
                if count_near(drawn, aim):
                    wanted += drawn
        return wanted
