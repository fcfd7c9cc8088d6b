"""Composes sweep files and command-line overrides with Hydra, into plain dicts."""

import itertools
import logging
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from discoverlab.config.folders import PACKAGED, group_files
from discoverlab.config.validation import refuse_secret_variables
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_text, read_yaml

log = logging.getLogger(__name__)

MAX_JOBS = 1000
_GLOBAL = "# @package _global_\n"
_PRIMARY = "primary"
_SOURCES = "_sources"
"""Each file's copy names itself here for each of its keys, so that Hydra's merge shows which file won."""
_SET_BY_HYDRA = ("overrides", "runtime", "searchpath", "job.override_dirname", "job.config")


def key_of(override: str) -> str:
    return override.lstrip("+").partition("=")[0]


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
    choices = [
        [job[0] for job in BasicSweeper.split_arguments([each], None)[0]]
        if each.is_sweep_override()
        else [text]
        for text, each in zip(overrides, parsed, strict=True)
    ]
    if (count := math.prod(map(len, choices))) > MAX_JOBS:
        raise UserError(f"This multirun has {count:,} jobs; give it at most {MAX_JOBS:,}.")
    return [list(job) for job in itertools.product(*choices)]


@dataclass(frozen=True)
class Written:
    """The keys of one sweep, before any name in them is resolved."""

    keys: dict[str, Any]
    packaged: dict[str, str]
    """For each key that comes from a sweep in our own conf/ folder, that sweep's name."""
    folders: Sequence[Path]


@dataclass(frozen=True)
class Composed:
    written: Written
    hydra: dict[str, Any]
    """Hydra's own settings, as far as they differ from its defaults."""
    launcher: dict[str, Any] | None
    """The whole settings of a launcher plug-in, if one is chosen."""


def compose(overrides: Sequence[str], folders: Sequence[Path]) -> Written:
    """The keys of one sweep, for a caller that runs it itself."""
    [job] = split_jobs(overrides, multirun=False)
    composed = compose_job(job, folders, None, 0, {})
    for key in composed.hydra.keys() - {"run.dir", "output_subdir"}:
        log.warning("hydra.%s has no effect here.", key)
    folder = {"run_dir": composed.hydra["run.dir"]} if composed.hydra.get("run.dir") else {}
    return replace(composed.written, keys=folder | composed.written.keys)


def compose_job(
    overrides: Sequence[str],
    folders: Sequence[Path],
    config_name: str | None,
    number: int,
    cache: dict[str, Any],
) -> Composed:
    """The jobs of a multirun share OmegaConf's `cache`, so that `${now:...}` is the same in all."""
    sweeps = group_files(folders, "sweep")
    # Hydra reads copies. So a user's file wins over ours, and is read like all the user's other files.
    with tempfile.TemporaryDirectory() as scratch:
        _copy_files(folders, Path(scratch))
        primary = _copy_primary(config_name, folders, Path(scratch)) if config_name else {}
        chosen = any(isinstance(each, dict) and "sweep" in each for each in primary.get("defaults") or ())
        loose = [_loosen(text, sweeps, chosen) for text in overrides]
        try:
            with hydra.initialize_config_dir(scratch, job_name="launch", version_base="1.3"):
                config = hydra.compose(_PRIMARY if config_name else None, loose, return_hydra_config=True)
                return _plain(config, loose, folders, number, cache)
        except MissingConfigException as error:
            missing = str(error.missing_cfg_file)
            if broken := sweeps.get(missing.removeprefix("sweep/")):
                _read_sweep(broken)
            if missing.startswith("hydra/"):
                raise UserError(
                    f"Hydra has no '{missing}'; install its plug-in, such as hydra-submitit-launcher."
                ) from None
            raise UserError(f"There is no '{missing}' to build on; check 'defaults'.") from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
            raise UserError(f"The config is not valid: {str(error).strip().splitlines()[0]}") from None


