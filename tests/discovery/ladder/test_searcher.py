import json

import pytest

import discoverlab
from discoverlab import UserError
from discoverlab.discovery.agents.messages import read_data
from discoverlab.discovery.agents.searcher.agent import Searcher
from discoverlab.discovery.catalogue import named_worlds
from discoverlab.physics.formulas import evaluate


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("DISCOVERLAB_SECRET", "example")


def inside_the_window(world, played):
    law = world.hidden_law()
    experiments = [world.apparatus.parse(asked) for asked, _ in read_data(played.messages)]
    [values] = evaluate(law.windows({}), law.controls(experiments))
    return int(sum(abs(values) < 2))


def test_it_finds_a_hidden_part_only_by_experiments_of_its_own_choice():
    [world] = named_worlds("ladder:7:1")
    guided = discoverlab.play(world.id, "searcher")
    assert guided.scores["passed"] and inside_the_window(world, guided) >= 3
    assert len(json.loads(guided.law)["parts"]) == len(world.parts)
    assert all(part.meaning in guided.explanation for part in world.parts)

    random = discoverlab.play(world.id, "searcher", experiments="random")
    assert not random.scores["passed"] and inside_the_window(world, random) == 0
    assert random.scores["parts_found"] >= 0.75


@pytest.mark.parametrize(
    "settings", [{"rounds": 2}, {"rounds": 3, "noise": 0}, {"rounds": 4, "experiments_per_round": 2}]
)
def test_it_keeps_to_other_settings_and_a_new_one_can_take_over(settings):
    [world] = named_worlds("ladder:1:1")
    played = discoverlab.play(world.id, "searcher", seed=3, **settings)
    assert (played.scores["passed"], played.scores["wasted_rounds"]) == (True, 0)
    last = max(index for index, message in enumerate(played.messages) if message.role == "assistant")
    assert Searcher(seed=3).reply(played.messages[:last]) == played.messages[last].content


def test_it_says_that_it_knows_only_the_chamber():
    with pytest.raises(UserError, match="give it ladder worlds"):
        discoverlab.play("gravity", "searcher")
