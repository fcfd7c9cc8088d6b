import re

import numpy as np
import pytest

import discoverlab
from discoverlab import UserError
from discoverlab.core.digest import digest
from discoverlab.discovery import catalogue
from discoverlab.discovery.catalogue import find_world, named_worlds
from discoverlab.discovery.generate import ladder, private
from discoverlab.discovery.scoring.held_out import strict_cases
from discoverlab.discovery.views import summarize, views
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.levels import HIGHEST, LEVELS, level
from discoverlab.results.statistics import halfway_level
from tests.report.toy import offline_runs


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("DISCOVERLAB_SECRET", "example")


def opening(world):
    played = discoverlab.play(world.id, lambda messages: "", protocol="strict", rounds=2)
    return played.messages[1].content


def test_a_secrets_worlds_change_only_with_the_version():
    worlds = [world.model_dump(mode="json") for world in named_worlds(["ladder:1:1", "ladder:7:1"])]
    assert digest(worlds) == "30676e5a7028203a"


def test_each_level_turns_one_dial():
    assert len(LEVELS) >= 14 and not any(each.is_open for each in LEVELS)
    assert HIGHEST - len(LEVELS) <= 3
    for number in range(1, HIGHEST):
        lower, higher = (level(each)._asdict() for each in (number, number + 1))
        assert len({dial for dial in lower if lower[dial] != higher[dial]} - {"adds", "is_open"}) == 1


def test_a_world_has_its_levels_parts_and_a_budget_in_proportion_to_its_need():
    [world] = named_worlds("ladder:7:1")
    assert [part.window is not None for part in world.parts] == [False, True, False, False]
    assert (world.chamber.reads, world.chamber.observations) == (
        "position",
        10 * world.reference_observations,
    )


def test_a_hidden_part_is_faint_in_random_experiments_and_strong_in_the_test():
    [world] = named_worlds("ladder:7:1")
    law = world.hidden_law()

    def shifts(experiments):
        bench = Bench(law, experiments)
        return bench.errors(bench.positions([{law.parts[1].weight: 0.0}])[0], bench.truth)

    in_test = np.sort(shifts(strict_cases(world)))[-1 - law.spared_cases]
    assert in_test > 100 * np.median(shifts(world.chamber.draw_experiments(np.random.RandomState(0), 64, 5)))


def test_the_prompt_says_neither_the_level_nor_the_parts():
    worlds = named_worlds(["ladder:1:1", "ladder:2:1", "ladder:7:1"])
    # The budget, and the station from which a range would be taken, are drawn with the world.
    low, high, poor = (
        re.sub(r'\d+ observations|ions": \d+|"station.*?]', "", opening(each)) for each in worlds
    )
    assert low == high != poor
    for word in ("ladder", "level", "memory", "wake", "screening", "hidden", "unseen", "dipole", "resonance"):
        assert word not in (low + poor).lower()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ladder", "needs a count"),
        ("ladder:x", "needs a count"),
        ("ladder:0", "from 1 to"),
        ("ladder:999", "from 1 to"),
        ("ladder:0:1", "no level 0"),
        ("ladder:99:1", "no level 99"),
        ("ladder-00000000-1-0", "another secret"),
    ],
)
def test_a_bad_selection_is_refused(name, words):
    with pytest.raises(UserError, match=words):
        named_worlds(name)


def test_worlds_are_made_once_and_stored_unreadably(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(private, "generate_world", lambda *_: find_world("gravity"))
    worlds = named_worlds(["ladder:1:1", "private:1"])
    with monkeypatch.context() as patch:
        patch.setattr(ladder, "ladder_world", lambda *_: pytest.fail("it was made again"))
        patch.setattr(private, "generate_world", lambda *_: pytest.fail("it was made again"))
        assert named_worlds(["ladder:1:1", "private:1"]) == worlds
    files = list((tmp_path / "discoverlab" / "worlds").iterdir())
    stored = "".join(file.name + file.read_text() for file in files)
    telling = [
        "ladder",
        "example",
        "poisson",
        *(str(c.value) for c in worlds[0].parts[0].constants.values()),
    ]
    assert len(files) == 2 and not any(text in stored for text in telling)
    for file in files:
        file.write_bytes(file.read_bytes()[:-9])
    assert named_worlds(["ladder:1:1", "private:1"]) == worlds


def test_a_sweep_needs_no_key_asks_no_form_and_reports_its_headline(tmp_path):
    worlds = ["ladder:1:1", "ladder:7:1"]
    results = discoverlab.run_sweep(
        "ray.enabled=false",
        "wandb.mode=offline",
        models=["baseline"],
        worlds=worlds,
        seeds=1,
        run_dir=tmp_path,
    )
    easy, hard = results.trials.to_pylist()
    assert [(row["level"], row["passed"], row["judge"]) for row in (easy, hard)] == [
        (1, True, "parts"),
        (7, False, "parts"),
    ]
    assert (easy["parts_found"], easy["found_pull"], hard["found_resonance"]) == (1, 1, 0)
    assert not any("questionnaire" in message.content for message in results.messages(easy["trial_id"]))
    summary = results.summary["results"][0]["ladder"]
    assert summary["level"] == pytest.approx(4, abs=0.01)
    assert summary["observations_ratio"] == easy["observations_used"] / easy["reference_observations"] / 2
    tracked = offline_runs(results)["baseline"]["summary"]
    assert (tracked["ladder/level"], tracked["ladder/parts_found/pull"]) == (summary["level"], 0.5)
    assert "the level passed half the time" in (tmp_path / "report.html").read_text()
    stored = "".join(file.read_text(errors="replace") for file in tmp_path.rglob("*.*") if file.is_file())
    assert not any(part.meaning in stored for world in named_worlds(worlds) for part in world.parts)

    def headline(passed):
        rows = [row | {"passed": passed} for row in (easy, hard)]
        [table] = [view for view in views(rows, results.scores.to_pylist()) if view.key == "ladder"]
        return table.rows[0][1], summarize(rows, [])[0]["ladder"]["level"]

    assert [headline(True), headline(False)] == [("above 7", None), ("below 1", None)]


def test_the_ladder_refuses_another_protocol_before_it_makes_a_world(tmp_path):
    with pytest.raises(UserError, match="set protocol=strict"):
        discoverlab.run_sweep(models=["baseline"], worlds="ladder:50", protocol="published", run_dir=tmp_path)


def test_the_halfway_level_is_that_of_the_logistic_curve():
    levels = np.repeat(np.arange(1, 10), 10)
    shares = 1 / (1 + np.exp(0.9 * (levels - 6.3)))
    level, low, high = halfway_level(levels, shares)
    assert level == pytest.approx(6.3, abs=0.02) and low < level < high
    _, wide_low, wide_high = halfway_level(levels[::5], shares[::5])
    assert wide_high - wide_low > 2 * (high - low)


@pytest.mark.parametrize("slope", [0.6, 2.5])
def test_its_interval_covers_the_truth(slope):
    rng, levels = np.random.default_rng(0), np.repeat(np.arange(1, 10), 3)
    draws = rng.uniform(size=(60, len(levels))) < 1 / (1 + np.exp(slope * (levels - 4.2)))
    intervals = [halfway_level(levels, draw.astype(float))[1:] for draw in draws]
    assert np.mean([low <= 4.2 <= high for low, high in intervals]) >= 0.88


def test_a_log_is_told_how_many_worlds_have_been_made(monkeypatch, capsys):
    monkeypatch.setattr(catalogue, "PROGRESS_SECONDS", -1)
    named_worlds("ladder:1:2")
    assert "Making the ladder: 1 of 2 done" in capsys.readouterr().err
