"""Composes sweep files and command-line overrides with Hydra, into plain dicts."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from discoverlab.config.folders import group_files
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_yaml

_GLOBAL = "# @package _global_\n"


def split_jobs(overrides: Sequence[str], multirun: bool) -> list[list[str]]:
    """The overrides of each job. A multirun has one job for each combination of values."""
    parsed = []
    for text in overrides:
        try:
            parsed.append(OverridesParser.create().parse_override(text))
        except HydraException:
            shown = "that override" if re.search("key|token", text, re.IGNORECASE) else f"'{text}'"
            raise UserError(
                f"Cannot read {shown}; write key=value, and quote a value with unusual signs, "
                "as in \"run_dir='runs/a (1)'\"."
            ) from None
        if parsed[-1].is_sweep_override() and not multirun:
            key, _, value = text.partition("=")
            raise UserError(
                f"'{text}' has several values; write '{key}=[{value}]', or add -m for a run each."
            )
    if not multirun:
        return [list(overrides)]
    return [job for batch in BasicSweeper.split_arguments(parsed, None) for job in batch]


def compose(overrides: Sequence[str], folders: Sequence[Path]) -> dict[str, Any]:
    sweeps = group_files(folders, "sweep")
    # Hydra reads copies. So a user's file wins over ours, and is read like all the user's other files.
    with tempfile.TemporaryDirectory() as scratch:
        _copy_sweeps(sweeps, Path(scratch, "sweep"))
        try:
            with hydra.initialize_config_dir(scratch, version_base="1.3"):
                config = hydra.compose(overrides=[_loosen(text, sweeps) for text in overrides])
            data = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        except MissingConfigException as error:
            if broken := sweeps.get(str(error.missing_cfg_file).removeprefix("sweep/")):
                _read_sweep(broken)
            raise UserError(
                f"There is no '{error.missing_cfg_file}' to build on; check 'defaults'."
            ) from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
            raise UserError(f"The config is not valid: {str(error).strip().splitlines()[0]}") from None
    assert isinstance(data, dict)
    return {str(key): value for key, value in data.items()}


def _copy_sweeps(sweeps: dict[str, Path], folder: Path) -> None:
    for name, path in sweeps.items():
        with suppress(UserError):  # a broken file matters only to those who name it
            copy = folder / f"{name}.yaml"
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(_GLOBAL + yaml.safe_dump(_read_sweep(path), sort_keys=False), encoding="utf-8")


def _read_sweep(path: Path) -> dict[str, Any]:
    sweep = read_yaml(path) or {}
    if not isinstance(sweep, dict):
        raise UserError(f"{path} is not a sweep; write it as lines of 'key: value'.")
    return sweep


def _loosen(override: str, sweeps: dict[str, Path]) -> str:
    """Lets any key be set with or without a plus. The typed config then refuses unknown ones, by name."""
    key, _, value = override.lstrip("+").partition("=")
    if key == "sweep":
        name = re.sub(r"\.ya?ml$", "", value.strip("'\""))
        if name not in sweeps:
            raise UserError(f"There is no sweep '{name}'; {suggest(name, sweeps)}")
        _read_sweep(sweeps[name])
        return f"+sweep='{name}'"
    return override if override.startswith(("~", "hydra.", "hydra/")) else f"++{key}={value}"
