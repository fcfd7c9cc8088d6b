"""Measures whole sweeps against a scripted server. README.md gives the method and the figures.

python experiments/sweep/measure.py [sweep] [harness] [uneven] [--inspect-python PATH]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from meter import Usage, measure
from server import reply

import discoverlab
from discoverlab.discovery.catalogue import select_worlds

HERE = Path(__file__).resolve().parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(HERE)}
WORLDS, ROUNDS, MODELS, SEEDS = 11, 16, 11, 5
INSPECT = "Inspect AI"


def sweep(url: str, models: int, seeds: int, **keys: Any) -> Usage:
    entries = [{"name": f"m{number}", "base_url": url} for number in range(models)]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "conf", "sweep", "measured.yaml")
        file.parent.mkdir(parents=True)
        file.write_text(yaml.safe_dump({"models": entries, "seeds": seeds, "run_dir": "run"} | keys))
        usage = measure([sys.executable, "-m", "launch", "+sweep=measured"], Path(scratch), ENVIRONMENT)
        statuses = json.loads(Path(scratch, "run", "summary.json").read_text())["statuses"]
    assert statuses["scored"] == models * seeds * WORLDS, statuses
    return usage


def discovery(url: str, models: int, seeds: int) -> None:
    usage = sweep(url, models, seeds, judges=[{"name": "judge", "base_url": url}], wandb={"mode": "offline"})
    trials = models * seeds * WORLDS
    print(
        f"{trials:5} trials: {usage.seconds:4.0f} s, {usage.seconds / trials:.2f} s a trial, "
        f"{usage.cpu_seconds:4.0f} CPU-s, {usage.peak_bytes / 1e9:.1f} GB in all, "
        f"{usage.driver_peak_bytes / 1e6:.0f} MB in the driver",
        flush=True,
    )


def record(world: str) -> list[list[dict[str, Any]]]:
    """What the lab says before each of the server's replies."""
    played = discoverlab.play(world, lambda messages: reply([asdict(message) for message in messages]))
    turns: list[list[dict[str, Any]]] = [[]]
    for message in played.messages:
        if message.role == "assistant":
            turns.append([])
        else:
            turns[-1].append(asdict(message))
    return turns[:ROUNDS]


def recite(url: str, inspect_python: str | None, models: int, recorded: dict[str, Any]) -> dict[str, Usage]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "conversations.json")
        file.write_text(json.dumps(recorded))
        keys = {"benchmark": "replay:Replay", "conversations": str(file), "wandb": {"mode": "disabled"}}
        usages = {"discoverlab on Ray": sweep(url, models, SEEDS, **keys)}
        if "uneven" not in url:
            usages["discoverlab in one process"] = sweep(url, models, SEEDS, ray={"enabled": False}, **keys)
        if inspect_python:
            command = [inspect_python, HERE / "inspect_replay.py", file, url, models, SEEDS]
            usages[INSPECT] = measure(list(map(str, command)), Path(scratch), dict(os.environ))
    return usages


def harness(url: str, inspect_python: str | None, models: int) -> None:
    """The same trials cut to one call cost all that is not a call, such as starting processes."""
    recorded = {world.id: record(world.id) for world in select_worlds("public")}
    whole = recite(url, inspect_python, models, recorded)
    cut = recite(url, inspect_python, models, {world: turns[:1] for world, turns in recorded.items()})
    trials = models * SEEDS * WORLDS
    further = {name: whole[name].cpu_seconds - cut[name].cpu_seconds for name in whole}
    for name, usage in whole.items():
        line = (
            f"{name}: {1000 * further[name] / (trials * (ROUNDS - 1)):.1f} CPU-ms for each further call, "
            f"{1000 * usage.cpu_seconds / (trials * ROUNDS):.1f} with start-up, {usage.seconds:.0f} s"
        )
        if inspect_python and name != INSPECT:
            ratios = further[name] / further[INSPECT], usage.cpu_seconds / whole[INSPECT].cpu_seconds
            line += f"; {ratios[0]:.2f} and {ratios[1]:.2f} of {INSPECT}'s"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sweep", "harness"])
    parser.add_argument("--inspect-python", help="the Python of an environment with inspect-ai and openai")
    parser.add_argument("--models", type=int, default=MODELS)
    arguments = parser.parse_args()
    with subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            url = server.stdout.readline().strip()
            if "sweep" in arguments.parts:
                discovery(url, 1, SEEDS)
                discovery(url, arguments.models, SEEDS)
            if "harness" in arguments.parts:
                harness(url, arguments.inspect_python, arguments.models)
            if "uneven" in arguments.parts:
                harness(url.replace("/v1", "/uneven/v1"), arguments.inspect_python, arguments.models)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
