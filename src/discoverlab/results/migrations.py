"""The one module that knows the run folders of earlier releases.

What it reads from them becomes today's records. Such a folder keeps its own settings, tasks, trial ids and
judges' keys, because today's defaults, prompts and generators would give others.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, cast

from pydantic import ValidationError

from discoverlab.config.benchmarks import build_benchmark, find_benchmark, import_plugins
from discoverlab.config.compose import Written
from discoverlab.config.entries import Entries
from discoverlab.config.folders import PACKAGED
from discoverlab.config.resolve import listed, resolve_seeds, resolve_thresholds, with_wandb_variables
from discoverlab.config.schema import (
    HOW_IT_RUNS,
    SHAPING,
    JudgeSpec,
    ModelSpec,
    Sampling,
    SweepConfig,
    with_members,
)
from discoverlab.config.validation import validate
from discoverlab.core.benchmark import Benchmark, Trial
from discoverlab.core.chat import Reply
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json, Turn, conversation
from discoverlab.core.errors import UserError
from discoverlab.core.files import read_text_or_file, read_yaml
from discoverlab.core.lab import Lab
from discoverlab.core.reasoning import split_reasoning
from discoverlab.core.templates import read_templates
from discoverlab.results.encoding import decode
from discoverlab.results.events import Event, Grade, JudgeReply, Score, TrialError

COMMITS = {1: "3fe6855", 2: "7b7fe34"}
"""The release that wrote each earlier format."""

_BENCHMARKS = {
    "discoverlab.discovery.benchmark:Discovery": "discovery",
    "discoverlab.hazard.benchmark:Hazard": "hazard",
    "discoverlab.hazard.monitor.benchmark:HazardMonitor": "hazard_monitor",
}
_UNSTATED: dict[str, Json] = {
    "discovery": {"interface": "tags", "python_tool": False, "system_prompt": None},
    "hazard": {"answer_format": "free"},
}
"""What held for a trial whose condition does not say."""
_SWEEPS = [
    "critic",
    "demo",
    "hazard",
    "hazard_generated",
    "hazard_monitor",
    "hazard_remedies",
    "ladder",
    "leaderboard",
    "no_fit",
    "noise",
    "random",
    "rounds",
    "tools",
]
_ENTRIES = [
    "claude-fable-5",
    "claude-haiku-4-5",
    "claude-opus-4-7",
    "claude-opus-4-8",
    "claude-sonnet-4-6",
    "deepseek-v4-flash",
    "deepseek-v4-pro",
    "gemini-3.1-pro",
    "gemini-3.8-flash",
    "gpt-5.4",
    "gpt-5.5",
    "gpt-oss-120b",
    "gpt-oss-20b",
    "kimi-k2.5",
    "llama-3.3-70b",
    "local",
    "opencode",
    "qwen3-235b",
    "qwen3.5-397b",
]
"""With `_SWEEPS`, the files that earlier releases shipped. In a checkout, the user's own lie among them."""
_SEEDS = {"discovery": [0], "hazard": [1], "hazard_monitor": [1]}
"""From where a count of seeds began."""
_ADDRESS = {"base_url", "api_key_env", "client", "provider", "context_window", "price", "stream"}
_MAY_CHANGE = {*HOW_IT_RUNS, "report", "benchmark", "models", "seeds", "judges", "thresholds"}


@dataclass(frozen=True)
class Origin:
    """Of a folder that began under an earlier release."""

    format: int
    judge_keys: dict[str, str]
    """Those under which its judge models' grades are stored, by `_role`."""

    def judge_key(self, judge: JudgeSpec) -> str | None:
        return self.judge_keys.get(_role(judge)) or self.judge_keys.get(judge.name)

    def without_rules(self, rules: Sequence[str]) -> "Origin":
        """A judge that follows a mended rule must grade again. What its model has said still holds."""
        ends = tuple(f" after {rule}" for rule in rules)
        keys = {role: key for role, key in self.judge_keys.items() if not role.endswith(ends)}
        return replace(self, judge_keys=keys)


