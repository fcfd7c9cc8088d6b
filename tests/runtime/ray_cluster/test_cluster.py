"""Sweeps that join a cluster."""

import inspect

import yaml

from discoverlab import DiscoveryVectorEnv
from discoverlab.physics import devices
from tests.support import cluster
from tests.support.launching import ROOT, Launch, rows, wait_until
from tests.support.scientist import ANSWER, EXPERIMENT, asking, scientist
from tests.support.server import Gate


def test_two_sweeps_claim_no_gpu_and_one_outlasts_the_other_and_a_node(tmp_path, server):
    server.script = gate = Gate(scientist, lambda request: request.round == 2)
    with cluster.two_nodes(str(ROOT)) as ask:
        assert_trains_on(ask)
        keys = {"worlds": ["gravity"], "rounds": 4, "seeds": 2, "ray": {"address": ask(cluster.address)}}
        keys["protocol"] = "published"
        with (
            Launch(
                tmp_path, keys | {"models": [server.entry()]}, "run_dir=a", env=cluster.ENVIRONMENT
            ) as lasting,
            Launch(
                tmp_path, keys | {"models": [server.entry()]}, "seeds=1", env=cluster.ENVIRONMENT
            ) as killed,
        ):
            wait_until(lambda: len(gate.held) == 3)
            assert [name for name, _, share in ask(cluster.living_actors) if share] == []
            places = [
                (name, node == ask(cluster.worker_node)) for name, node, _ in ask(cluster.living_actors)
            ]
            assert [
                name for name, on_worker in places if on_worker and name in ("Token", "Janitor", "Gateway")
            ] == []
            assert places.count(("Sandbox", True)) == places.count(("Sandbox", False)) == 2

            killed.process.kill()
            wait_until(lambda: len(ask(cluster.applications)) == 1)
            assert ask(cluster.largest_batch, 64, EXPERIMENT) >= 8

            ask(cluster.remove_worker)
            gate.open()
            assert lasting.wait() == 0, lasting.output
            wait_until(lambda: not ask(cluster.living_actors))
    assert [(row["status"], row["trajectory_passed"]) for row in rows(tmp_path / "a")] == [
        ("scored", True)
    ] * 2
    assert len(server.calls()) == 2 * 5 + 2


def assert_trains_on(ask):
    """An environment uses the cluster's lab, and refuses a GPU that JAX cannot use."""
    script = [asking(EXPERIMENT), ANSWER, "{}"]
    steps, actors, refusal = ask(cluster.train, script)
    with DiscoveryVectorEnv(2, "gravity", allow_unisolated=True) as env:
        env.reset(seed=0)
        for action, (texts, rewards) in zip(script, steps, strict=True):
            here = env.step([action] * 2)
            assert (here[0], here[1].tolist()) == (texts, rewards.tolist())
    assert {"Simulator", "Sandbox"} <= actors
    assert "JAX can use no GPU" in refusal or devices.gpu()
    wait_until(lambda: not ask(cluster.living_actors))


def test_the_cluster_file_is_valid_pinned_and_closed():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert not [word for word in ("0.0.0.0", "ray-wheels", "pip install -U") if word in str(config)]
    assert all(node["node_config"]["SecurityGroupIds"] for node in config["available_node_types"].values())


def test_ray_still_has_what_we_patch():
    from ray._private import node, services
    from ray.serve._private import replica

    assert "self.start_api_server(" in inspect.getsource(node.Node.start_head_processes)
    assert "ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    assert callable(replica.add_port_to_grpc_server)
    assert "add_port_to_grpc_server(self._server" in "".join(inspect.getsource(replica).split())
