"""What watching costs as the finished trials grow: python experiments/live_view/measure.py

The built-in agents answer the hazard scenarios once, and their transcripts are copied to every seed. This
process then stands in for the launch, and ends one more trial when it is asked to.
"""

import json
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

import psutil

import discoverlab
from discoverlab.results.plan import make_plan
from discoverlab.results.progress import Progress, write_progress
from discoverlab.results.run import Run
from discoverlab.results.store import Store

COMMAND = Path(sys.executable).with_name("discoverlab")
SEEDS = (1, 10, 84)
POLLS = 300


def measure(played: Run, folder: Path, seeds: int) -> None:
    store = Store(folder, make_plan(played.config.model_copy(update={"seeds": tuple(range(seeds))})))
    folder.mkdir()
    store.write_plan()
    originals = {
        (t.model, t.task.id, t.condition["format"]): played.transcript_path(t) for t in played.trials
    }

    def finish(trial: discoverlab.Trial) -> None:
        store.transcript_path(trial).parent.mkdir(parents=True, exist_ok=True)
        original = originals[trial.model, trial.task.id, trial.condition["format"]]
        shutil.copyfile(original, store.transcript_path(trial))

    *finished, last = store.trials
    for trial in finished:
        finish(trial)
    progress = Progress(store, {}, {})
    write_progress(folder, progress.snapshot(0, "playing"))

    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([COMMAND, "status", folder], check=True, capture_output=True)
    status = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    with subprocess.Popen([COMMAND, "view", folder], stdout=subprocess.PIPE, text=True) as server:
        url = re.search(r"http\S+", server.stdout.readline())[0]

        def used() -> float:
            return sum(psutil.Process(server.pid).cpu_times()[:2])

        def poll() -> str:
            urlopen(f"{url}trials/{finished[0].id}").read()
            return json.load(urlopen(f"{url}news"))["version"]

        try:
            version, opened = poll(), used()
            for _ in range(POLLS):
                poll()
            polled = used()
            finish(last)
            progress.ended(last, store.standing(last))
            write_progress(folder, progress.snapshot(0, "playing"))
            while json.load(urlopen(f"{url}news"))["version"] == version:
                time.sleep(1)
            tables = used() - polled
        finally:
            server.terminate()
    each = 1000 * (polled - opened) / POLLS
    print(
        f"| {len(finished):,} | {status:.2f} s | {opened:.1f} s | {each:.1f} ms | {tables:.2f} s |",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        quiet = ("ray.enabled=false", "wandb.mode=disabled", f"run_dir={scratch}/played")
        played = Run(discoverlab.run_sweep("+sweep=hazard", "seeds=1", *quiet).path)
        print("| Finished trials | status | Starting view | A poll, with a whole transcript | New tables |")
        for seeds in SEEDS:
            measure(played, Path(scratch) / str(seeds), seeds)


if __name__ == "__main__":
    main()