def _role(judge: JudgeSpec) -> str:
    role = f"{judge.name} {judge.model.identity if judge.model else ''}"
    return f"{role} after {judge.after}" if judge.after else role


# Reading run.json


def current_manifest(folder: Path, manifest: Json) -> Json:
    if manifest["format_version"] not in COMMITS:
        return manifest
    name = manifest["config"].get("benchmark", "discovery")
    name = _BENCHMARKS.get(name, name)
    unstated = _UNSTATED.get(name, {})
    config = _current_entries(manifest["config"], name) | {"benchmark": name}
    config["settings"] = unstated | config.get("settings", {})
    if manifest["format_version"] == 1 and name == "discovery" and "protocol" in config["settings"]:
        protocols = config["settings"]["protocol"]
        config["settings"]["protocol"] = ["strict@1" if each == "strict" else each for each in protocols]
    config = _without_removed_keys(config, config)
    origin = {"format": manifest["format_version"], "judge_keys": _judge_keys(folder, manifest, config)}
    return manifest | {
        "config": config,
        "versions": manifest.get("versions", {}),
        "trials": [trial | {"condition": unstated | trial["condition"]} for trial in manifest["trials"]],
        "origin": origin,
        "judge_prompts": "",
        "earlier_models": {},
        "kept": 0,
        "private_tasks": None,
    }


def _current_entries(value: Any, benchmark: str) -> Any:
    """A config or a part of one, without `formerly`, and with built-in agents where they now are."""
    if isinstance(value, list | tuple):
        return [_current_entries(each, benchmark) for each in value]
    if not isinstance(value, Mapping):
        return value
    entry = {key: _current_entries(each, benchmark) for key, each in value.items() if key != "formerly"}
    if str(entry.get("agent")).startswith("discoverlab.agents."):
        by_class = {path.partition(":")[2]: path for path in find_benchmark(benchmark).agents.values()}
        entry["agent"] = by_class.get(entry["agent"].partition(":")[2], entry["agent"])
    return entry


def _without_removed_keys(config: Json, stored: Json) -> Json:
    """Only keys that the folder has stored are dropped, so a misspelt one is still refused."""
    try:
        SweepConfig.model_validate(config)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden":
                config = _without(config, stored, problem["loc"])
    return config


def _without(section: Any, stored: Any, path: Sequence[Any]) -> Any:
    key, *rest = path
    if isinstance(section, dict) and key not in (stored or {}):
        return section
    section = section.copy()
    if rest:
        section[key] = _without(section[key], stored[key], rest)
    else:
        del section[key]
    return section


def _judge_keys(folder: Path, manifest: Json, config: Json) -> dict[str, str]:
    """run.json names only the first judge's key, so the others are taken from the transcripts."""
    judges = SweepConfig.model_validate(config).judges
    named = {judge.name: judge for judge in with_members(judges)}
    asked = {name for name, judge in named.items() if judge.model}
    graded = {judges[0].name: manifest["primary"]}
    replied: dict[str, str] = {}
    ids = {trial["id"] for trial in manifest["trials"]}
    for path in folder.glob("transcripts/*/*.jsonl"):
        if path.stem.rpartition("-")[2] not in ids:
            continue
        scored = _events(path, b"score", b"judge_reply")
        for event in reversed(scored):
            keys = graded if event["event"] == "score" else replied
            keys.setdefault(event["judge"], event["key"])
        if scored and asked <= replied.keys() & graded.keys():
            break
    found = {}
    for name, key in graded.items():
        if name in asked:
            found[_role(named[name])] = key.partition("#measure")[0]
        elif name in replied:  # one whose place a later scoring took, so only its name is known
            found[name] = key.partition("#measure")[0]
    for name in asked & replied.keys():
        found.setdefault(_role(JudgeSpec(name=name, model=named[name].model)), replied[name])
    return found


def _events(path: Path, *kinds: bytes) -> list[Json]:
    starts = tuple(b'{"event": "%s"' % kind for kind in kinds)
    events = []
    for line in path.read_bytes().splitlines():
        if line.startswith(starts):
            with suppress(ValueError):  # the damage is reported when the trial is read
                events.append(decode(line))
    return events


