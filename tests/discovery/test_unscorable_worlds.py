"""A world whose held-out cases cannot be run is refused before anything is paid for."""

import pytest
import yaml

from discoverlab import UserError
from discoverlab.config.resolve import resolve
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.held_out import with_cases
from discoverlab.discovery.scoring.trajectories import require_scorable
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.pools import write_pool
from discoverlab.runtime.sweep import run_sweep
from tests.support.chamber import PULL, described, wake

POLE = described() | {"parts": [PULL, {"kind": "shape", "meaning": "A pole.", "push": ["1/(t-1)", "0"]}]}
IN_CHAMBER = wake().apparatus.example | {"measurement_times": [0.5, 2]}
RUNAWAY = {"id": "runaway", "apparatus": "pair", "law": [{"term": "power", "strength": -50, "exponent": -4}]}
FAR = {"p1": 5, "p2": 1, "pos2": [5, 0], "velocity2": [0, 0], "measurement_times": [10]}
SHORT = FAR | {"measurement_times": [0.001]}
WORLDS = {
    "chamber": POLE,
    "chamber with cases": POLE | {"strict_cases": [IN_CHAMBER]},
    "terms": RUNAWAY | {"strict_cases": [FAR]},
    "terms with a published case": RUNAWAY | {"strict_cases": [SHORT], "cases": [FAR]},
    "terms with a strict case": RUNAWAY | {"strict_cases": [FAR], "cases": [SHORT]},
}


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("name", WORLDS)
def test_it_is_refused_before_the_first_call(name, pooled, dry_run, server, tmp_path):
    path = tmp_path / "world.yaml"
    if pooled:
        write_pool([World.model_validate(WORLDS[name])], path)
    else:
        path.write_text(yaml.safe_dump(WORLDS[name]))
    keys = {"models": [server.entry()], "worlds": [str(path)], "run_dir": str(tmp_path / "run")}
    with pytest.raises(UserError, match=r"held-out case.*, as "):
        run_sweep(
            resolve(keys | {"dry_run": dry_run, "ray": {"enabled": False}, "wandb": {"mode": "disabled"}}, [])
        )
    assert server.requests == [] and not (tmp_path / "run").exists()


SIR = {
    "id": "sir",
    "apparatus": "system",
    "controls": {"first": [0.01, 0.1]},
    "state": {
        "s": {"start": 1, "rate": "-2 * s * i"},
        "i": {"start": "first", "rate": "2 * s * i - 0.5 * i"},
        "r": {"rate": "0.5 * i"},
    },
}


def test_a_world_that_its_own_law_would_fail_is_refused():
    require_scorable(with_cases(World.model_validate(SIR)), STRICT)
    with pytest.raises(UserError, match=r"No law could pass 'sir', as its part '0.5 \* i in dr/dt'"):
        require_scorable(with_cases(World.model_validate(SIR | {"readings": ["i"]})), STRICT)
