"""The five kinds of apparatus."""

from typing import Any, ClassVar

import numpy as np

from discoverlab.discovery.worlds.apparatus.base import Apparatus, Experiment, Output
from discoverlab.discovery.worlds.apparatus.controls import Control

PROBES = 5


class Pair(Apparatus):
    """Particle 1 is held at the origin, and particle 2 is released."""

    name = "pair"
    knobs = (
        Control("p1", 0.1, 10),
        Control("p2", 0.1, 10, sign="nonzero"),
        Control("pos2", -10, 10, (2,)),
        Control("velocity2", -5, 5, (2,)),
        Control("start_time", 0, 10, default=0.0),
    )
    sample: ClassVar = {"p1": 2, "p2": 1.5, "pos2": [4, 1], "velocity2": [0, 0.4]}
    arguments = "pos1, pos2, p1, p2, velocity2"
    position_fields = ("pos1", "pos2")
    velocity_fields = ("velocity1", "velocity2")
    returns_pair = True
    first_body = 1
    cases = 12
    candidates = 256

    def report(self, experiment: Experiment, start: np.ndarray, path: np.ndarray) -> Output:
        times = np.array(experiment["measurement_times"])
        return {
            "measurement_times": times,
            "pos1": path[:, 0, :2],
            "pos2": path[:, 1, :2],
            "velocity1": path[:, 0, 2:],
            "velocity2": path[:, 1, 2:],
        }

    def law_arguments(self, experiment: Experiment, x: np.ndarray, v: np.ndarray) -> dict[str, Any]:
        properties = {"p1": experiment["p1"], "p2": experiment["p2"]}
        return {"pos1": x[0].tolist(), "pos2": x[1].tolist(), **properties, "velocity2": v[1].tolist()}


class Duo(Apparatus):
    """Two free particles of unit mass, with properties of either sign."""

    name = "duo"
    knobs = (
        Control("p1", -5, 5),
        Control("p2", -5, 5),
        Control("pos1", -10, 10, (2,)),
        Control("pos2", -10, 10, (2,)),
        Control("velocity1", -3, 3, (2,)),
        Control("velocity2", -3, 3, (2,)),
    )
    sample: ClassVar = {
        **{"p1": 2, "p2": 1.5, "pos1": [-2, 0], "pos2": [2, 1]},
        **{"velocity1": [0, -0.2], "velocity2": [0, 0.4]},
    }
    arguments = "positions, velocities, p1, p2"
    first_body = 1
    cases = 12
    candidates = 160

    def law_arguments(self, experiment: Experiment, x: np.ndarray, v: np.ndarray) -> dict[str, Any]:
        return super().law_arguments(experiment, x, v) | {"p1": experiment["p1"], "p2": experiment["p2"]}


class Ring(Apparatus):
    """One body at the centre of ten."""

    name = "ring"
    knobs = (
        Control("ring_radius", 2, 10, default=5.0, sign="positive"),
        Control("initial_tangential_velocity", 0, 2, default=0.0),
    )
    sample: ClassVar = {"ring_radius": 6, "initial_tangential_velocity": 0.5}


class Probes(Apparatus):
    """Five probes among bodies that the agent does not place."""

    name = "probes"
    knobs = (
        Control("probe_positions", -15, 15, (PROBES, 2)),
        Control("probe_velocities", -2, 2, (PROBES, 2)),
        Control("background_velocity_scale", -1, 1, default=1.0),
    )
    sample: ClassVar = {
        "probe_positions": [[4, 1], [-2, 7], [-9, -3], [3, -11], [13, 6]],
        "probe_velocities": [[0, 1], [0, 0], [0.5, -0.5], [1, 0], [0, 0]],
    }
    constant_fields = ("background_initial_positions",)
    test_time = 5.0
    probes = PROBES

    def parse(self, raw: Any) -> Experiment:
        # The original's name for this control would hint that some bodies are not visible.
        if isinstance(raw, dict) and "visible_velocity_sign" in raw:
            raw = dict(raw)
            raw.setdefault("background_velocity_scale", raw.pop("visible_velocity_sign"))
        return super().parse(raw)

    def report(self, experiment: Experiment, start: np.ndarray, path: np.ndarray) -> Output:
        background = start[:-PROBES, :2]
        return super().report(experiment, start, path) | {"background_initial_positions": background}


class WeightedProbes(Apparatus):
    """Five probes of chosen masses, beside a heavy body and twenty that circle it."""

    name = "weighted_probes"
    knobs = (
        Control("probe_positions", -22, 22, (PROBES, 2)),
        Control("probe_velocities", -3, 3, (PROBES, 2)),
        Control("probe_masses", 0.1, 10, (PROBES,), default=1.0, sign="positive"),
    )
    sample: ClassVar = Probes.sample | {"probe_masses": [1, 1, 2, 3, 1]}
    arguments = "positions, velocities, masses"
    constant_fields = ("particle_masses", "background_initial_positions", "background_initial_velocities")
    candidates = 160
    probes = PROBES

    def report(self, experiment: Experiment, start: np.ndarray, path: np.ndarray) -> Output:
        return super().report(experiment, start, path) | {
            "particle_masses": np.array(self._masses(experiment)),
            "background_initial_positions": start[:-PROBES, :2],
            "background_initial_velocities": start[:-PROBES, 2:],
        }

    def law_arguments(self, experiment: Experiment, x: np.ndarray, v: np.ndarray) -> dict[str, Any]:
        return super().law_arguments(experiment, x, v) | {"masses": self._masses(experiment)}

    def _masses(self, experiment: Experiment) -> list[float]:
        return [1e15, *(2.0 ** (k % 3) for k in range(20)), *experiment["probe_masses"]]


APPARATUS: dict[str, Apparatus] = {kind.name: kind() for kind in (Pair, Duo, Ring, Probes, WeightedProbes)}