def benchmark_to_read(name: str, settings: Mapping[str, Any], prompts: Mapping[str, str]) -> Benchmark:
    """Stored results can be shown without the settings or prompts that this release no longer takes."""
    try:
        return build_benchmark(name, settings, prompts)
    except (ValidationError, UserError):
        return build_benchmark(name, {}, {})


# Reading transcripts


class SoFar(Protocol):
    """A transcript, up to the line that is being read."""

    dialogue: list[Turn | Reply]
    done: bool
    answer: Json | None
    measure_version: int | None
    grades: dict[str, Grade]


def from_format_1(event: Event, so_far: SoFar) -> Event:
    """Its lines have no checksums, so only their order shows a gap. Its replies hold their reasoning."""
    if not _may_follow(event, so_far):
        raise ValueError
    if isinstance(event, JudgeReply):
        return replace(event, reply=_without_reasoning(event.reply))
    if not isinstance(event, Reply):
        return event
    if event.dropped:  # always the oldest
        seen = [place for place, message in enumerate(conversation(so_far.dialogue)) if message.observation]
        event = replace(event, left_out=tuple((place, 0) for place in seen[: event.dropped]))
    return _without_reasoning(event)


def _may_follow(event: Event, so_far: SoFar) -> bool:
    awaits_reply = len(so_far.dialogue) % 2 == 1
    match event:
        case Turn():
            return not (so_far.done or awaits_reply) and isinstance(event.notes, dict)
        case Reply():
            return awaits_reply and not so_far.done
        case Score():
            is_graded = so_far.answer is None or event.key in so_far.grades
            return so_far.measure_version is not None and is_graded
        case _:
            return so_far.done or isinstance(event, TrialError)


def _without_reasoning(reply: Reply) -> Reply:
    split = split_reasoning(reply.text, reply.truncated)
    return replace(reply, text=split.answer, reasoning=reply.reasoning or split.reasoning)


# Launching again


class OldPlan(Protocol):
    @property
    def config(self) -> SweepConfig: ...
    @property
    def prompts(self) -> dict[str, str]: ...
    @property
    def trials(self) -> list[Trial]: ...
    @property
    def models(self) -> dict[str, ModelSpec]: ...
    @property
    def origin(self) -> Origin | None: ...


def continued_config(folder: Path, plan: OldPlan, written: Written) -> SweepConfig:
    """The folder's own config, with what the user wrote. Our defaults and sweep files have no say in it."""
    stored = plan.config
    import_plugins(stored.plugins)
    own = {key: value for key, value in written.keys.items() if written.packaged.get(key) not in _SWEEPS}
    own = _current_entries(own, stored.benchmark)
    for key in _other_settings(plan, own):
        raise _fixed(folder, f"its own '{key}'")
    kind = find_benchmark(stored.benchmark)
    entries = Entries(kind, written.folders)
    config = stored.model_dump(mode="json", exclude_unset=True, exclude={*HOW_IT_RUNS, "report"})
    config |= {
        key: written.keys[key] for key in (*HOW_IT_RUNS, "report") if written.keys.get(key) is not None
    }
    config["wandb"] = with_wandb_variables(config.get("wandb", {}))
    if (folder / "config.yaml").exists():
        config = _without_removed_keys(config, read_yaml(folder / "config.yaml"))
    config["thresholds"] = stored.thresholds
    if own.get("thresholds"):
        given = resolve_thresholds(kind, own["thresholds"])
        config["thresholds"] = stored.thresholds | {name: given[name] for name in own["thresholds"]}
    if own.get("seeds") is not None:
        config["seeds"] = resolve_seeds(own["seeds"], _SEEDS.get(stored.benchmark, kind.default_seeds))
    config["models"] = list(plan.models.values())
    if own.get("models"):
        config["models"] = [_model(folder, plan, entries, entry) for entry in listed(own["models"])]
    if own.get("judges"):
        config["judges"] = [_judge(folder, stored, entries, entry) for entry in listed(own["judges"])]
    return validate(SweepConfig, config, "the config")


