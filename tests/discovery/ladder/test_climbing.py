import random

import pytest

import discoverlab
from discoverlab import UserError
from discoverlab.config.resolve import resolve
from discoverlab.discovery import catalogue
from discoverlab.discovery.climbing import IN_FLIGHT, level_reached, next_levels, simulated_climb
from discoverlab.discovery.worlds.levels import LEVELS
from discoverlab.runtime.sweep import run_sweep


def model(level, seed):
    dice = random.Random(seed)
    return lambda played: float(dice.random() < 1 / (1 + 5 ** (played - level)))


def test_results_as_they_are_on_average_give_the_true_level():
    level, low, high = level_reached(*simulated_climb(lambda played: 1 / (1 + 5 ** (played - 5.5))))
    assert level == pytest.approx(5.5, abs=0.03)
    assert low < 5.2 and 5.8 < high <= low + 1


def test_a_climb_ends_within_the_margin_and_is_the_same_however_its_results_come_in():
    levels, shares = simulated_climb(model(5.5, 0))
    _, low, high = level_reached(levels, shares)
    assert low < high <= low + 1
    one_by_one = []
    for known in range(len(levels) + 1):
        one_by_one += next_levels(one_by_one, shares[:known], 0.5, 300)
        assert len(one_by_one) - known <= IN_FLIGHT
    assert one_by_one == levels
    assert simulated_climb(model(5.5, 0), most=9)[0] == levels[:9]
    narrower, _ = simulated_climb(model(5.5, 0), margin=0.4)
    assert narrower[: len(levels)] == levels != narrower


@pytest.mark.parametrize(("share", "end"), [(0.0, 1), (1.0, len(LEVELS))])
def test_a_model_that_is_off_an_end_soon_stops(share, end):
    levels, _ = simulated_climb(lambda level: share)
    assert levels[-1] == end and len(levels) < 20


def test_the_dry_run_makes_no_world_and_says_what_a_budget_buys(monkeypatch, server, tmp_path):
    monkeypatch.setattr(catalogue, "_drawn", lambda *_: pytest.fail("a world was made"))
    keys = {
        "worlds": "ladder",
        "seeds": 1,
        "level_margin": 1,
        "budget": {"usd": 40},
        "run_dir": str(tmp_path / "run"),
    }
    plan, forecast = run_sweep(resolve({"models": [server.entry()], "dry_run": True, **keys}, [])).views
    _, worlds, usd, reached, affordable, bought = forecast.rows[0]
    assert plan.rows[-1][2] == worlds and plan.rows[-1][-1] == pytest.approx(usd)
    assert affordable == int(40 / (usd / worlds)) < worlds
    assert float(reached[1:].split()[0]) <= 1 < float(bought[1:].split()[0])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"worlds": ["ladder", "gravity"]}, "and no other worlds"),
        (
            {"worlds": "ladder:1", "level_margin": 0.5},
            "'level_margin' holds only in a sweep with worlds=ladder",
        ),
        ({"worlds": "gravity", "max_worlds": 9}, "'max_worlds' holds only"),
        ({"worlds": "ladder", "level_margin": 0}, "level_margin"),
        ({"worlds": "ladder", "protocol": "published"}, "set protocol=strict"),
        ({"worlds": "ladder", "description": False}, "no world has a description"),
    ],
)
def test_settings_that_cannot_hold_are_refused(keys, words, tmp_path):
    with pytest.raises(UserError, match=words):
        discoverlab.run_sweep(models=["inertial"], run_dir=tmp_path / "run", **keys)


def test_only_a_sweep_can_climb():
    with pytest.raises(UserError, match="Only a sweep"):
        discoverlab.play("ladder", "inertial")
    with pytest.raises(UserError, match="Only a sweep"):
        discoverlab.DiscoveryEnv(worlds="ladder")
