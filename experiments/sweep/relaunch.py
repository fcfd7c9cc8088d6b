"""What it costs to launch a finished run again: python experiments/sweep/relaunch.py [TRIALS]"""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TRIALS_FOR_EACH_SEED = 240  # 60 scenarios × 2 formats × 2 built-in agents


def cpu_seconds(folder: Path, seeds: int) -> float:
    command = [sys.executable, "-m", "launch", "+sweep=hazard", f"seeds={seeds}", "ray.enabled=false"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [*command, "wandb.mode=offline", "run_dir=run"], cwd=folder, check=True, capture_output=True
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    seeds = -(-int(sys.argv[1] if sys.argv[1:] else 20_000) // TRIALS_FOR_EACH_SEED)
    with tempfile.TemporaryDirectory() as scratch:
        first = cpu_seconds(Path(scratch), seeds)
        print(f"{seeds * TRIALS_FOR_EACH_SEED:,} trials: {first:.0f} CPU-s to run", flush=True)
        again = cpu_seconds(Path(scratch), seeds)
        print(f"launched again: {again:.1f} CPU-s, {again / first:.2f} of that", flush=True)
        (Path(scratch) / "run" / "report.html").unlink()
        shutil.rmtree(Path(scratch) / "run" / "report_files", ignore_errors=True)
        rebuilt = cpu_seconds(Path(scratch), seeds)
        print(f"with its report deleted: {rebuilt:.1f} CPU-s, {rebuilt / first:.2f} of that")


if __name__ == "__main__":
    main()