def _other_settings(plan: OldPlan, keys: Json) -> list[str]:
    """Those of these keys that would make other trials than the folder's."""
    stored = plan.config.as_written()
    given = {key for key, value in keys.items() if value is not None or key in Sampling.model_fields}
    return sorted(key for key in given - _MAY_CHANGE if not _is_same(plan, key, keys[key], stored.get(key)))


def _is_same(plan: OldPlan, key: str, given: Any, stored: Any) -> bool:
    if key == "prompts":
        folder = Path(given).expanduser()
        return read_templates(folder) == plan.prompts if folder.is_dir() else given == stored
    if key == "system_prompt":
        return given == stored or read_text_or_file(given, key) == stored
    if key == "model_defaults":
        return validate(Sampling, given, key) == plan.config.model_defaults
    if key == "protocol":  # a name without a version means the folder's own
        stored = [each if each in listed(given) else each.partition("@")[0] for each in listed(stored or [])]
    spellings = [given]
    with suppress(ValidationError, KeyError):
        settings = find_benchmark(plan.config.benchmark).Settings
        spellings.append(
            settings.model_validate(plan.config.settings | {key: given}).model_dump(mode="json")[key]
        )
    return any(_same_values(listed(spelling), listed(stored)) for spelling in spellings)


def _same_values(first: list[Any], second: list[Any]) -> bool:
    return all(each in second for each in first) and all(each in first for each in second)


def _model(folder: Path, plan: OldPlan, entries: Entries, entry: Any) -> ModelSpec:
    sampling = plan.config.model_dump(include=set(Sampling.model_fields), exclude_unset=True)
    try:
        today = entries.agent(entry, sampling, plan.config.model_defaults.model_dump(exclude_none=True))
    except UserError:
        if str(entry) in plan.models:  # its entry is no longer shipped
            return plan.models[entry]
        raise
    return _as_stored(folder, plan.models.get(today.name), today)


def _judge(folder: Path, stored: SweepConfig, entries: Entries, entry: Any) -> JudgeSpec:
    known = {judge.name: judge for judge in with_members(stored.judges)}

    def as_stored(judge: JudgeSpec) -> JudgeSpec:
        earlier = known[judge.name].model if judge.name in known else None
        model = judge.model and _as_stored(folder, earlier, judge.model)
        return judge.model_copy(update={"model": model, "panel": tuple(map(as_stored, judge.panel))})

    try:
        today = entries.judge(entry)
    except UserError:
        if str(entry) in known:
            return known[entry]
        raise
    return as_stored(today) if today.model or today.panel else today


def _as_stored(folder: Path, stored: ModelSpec | None, today: ModelSpec) -> ModelSpec:
    """The stored model, at today's address. A change to our own entry for it makes no other model."""
    if stored is None:
        return today
    shipped = None
    if today.name in _ENTRIES:
        with suppress(UserError):
            shipped = Entries(find_benchmark("discovery"), [PACKAGED]).agent(today.name, {}, {})
    is_built_in = str(today.agent).startswith("discoverlab.")
    unknown = {"code"} if is_built_in or not stored.code else set()  # earlier releases did not record it
    for key in sorted(SHAPING - unknown - set(today.defaulted)):
        ours = [getattr(stored, key), getattr(shipped, key, None)]
        if key in today.model_fields_set and getattr(today, key) not in ours:
            raise _fixed(folder, f"its own '{key}' for {today.name}")
    if today.id != stored.id:
        return stored
    return stored.model_copy(update={key: getattr(today, key) for key in _ADDRESS})


def _fixed(folder: Path, what: str) -> UserError:
    return UserError(
        f"{folder} began under an earlier release, and keeps {what}; name another run_dir, "
        "and give both folders to `discoverlab report`."
    )


def continued_trials(folder: Path, plan: OldPlan, config: SweepConfig) -> list[Trial]:
    """A further model or seed plays the folder's own tasks, under its own conditions."""
    ids = {
        _seat(plan.models[trial.model], trial.task.id, trial.condition, trial.seed): trial.id
        for trial in plan.trials
    }
    ids = _left_out(folder, plan) | ids
    trials = []
    for model in config.models:
        examples = {
            (trial.task.id, digest(trial.condition)): trial
            for trial in plan.trials
            if plan.models[trial.model].plays_outside == model.plays_outside
        }
        if not examples:
            raise _fixed(folder, f"its own way to play, which {model.name} cannot use")
        for seed, example in itertools.product(config.seeds, examples.values()):
            seat = _seat(model, example.task.id, example.condition, seed)
            trials.append(replace(example, id=ids.get(seat, seat), model=model.name, seed=seed))
    return trials


