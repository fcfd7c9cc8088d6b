import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import psutil
import pytest

import discoverlab
from discoverlab import DiscoveryEnv, DiscoveryVectorEnv, UserError
from discoverlab.discovery import simulator
from discoverlab.physics import devices
from tests.support.scientist import ANSWER, EXPERIMENT, asking

PAIRS = ["gravity", "yukawa", "fractional", "coulomb"]
SCRIPT = [asking(EXPERIMENT), ANSWER, "{}"]
SETTINGS = {"rounds": 3, "allow_unisolated": True}


@pytest.fixture(scope="module", autouse=True)
def warm_workers():
    with DiscoveryEnv("gravity", **SETTINGS) as env:
        play(env, 0)
        yield


def play(env, seed, **options):
    opening, _ = env.reset(seed=seed, options=options)
    return [opening, *(env.step(action)[:2] for action in SCRIPT)]


def play_all(env, seed):
    openings, _ = env.reset(seed=seed)
    steps = [env.step([action] * env.num_envs) for action in SCRIPT]
    return [[text, *((step[0][i], step[1][i]) for step in steps)] for i, text in enumerate(openings)]


@pytest.fixture(scope="module")
def alone():
    with DiscoveryEnv(PAIRS, **SETTINGS) as env:
        return [play(env, seed) for seed in range(5, 11)]


def test_each_episode_is_that_of_a_lone_environment_and_those_of_a_world_share_a_batch(alone, monkeypatch):
    batches, simulate = [], simulator.simulate

    def counted(physics, experiments, gpu):
        batches.append(physics.world.id)
        return simulate(physics, experiments, gpu)

    monkeypatch.setattr(simulator, "simulate", counted)
    with DiscoveryVectorEnv(6, PAIRS, **SETTINGS) as env:
        assert play_all(env, 5) == alone
    assert len(batches) == len(set(batches)) < 6


def test_environments_in_threads_play_the_same_and_share_their_workers(alone):
    def rollout(seed):
        with DiscoveryEnv(PAIRS, **SETTINGS) as env:
            return play(env, seed), [child.pid for child in psutil.Process().children()]

    before = {child.pid for child in psutil.Process().children()}
    with ThreadPoolExecutor(6) as threads:
        played, workers = zip(*threads.map(rollout, range(5, 11)), strict=True)
    assert list(played) == alone
    assert len(set().union(*workers) - before) < min(6, psutil.cpu_count() + 1)


@pytest.mark.filterwarnings("ignore:os.fork")
def test_gymnasiums_own_vector_environments_work_with_their_defaults(alone):
    """This process has used JAX, which a fork cannot."""
    with gymnasium.make("discoverlab.envs:Discovery-v0", worlds=PAIRS, **SETTINGS) as env:
        assert play(env, 5) == alone[0]
    for mode in (None, "sync", "async"):
        env = gymnasium.make_vec("discoverlab.envs:Discovery-v0", 2, mode, worlds=PAIRS, **SETTINGS)
        try:
            assert play_all(env, 5) == alone[:2]
        finally:
            env.close()


def test_a_group_shares_its_worlds_and_not_its_noise_also_after_an_autoreset():
    with DiscoveryVectorEnv(12, PAIRS, group_size=4, rounds=2, allow_unisolated=True) as env:
        infos = [env.reset(seed=1)[1], [env.step([""] * 12) for _ in range(3)][-1][4]]
    for info in infos:
        assert [len(set(group)) for group in info["world"].reshape(3, 4)] == [1, 1, 1]
        assert len(set(info["world"])) > 1 and len(set(info["noise_seed"])) == 12
    assert infos[0]["world"].tolist() != infos[1]["world"].tolist()


def test_a_member_that_was_reset_alone_rejoins_its_group():
    with DiscoveryVectorEnv(2, "all", group_size=2, **SETTINGS) as env:
        env.reset(seed=np.array(3))
        env.reset(options={"reset_mask": [False, True]})
        asyncio.run(env.async_reset(0, seed=9))
        assert [len(set(env.reset()[1]["world"])) for _ in range(4)] == [1] * 4