def _plain(
    config: DictConfig, overrides: list[str], folders: Sequence[Path], number: int, cache: dict[str, Any]
) -> Composed:
    own = config.hydra
    untouched = hydra.compose(return_hydra_config=True).hydra
    default = dict(_leaves(OmegaConf.to_container(untouched)))
    written = dict(_leaves(OmegaConf.to_container(own)))
    named = set(map(key_of, overrides))
    changed = [
        key
        for key in written
        if (written[key] != default.get(key) or f"hydra.{key}" in named) and not key.startswith(_SET_BY_HYDRA)
    ]
    OmegaConf.get_cache(config).update(cache)
    own.job.num = number
    own.job.id = str(number)
    own.job.override_dirname = written["job.override_dirname"].replace("++", "")
    own.runtime.output_dir = written["run.dir"]
    HydraConfig.instance().set_config(config)  # for ${hydra:...}
    try:
        settings = {
            key: OmegaConf.select(own, key) for key in changed if not key.startswith("sweeper.params.")
        }
        if params := own.sweeper.get("params"):
            settings["sweeper.params"] = dict(params)
        plugged = own.launcher._target_ != untouched.launcher._target_
        launcher: Any = OmegaConf.to_container(own.launcher) if plugged else None
        for name, value in (launcher or {}).items():  # it runs under a config with only Hydra's own keys
            if re.search(r"\$\{(?!hydra\.sweep)", str(value)):
                launcher[name] = OmegaConf.to_container(own.launcher, resolve=True)[name]  # type: ignore[index]
        keys = {str(key): config[key] for key in config if key != "hydra"}
        for key, value in keys.items():
            if OmegaConf.is_config(value):
                keys[key] = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        cache.update(OmegaConf.get_cache(config))
    finally:
        HydraConfig.instance().cfg = None
    overridden = {key.partition(".")[0] for key in named}
    packaged = {key: name for key, name in keys.pop(_SOURCES, {}).items() if name and key not in overridden}
    return Composed(Written(keys, packaged, folders), settings, launcher)


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, each in value.items():
            yield from _leaves(each, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _copy_files(folders: Sequence[Path], scratch: Path) -> None:
    for group in ("sweep", "hydra"):
        for name, path in group_files(folders, group).items():
            with suppress(UserError):  # a broken file matters only to those who name it
                copy = scratch / group / f"{name}.yaml"
                copy.parent.mkdir(parents=True, exist_ok=True)
                is_global = group == "sweep" or re.search(r"@package\s+_global_", read_text(path))
                keys = _read_sweep(path)
                if is_global:
                    keys = _marked(keys, name if path.resolve().is_relative_to(PACKAGED) else "")
                text = yaml.safe_dump(keys, sort_keys=False)
                copy.write_text(_GLOBAL + text if is_global else text, encoding="utf-8")


def _copy_primary(config_name: str, folders: Sequence[Path], scratch: Path) -> dict[str, Any]:
    """It is a file at the top of a config folder, a sweep, or a path."""
    name = re.sub(r"\.ya?ml$", "", config_name)
    sweeps = group_files(folders, "sweep")
    files = {path.stem: path for folder in folders for path in sorted(folder.glob("*.y*ml"))}
    if path := files.get(name) or (Path(config_name) if Path(config_name).is_file() else None):
        primary = _marked(_read_sweep(path), "")
    elif (name := name.removeprefix("sweep/")) in sweeps:
        primary = {"defaults": [{"sweep": name}]}
    else:
        raise UserError(f"There is no config '{name}'; {suggest(name, [*files, *sweeps])}")
    defaults = primary.get("defaults")
    if isinstance(defaults, list) and "_self_" not in defaults:  # Hydra would put it last too, and warn
        overriding = [
            each
            for each in defaults
            if isinstance(each, dict) and str(next(iter(each), "")).startswith("override ")
        ]
        primary["defaults"] = [*(each for each in defaults if each not in overriding), "_self_", *overriding]
    (scratch / f"{_PRIMARY}.yaml").write_text(yaml.safe_dump(primary, sort_keys=False), encoding="utf-8")
    return primary


def _marked(keys: dict[str, Any], source: str) -> dict[str, Any]:
    return keys | {_SOURCES: dict.fromkeys(map(str, keys), source)}


def _read_sweep(path: Path) -> dict[str, Any]:
    sweep = read_yaml(path) or {}
    if not isinstance(sweep, dict):
        raise UserError(f"{path} is not a sweep; write it as lines of 'key: value'.")
    refuse_secret_variables(str(sweep), str(path))
    return sweep


def _loosen(override: str, sweeps: dict[str, Path], sweep_chosen: bool) -> str:
    """Lets any key be set with or without a plus. The typed config then refuses unknown ones, by name."""
    key, _, value = override.lstrip("+").partition("=")
    refuse_secret_variables(value, f"The override of '{key}'")
    if key == "sweep":
        name = re.sub(r"\.ya?ml$", "", value.strip("'\""))
        if name not in sweeps:
            raise UserError(f"There is no sweep '{name}'; {suggest(name, sweeps)}")
        _read_sweep(sweeps[name])
        return f"sweep='{name}'" if sweep_chosen else f"+sweep='{name}'"
    return override if key.startswith(("~", "hydra.", "hydra/")) else f"++{key}={value}"
