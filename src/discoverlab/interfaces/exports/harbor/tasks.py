"""Writes a task's folder for each world: the files of task/, with what is particular to the world."""

import io
import json
import re
import sys
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import jinja2

import discoverlab
from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json, Turn
from discoverlab.core.errors import UserError
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.scoring.questionnaire.findings import right_answers
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds.tasks import world_of
from discoverlab.interfaces.exports.harbor.lab import TOKEN
from discoverlab.interfaces.exports.planning import AT_THE_LAB, harness_plan
from discoverlab.interfaces.exports.writing import new_path
from discoverlab.interfaces.python.local_trial import LocalTrial
from discoverlab.results.plan import Plan
from discoverlab.runtime.local_lab import LocalLab

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "task"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
)
_FIXED = ("worlds", "interface", "seeds", "plugins")


def write_tasks(worlds: Sequence[str], settings: Mapping[str, Any], to: Path) -> list[Trial]:
    if fixed := settings.keys() & _FIXED:
        raise UserError(f"'{min(fixed)}' cannot be set for Harbor's tasks; leave it out.")
    with new_path(to) as draft:
        plan = harness_plan("discovery", {**settings, "worlds": list(worlds), "seeds": 1}, AT_THE_LAB)
        if len(plan.benchmark.conditions()) > 1:
            raise UserError("A task takes one value for each setting; write a folder for each.")
        source = _source_archive()
        for trial in plan.trials:
            name = re.sub(r"[^A-Za-z0-9_-]+", "-", trial.task.id)
            _write_task(plan, trial, draft / name)
            (draft / name / "environment/lab/discoverlab.tar.gz").write_bytes(source)
    return plan.trials


def _write_task(plan: Plan, trial: Trial, folder: Path) -> None:
    opening = LocalTrial(plan, LocalLab(None), trial).episode.start()
    values = {
        "name": folder.name,
        "labels": {"world": trial.task.id, **trial.task.labels},
        "opening": "\n\n".join(message.content for message in opening.messages),
        "tools": [asdict(tool) for tool in opening.tools],
        "solution": _solution(trial, opening),
        "token": TOKEN,
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "version": version("discoverlab"),
        "requirements": _requirements(),
    }
    folder.mkdir(parents=True)
    for template in _TEMPLATES.list_templates():
        path = folder / template.removesuffix(".j2")
        path.parent.mkdir(parents=True, exist_ok=True)
        text = _TEMPLATES.get_template(template).render(values)
        path.write_text(text, "utf-8", newline="\n")
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    # The names of the other worlds are no business of this task's.
    config = plan.config.model_copy(update={"settings": plan.config.settings | {"worlds": trial.task.id}})
    stored = replace(plan, config=config, trials=[trial]).to_json()
    stored |= {"format_version": plan.format, "tasks": [asdict(trial.task)], "private_tasks": None}
    (folder / "environment/lab/trial.json").write_text(json.dumps(stored))


def _solution(trial: Trial, opening: Turn) -> dict[str, Json]:
    """The arguments of each tool, in order. The first round takes no answer, so it has an experiment."""
    world = world_of(trial.task)
    rules = Setting.model_validate(trial.condition).rules
    calls: dict[str, Json] = {
        "run_experiments": {"experiments": [world.apparatus.example]},
        "submit": {"law": law_source(world, smooth=rules.true_physics), "explanation": world.equation},
    }
    if any(tool.name == "answer_form" for tool in opening.tools):
        findings = {key: answers[0] for key, answers in right_answers(world).items()}
        calls["answer_form"] = {"answers": findings if rules.grades_findings else world.facts}
    return calls


def _requirements() -> list[str]:
    """Our dependencies, at the versions that are installed here."""
    needed = (line for line in requires("discoverlab") or () if "extra ==" not in line)
    names = (re.split(r"[<>=!~ ;]", line)[0] for line in needed)
    return [f"{name}=={version(name.partition('[')[0])}" for name in names]


def _source_archive() -> bytes:
    """The lab runs the very code that wrote the task."""

    def without_caches(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return None if "__pycache__" in member.name else member

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.add(Path(discoverlab.__file__).parent, "discoverlab", filter=without_caches)
    return buffer.getvalue()
