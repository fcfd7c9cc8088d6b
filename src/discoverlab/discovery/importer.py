"""Reads the trial files of the original DiscoverPhysics harness, as dialogues like those of our episodes."""

import json
import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from discoverlab.core.benchmark import ImportedTrial
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Json, Turn
from discoverlab.core.errors import UserError, describe_invalid, suggest
from discoverlab.core.files import read_text
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.play.rendering import fit_message, observation_message
from discoverlab.discovery.protocols import find_protocol
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds.apparatus import Apparatus
from discoverlab.discovery.worlds.tasks import as_task

JUDGE = "original"
_RENAMED = {"coulomb_easy": "coulomb"}
# The harness records σ, which is the noise level times the root of these constants of its own.
_VARIANCES = {
    **{"gravity": 4.283, "yukawa": 5.677, "fractional": 5.721, "coulomb": 4.244, "extra_dimensions": 4.248},
    **{"oscillator": 6.332, "circle": 6.596, "three_species": 28.717, "dark_matter": 63.303},
    **{"ether": 21.259, "hubble": 41.189},
}
_SEED_IN_NAME = re.compile(r"_seed(\d+)")


class _Round(BaseModel):
    round: int
    system_message: str | None = None
    llm_reply: str | None = None
    experiment_input: list[Any] | Json | None = None
    experiment_output: list[Any] | None = None
    experiment_error: str | None = None
    mse_fit_output: Json | None = None
    critic_feedback: str | None = None
    explanation: str | None = None


class _Grade(BaseModel):
    agent_explanation: str | None = None
    judge_model: str | None = None
    score: Annotated[float, Field(ge=0, le=1)] | None = None
    reasoning: str | None = None
    error: str | None = None


class _Evaluation(BaseModel):
    explanation: _Grade | None = None


class _Record(BaseModel):
    world: str
    model: Annotated[str, Field(min_length=1)]
    noise_std: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    noise_seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    max_rounds: int
    mission: str | None = None
    rounds: list[_Round]
    final_law: str | None = None
    evaluation: _Evaluation | None = None


def read_foreign(path: Path) -> list[ImportedTrial] | None:
    """The trials in one file, or anywhere under a folder."""
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [file for file in found if file.suffix.lower() == ".json" and file.is_file()]
    # macOS leaves a "._" file beside each one that it copies.
    records = {file: record for file in files if not file.name.startswith("._") and (record := _read(file))}
    exact = {file.parent for file, record in records.items() if _has_exact_velocities(record)}
    trials = {file: _trial(file, record, file.parent not in exact) for file, record in records.items()}
    apart = _kept_apart(trials, path)
    return apart + _without_a_file(apart) or None


def _read(file: Path) -> _Record | None:
    """None for a file of another kind, such as a summary."""
    try:
        data = json.loads(read_text(file))
    except (ValueError, RecursionError):
        if _SEED_IN_NAME.search(file.name):
            raise UserError(f"{file} is not valid JSON; restore it, or move it out of the folder.") from None
        return None
    if not isinstance(data, dict):
        return None
    # Two marks make it a trial, so that one which lacks the third is refused and not skipped.
    marks = ["world" in data, "final_law" in data, isinstance(data.get("rounds"), list)]
    if marks.count(True) < 2:
        return None
    try:
        return _Record.model_validate(data)
    except ValidationError as error:
        raise UserError(f"In {file}, {describe_invalid(error)}; mend it, or move it away.") from None


def _has_exact_velocities(record: _Record) -> bool:
    """The files do not say. But the pair's source is fixed, so any velocity that it shows is noise."""
    outputs = [output for step in record.rounds for output in step.experiment_output or ()]
    shown = [output["velocity1"] for output in outputs if isinstance(output, dict) and "velocity1" in output]
    return bool(shown) and not re.search("[1-9]", json.dumps(shown))


