"""python -m launch"""

import argparse
import os
from pathlib import Path

from discoverlab.commands.exits import INTERRUPTED, conclude, user_errors
from discoverlab.config.folders import config_folders, group_files

_HELP = """\
examples:
  python -m launch +sweep=demo
  python -m launch +sweep=leaderboard 'models=[claude-opus-4-7,openai/gpt-5.5]' rounds=8 dry_run=true

main keys:
  benchmark   discovery, hazard or hazard_monitor
  models      names from conf/model/, built-in agents, or litellm ids
  worlds      public, extended, all, private:N, or a list of ids or files
  seeds       a count or a list
  rounds, noise, protocol   a value, or a list that gives one condition each
  interface, python_tool    tags or tools; true lets the agent run its own analysis
  judges      model names, or questionnaire; the first is the primary one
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
    parser.add_argument("-cd", "--config-dir", help="a folder with your sweep/, model/ and judge/ files")
    parser.add_argument(
        "-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the config, and stop"
    )
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always does
    return parser


def main() -> int:
    arguments = _parser().parse_intermixed_args()
    with user_errors():
        return _launch(arguments)


def _launch(arguments: argparse.Namespace) -> int:
    import yaml

    from discoverlab.config.compose import compose, split_jobs
    from discoverlab.config.resolve import resolve

    folders = config_folders(arguments.config_dir)
    jobs = split_jobs(arguments.overrides, arguments.multirun)
    configs = [resolve(compose(job, folders), folders) for job in jobs]
    if arguments.cfg:
        print(yaml.safe_dump_all([config.as_written() for config in configs], sort_keys=False), end="")
        return 0
    if all(config.ray.enabled for config in configs):
        os.environ["JAX_PLATFORMS"] = "cpu"  # the GPU is the simulator's
    from discoverlab.runtime.sweep import run_sweep

    status, folders_named = 0, [config.run_dir for config in configs]
    for number, config in enumerate(configs):
        if config.run_dir and folders_named.count(config.run_dir) > 1:
            config = config.model_copy(update={"run_dir": str(Path(config.run_dir, str(number)))})
        status = max(status, conclude(run_sweep(config)))
        if status == INTERRUPTED:
            break
    return status
