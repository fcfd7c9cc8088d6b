"""Turns what a user wrote into a typed config in which every name is resolved."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from discoverlab.config.benchmarks import build_benchmark, find_benchmark, import_plugins
from discoverlab.config.entries import Entries
from discoverlab.config.schema import JudgeSpec, Sampling, SweepConfig, Wandb
from discoverlab.config.validation import validate
from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.benchmark import Benchmark
from discoverlab.core.errors import UserError, suggest

MAX_SEEDS = 10_000
RUNTIME_KEYS = set(SweepConfig.model_fields) - {"settings", "asides"}
_WANDB_VARIABLES = {key: f"WANDB_{key.upper()}" for key in Wandb.model_fields} | {"group": "WANDB_RUN_GROUP"}


def resolve(written: Mapping[str, Any], folders: Sequence[Path]) -> SweepConfig:
    given = {key: value for key, value in written.items() if value is not None}
    plugins = listed(given.get("plugins", []))
    import_plugins(map(str, plugins))
    name = str(given.get("benchmark", "discovery"))
    kind = find_benchmark(name)
    given = kind.defaults_for(given) | given
    if ALLOWANCE in written and written[ALLOWANCE] is None:  # null lifts it, but gives other keys' defaults
        given.pop(ALLOWANCE, None)
    own = {key: value for key, value in given.items() if key not in RUNTIME_KEYS}
    settings = validate(kind.Settings, own, f"the config of the {name} benchmark", RUNTIME_KEYS)
    entries = Entries(kind, folders)
    # A null that the user wrote counts too: it sets the benchmark's default aside.
    shared = {key: written[key] for key in Sampling.model_fields if key in written}
    sampling = validate(Sampling, shared, "the config").model_dump(exclude_unset=True)
    defaults = validate(Sampling, given.get("model_defaults", {}), "model_defaults").model_dump(
        exclude_none=True
    )
    models = [entries.agent(entry, sampling, defaults) for entry in listed(given.get("models", []))]
    if not models:
        raise UserError("No model is named; try +sweep=demo, or 'models=[anthropic/claude-opus-4-7]'.")
    _require_distinct("model", [model.name for model in models])
    asides = build_benchmark(name, settings.model_dump(), {}).aside_models()
    resolved = {key: value for key, value in given.items() if key in RUNTIME_KEYS} | {
        "benchmark": name,
        "plugins": plugins,
        "settings": settings.model_dump(mode="json"),
        "models": models,
        "judges": resolve_judges(
            entries, listed(given.get("judges", [])) or [kind.default_judge(settings)], {}
        ),
        "asides": {aside: entries.language_model(aside) for aside in asides},
        "seeds": resolve_seeds(given.get("seeds"), kind.default_seeds),
        "thresholds": resolve_thresholds(kind, given.get("thresholds", {})),
        "wandb": with_wandb_variables(given.get("wandb", {})),
    }
    config = validate(SweepConfig, resolved, "the config")
    _require_distinct("seed", config.seeds)
    return config


def resolve_judges(
    entries: Entries, written: Sequence[Any], known: Mapping[str, JudgeSpec]
) -> list[JudgeSpec]:
    if not written:
        raise UserError("No judge is named; list at least one.")
    judges = [known.get(str(entry)) or entries.judge(entry) for entry in written]
    _require_distinct("judge", [judge.name for judge in judges])
    return judges


def resolve_thresholds(kind: type[Benchmark], given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise UserError(f"'thresholds' is {given!r}; write thresholds.NAME=VALUE.")
    for name in given:
        if name not in kind.thresholds:
            fix = (
                suggest(str(name), kind.thresholds)
                if kind.thresholds
                else "this benchmark has none, so remove it."
            )
            raise UserError(f"There is no threshold '{name}'; {fix}")
    return {**kind.thresholds, **given}


def with_wandb_variables(given: Any) -> Any:
    """As in W&B itself, a variable holds unless the key is set."""
    if not isinstance(given, Mapping):
        return given
    chosen = {
        key: value for key, value in given.items() if value is not None and (key, value) != ("mode", "auto")
    }
    found = {
        key: value for key, name in _WANDB_VARIABLES.items() if (value := os.environ.get(name, "").strip())
    }
    unset = {key: value for key, value in found.items() if key not in chosen}
    validate(Wandb, unset, "the WANDB_ variables of the environment")
    return unset | chosen


def resolve_seeds(given: Any, default: Sequence[int]) -> Sequence[Any]:
    if given is None:
        return default
    if isinstance(given, list | tuple | range) and given:
        return list(given)
    if not str(given).isdecimal() or not 0 < int(given) <= MAX_SEEDS:
        raise UserError(f"'seeds' is {given!r}; give a count from 1 to {MAX_SEEDS:,}, or a list such as [0].")
    return list(range(default[0], default[0] + int(given)))


def merged(base: Any, over: Any) -> Any:
    """`over` wins key by key, at every depth."""
    if isinstance(base, Mapping) and isinstance(over, Mapping):
        return {**base, **{key: merged(base.get(key), value) for key, value in over.items()}}
    if isinstance(over, list | tuple):
        return [merged(None, item) for item in over]
    return str(over) if isinstance(over, Path) else over


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _require_distinct(kind: str, names: Sequence[Any]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"The {kind} '{name}' is listed twice; remove one, or give it another name.")