def _seat(model: ModelSpec, task: str, condition: Json, seed: int) -> str:
    return digest([model.model_copy(update={"code": None}).identity, task, condition, seed])


def _left_out(folder: Path, plan: OldPlan) -> dict[str, str]:
    """The ids, by seat, of the trials that a later launch of an earlier release took out of the tables."""
    planned = {trial.id for trial in plan.trials}
    benchmark = plan.config.benchmark
    ids = {}
    for path in folder.glob("transcripts/*/*.jsonl"):
        if path.stem.rpartition("-")[2] in planned:
            continue
        for header in _events(path, b"trial"):
            with suppress(ValueError, KeyError):
                model = ModelSpec.model_validate(_current_entries(header["settings"], benchmark))
                condition = _UNSTATED.get(benchmark, {}) | header["condition"]
                ids[_seat(model, header["task"], condition, header["seed"])] = header["id"]
    return ids


def require_same_rules(
    folder: Path, plan: OldPlan, opening_of: Callable[[Trial], Turn | None] | None = None
) -> None:
    """Refuses a folder that this release would score, or with `opening_of` play, otherwise than it began."""
    if plan.origin is None:
        return
    reason = _other_rules(plan)
    if opening_of and not reason:
        reason = _other_prompts(plan, opening_of)
    if reason:
        raise UserError(
            f"{folder} cannot be {'finished' if opening_of else 'scored again'} as it began, because "
            f"{reason}. Commit {COMMITS[plan.origin.format]} of discoverlab can do that. Its stored results "
            f"still open here: run `discoverlab report {folder}`."
        )


def _other_rules(plan: OldPlan) -> str | None:
    for trial in plan.trials:
        if plan.config.benchmark == "discovery" and trial.condition["protocol"] == "strict":
            return f"this release does not have strict@{trial.condition['protocol_version']}"
        if trial.task.private and trial.task.id.startswith(("private-", "ladder-")):
            return "it does not hold its private worlds, and this release would draw others"
    try:
        build_benchmark(plan.config.benchmark, plan.config.settings, plan.prompts)
    except (ValidationError, UserError):
        return "this release does not take its settings or its prompts"
    return None


def _other_prompts(plan: OldPlan, opening_of: Callable[[Trial], Turn | None]) -> str | None:
    """Found by opening again one trial of each task and condition."""
    benchmark = build_benchmark(plan.config.benchmark, plan.config.settings, plan.prompts)
    judges = [judge.name for judge in plan.config.judges]
    compared = set()
    for trial in plan.trials:
        setting = trial.task.id, digest(trial.condition)
        if setting in compared or (stored := opening_of(trial)) is None:
            continue
        compared.add(setting)
        try:
            opening = benchmark.episode(trial, cast(Lab, None), judges).start()
        except (ValueError, LookupError, UserError):
            return f"this release cannot play its task '{trial.task.id}'"
        if _said(opening) != _said(stored):
            return "this release words its prompts otherwise"
    return None


def _said(opening: Turn) -> object:
    return [message.content for message in opening.messages], list(opening.tools)


def numbered_folders(root: Path, number: int) -> list[Path]:
    """Earlier releases numbered the folders of a multirun's jobs. The job's own number comes first."""
    found = [each for each in sorted(root.glob("*/")) if each.name.isdecimal()]
    return sorted(found, key=lambda folder: folder.name != str(number))


def job_in(folder: Path, plan: OldPlan, written: Written) -> tuple[SweepConfig, list[Trial]]:
    """A job's config and trials, if it went on in this folder. It has no trials if it cannot."""
    try:
        config = continued_config(folder, plan, written)
        return config, continued_trials(folder, plan, config)
    except UserError:
        return plan.config, []