def _trial(file: Path, record: _Record, velocity_noise: bool) -> ImportedTrial:
    name = _RENAMED.get(record.world, record.world)
    if name not in _VARIANCES:
        hint = suggest(name, _VARIANCES)
        raise UserError(f"Move {file} away, or mend its world '{name:.60}', which is not public; {hint}")
    world = find_world(name)
    setting = Setting(
        rounds=record.max_rounds,
        noise=float(f"{(record.noise_std or 0) / math.sqrt(_VARIANCES[name]):.3g}"),
        velocity_noise=velocity_noise and bool(record.noise_std),
        protocol_version=find_protocol("published").version,
        critic=JUDGE if any(step.critic_feedback for step in record.rounds) else None,
    )
    seed = record.noise_seed
    if seed is None:
        named = _SEED_IN_NAME.search(file.name)
        seed = int(named[1]) if named else 0
    grade = (record.evaluation and record.evaluation.explanation) or _Grade()
    grades = {}
    if grade.score is not None and not grade.error:  # a judge that failed gave no score, which is not 0
        grades[JUDGE] = {"score": grade.score, "reason": grade.reasoning or "", "model": grade.judge_model}
    dialogue = _dialogue(record, world.apparatus, grade.agent_explanation)
    return ImportedTrial(record.model, as_task(world), setting.condition, seed, dialogue, grades)


def _dialogue(record: _Record, apparatus: Apparatus, explanation: str | None) -> list[Turn | Reply]:
    opening = record.mission or "(The file does not hold the opening prompt.)"
    dialogue: list[Any] = [Turn([Message("user", opening)], {"round": 0})]
    for step in record.rounds:
        dialogue += [Reply(step.llm_reply or "", model=record.model, cost_usd=None), _turn(step, apparatus)]
        explanation = explanation or step.explanation
    answer = {"law": record.final_law, "explanation": explanation or "", "questionnaire": None}
    dialogue[-1] = replace(dialogue[-1], done=True, answer=answer if record.final_law else None)
    return dialogue


def _turn(step: _Round, apparatus: Apparatus) -> Turn:
    messages = []
    notes = dict[str, Any](round=step.round)
    if step.experiment_output:
        inputs = [step.experiment_input] if isinstance(step.experiment_input, dict) else step.experiment_input
        results = [
            _result(apparatus, *pair) for pair in zip(inputs or (), step.experiment_output, strict=False)
        ]
        notes["experiments"] = [experiment for experiment, _ in results if experiment]
        messages.append(observation_message([output for _, output in results]))
    if step.mse_fit_output:
        notes["fit"] = step.mse_fit_output
        messages.append(fit_message(step.mse_fit_output))
    remarks = (step.experiment_error, step.critic_feedback, step.system_message)
    return Turn(messages + [Message("user", text) for text in remarks if text], notes)


def _result(apparatus: Apparatus, raw: Any, output: Any) -> tuple[Json | None, Json]:
    """An output that cannot be used is marked, which keeps it out of the fit. Bodies that meet give NaN."""
    problem = "it has no finite position for each time."
    try:
        experiment = apparatus.parse(raw)
        positions = apparatus.positions(output)
        fits = positions.ndim == 3 and positions.shape[::2] == (len(experiment["measurement_times"]), 2)
        if fits and np.isfinite(positions).all() and "error" not in output:
            return experiment, output
    except UserError as error:
        problem = str(error)
    except (KeyError, TypeError, ValueError, IndexError):
        pass
    return None, {"error": f"Left out on import: {problem}", "recorded": output}


def _without_a_file(trials: list[ImportedTrial]) -> list[ImportedTrial]:
    """The harness leaves no file for a trial that crashed. It is kept as unplayed, so that it is missed."""
    entries: dict[str, list[ImportedTrial]] = {}
    for trial in trials:
        entries.setdefault(json.dumps([trial.model, trial.condition]), []).append(trial)
    unplayed = []
    for own in entries.values():
        played = {(trial.task.id, trial.seed) for trial in own}
        seeds = sorted({trial.seed for trial in own})
        for world, example in {trial.task.id: trial for trial in own}.items():
            absent = [seed for seed in seeds if (world, seed) not in played]
            unplayed += [replace(example, seed=seed, dialogue=[], grades={}) for seed in absent]
    return unplayed


def _kept_apart(trials: dict[Path, ImportedTrial], root: Path) -> list[ImportedTrial]:
    """Two runs of one model, world and seed are not two seeds. Their folders become a condition, `source`."""

    def seat(trial: ImportedTrial) -> str:
        return json.dumps([trial.model, trial.task.id, trial.seed, trial.condition])

    if len(set(map(seat, trials.values()))) == len(trials):
        return list(trials.values())
    taken: Counter[tuple[str, str]] = Counter()
    apart = []
    for file, trial in trials.items():
        folders = file.parent.relative_to(root).parts  # the last is the model's
        source = "/".join(folders[:-1] or folders) or "."
        taken[source, seat(trial)] += 1
        source += f"#{count}" if (count := taken[source, seat(trial)]) > 1 else ""
        apart.append(replace(trial, condition=trial.condition | {"source": source}))
    return apart