def test_the_world_and_the_noise_are_chosen_apart():
    with DiscoveryVectorEnv(4, PAIRS, **SETTINGS) as env:
        options = {"world": ["gravity", "gravity", "gravity", "yukawa"], "noise_seed": [1, 1, 2, 1]}
        assert env.reset(options=options)[1]["world"].tolist() == options["world"]
        texts = env.step([asking(EXPERIMENT)] * 4)[0]
    assert texts[0] == texts[1] and len(set(texts)) == 3


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_an_episode_that_has_ended_is_reset_as_asked(mode):
    with DiscoveryVectorEnv(2, "gravity", autoreset_mode=mode, **SETTINGS | {"rounds": 4}) as env:
        [opening, _], _ = env.reset(seed=0)
        last, after = [env.step([action, "Hm."]) for action in (*SCRIPT, "")][-2:]
        assert last[2].tolist() == [True, False] and last[1][0] > 0 == last[1][1]
        assert (last[0][0] == opening, after[0][0] == opening) == (mode == "same_step", mode == "next_step")
        assert (after[1][0], after[2][0], after[2][1]) == (0, mode == "disabled", True)
        final = after[4]["final_info"] if mode == "same_step" else after[4]
        assert np.isnan(final["norm_mse"][1]) and np.isnan(final["pass_probability"][1])
        _, info = env.reset(options={"reset_mask": np.array([False, True])})
        assert info["_world"].tolist() == [False, True]


def test_slow_fits_on_every_worker_hold_up_no_other_episode():
    async def scene(env):
        for index in range(2):
            await env.async_reset(index, seed=index)
            await env.async_step(index, asking(EXPERIMENT))
        slow = asyncio.create_task(env.async_step(0, "<run_python>while True: pass</run_python>"))
        await asyncio.sleep(0.05)
        with pytest.raises(UserError, match="not returned"):
            await env.async_step(0, "")
        reward = [await env.async_step(1, action) for action in SCRIPT[1:]][-1][1]
        assert reward > 0 and not slow.done()
        slow.cancel()

    with DiscoveryVectorEnv(2, "gravity", scale={"sandboxes": 1}, python_tool=True, **SETTINGS) as env:
        asyncio.run(scene(env))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_envs": 0}, "num_envs is 0"),
        ({"num_envs": 6, "group_size": 4}, "multiple"),
        ({"autoreset_mode": "never"}, "next_step"),
        ({"worlds": "~nobodyx"}, "no world"),
        ({"reward_weights": {"parts": 10**400}}, "below"),
        ({"round": 3}, "'rounds'"),
        ({"scale": {"agents": 3}}, "no effect"),
        ({"scale": {"gpu": True}}, "no GPU"),
        ({"reward_weights": {"part": 1}}, "did you mean 'parts'"),
        ({"reward_weights": {"parts": -1}}, "0 or more"),
        ({"reward_weights": {"parts": 1}, "protocol": "published"}, "no component 'parts'"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause, monkeypatch):
    monkeypatch.setattr(devices, "gpu_problem", lambda: "there is none")
    with pytest.raises(UserError, match=cause):
        DiscoveryVectorEnv(**{"num_envs": 2, "allow_unisolated": True} | arguments)


def test_a_bad_call_is_named_and_plays_nothing():
    with DiscoveryVectorEnv(2, "gravity", **SETTINGS) as env:
        with pytest.raises(UserError, match="No episode"):
            env.step(["", ""])
        env.reset(seed=0)
        for options, cause in [
            ({"world": "yukawa"}, "not one of"),
            ({"noise_seed": [1]}, "one for each"),
            ({"noise_seed": -1}, "whole number"),
            ({"reset_mask": "no"}, "True or False"),
            ({"reset_mask": [0, 2]}, "True or False"),
            ({"noise": 1}, "noise_seed"),
        ]:
            with pytest.raises(UserError, match=cause):
                env.reset(options=options)
        for actions in ("ab", [""], ["", None]):
            with pytest.raises(UserError, match=r"replies|must be text"):
                env.step(actions)
        assert all("Round 2" in text for text in env.step(["", ""])[0])


def test_function_calls_are_played_as_replies():
    call = discoverlab.ToolCall("a", "run_experiments", json.dumps({"experiments": [EXPERIMENT]}))
    with DiscoveryEnv("gravity", interface="tools", **SETTINGS) as env:
        assert env.reset()[1]["tools"][0]["function"]["name"] == "run_experiments"
        answer = env.step(discoverlab.Reply("", tool_calls=(call,)))[4]["messages"][0]
    assert (answer["role"], answer["tool_call_id"], "pos2" in answer["content"]) == ("tool", "a", True)
