"""python -m launch"""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from discoverlab.config.folders import config_folders, group_files
from discoverlab.core.errors import UserError
from discoverlab.interfaces.cli.exits import BAD_INPUT, FAILED_TRIALS, INTERRUPTED, conclude, user_errors
from discoverlab.report.terminal import say

if TYPE_CHECKING:
    from discoverlab.config.jobs import Launch
    from discoverlab.config.schema import SweepConfig

_HELP = """\
examples:
  python -m launch +sweep=demo
  python -m launch +sweep=leaderboard 'models=[claude-opus-4-7,openai/gpt-5.5]' rounds=8 dry_run=true

main keys:
  benchmark   discovery, hazard or hazard_monitor
  models      names from conf/model/, built-in agents, or litellm ids
  worlds      public, extended, all, sciences, private:N, sciences:N, ladder, ladder:N, or ids and files
  seeds       a count or a list
  rounds, noise, protocol   a value, or a list that gives one condition each
  interface, python_tool    tags or tools; true lets the agent run its own analysis
  cpu_allowance             seconds of CPU time for that analysis, or for a coding agent
  judges      model names, questionnaire or parts; the first is the primary one
  run_dir     where results go; naming it again resumes
  budget.usd, dry_run, prompts, ray.address, wandb.mode
--cfg prints every key with its value.

sweeps: {sweeps}
models: {models}
"""


def _parser() -> argparse.ArgumentParser:
    names = {group: ", ".join(group_files(config_folders(), group)) for group in ("sweep", "model", "agent")}
    parser = argparse.ArgumentParser(
        prog="python -m launch",
        description="Runs a sweep, and prints its results.",
        epilog=_HELP.format(sweeps=names["sweep"], models=f"{names['model']}, {names['agent']}").replace(
            "%", "%%"
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="in Hydra's override syntax")
    parser.add_argument("-m", "--multirun", action="store_true", help="one run for each value of key=a,b")
    parser.add_argument(
        "-cd",
        "--config-dir",
        "-cp",
        "--config-path",
        help="a folder with your sweep/, model/ and judge/ files",
    )
    parser.add_argument(
        "-cn", "--config-name", help="a sweep, a file at the top of a config folder, or a path"
    )
    parser.add_argument(
        "-c",
        "--cfg",
        nargs="?",
        const="job",
        choices=["job", "hydra", "all"],
        help="print the config, and stop",
    )
    parser.add_argument(
        "-sc", "--shell-completion", action="store_true", help="with install=bash, zsh or fish"
    )
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always does
    return parser


def main() -> int:
    arguments = _parser().parse_intermixed_args()
    with user_errors():
        if arguments.shell_completion:
            from discoverlab.interfaces.cli.completion import shell_completion

            print(shell_completion(arguments.overrides))
            return 0
        return _launch(arguments)


def _launch(arguments: argparse.Namespace) -> int:

    from discoverlab.config.jobs import read_launch
    from discoverlab.results.multirun import place_jobs
    from discoverlab.results.resuming import config_in
    from discoverlab.results.store import new_folder

    folders = config_folders(arguments.config_dir)
    launch = read_launch(arguments.overrides, arguments.multirun, folders, arguments.config_name)
    for remark in launch.remarks:
        say(f"Warning: {remark}")
    root = launch.jobs[0].run_dir or new_folder()
    if launch.multirun and not arguments.cfg:
        configs = place_jobs(launch.jobs, root)
    else:
        configs = [config_in(job.run_dir, job.written) for job in launch.jobs]
    if arguments.cfg:
        shown = [] if arguments.cfg == "hydra" else [config.as_written() for config in configs]
        if arguments.cfg != "job":
            shown.append({"hydra": {key: str(value) for key, value in launch.hydra.items()}})
        print(yaml.safe_dump_all(shown, sort_keys=False), end="")
        return 0
    if all(config.ray.enabled for config in configs):
        os.environ["JAX_PLATFORMS"] = "cpu"  # the GPU is the simulator's
    from discoverlab.runtime.sweep import run_sweep

    if launch.launcher and not all(config.dry_run for config in configs):
        return _hand_over(launch, configs, root)
    status = 0
    for config in configs:
        status = max(status, conclude(run_sweep(config)))
        if status == INTERRUPTED:
            break
    return status


def _hand_over(launch: "Launch", configs: list["SweepConfig"], root: Path) -> int:
    from discoverlab.config.jobs import run_by_launcher
    from discoverlab.runtime.sweep import run_sweep

    assert launch.launcher is not None
    results = run_by_launcher(
        launch.launcher, root, launch.hydra.get("job.name", "launch"), run_sweep, configs
    )
    status = 0
    for config, result in zip(configs, results, strict=True):
        if isinstance(result, Exception):
            say(f"Error: The job in {config.run_dir} failed: {result}")
            status = max(status, BAD_INPUT if isinstance(result, UserError) else FAILED_TRIALS)
        else:
            status = max(status, conclude(result))
    return status
