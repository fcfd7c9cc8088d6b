"""Reads the paper's released answers (benchmark_results.csv) and scores (scored_results.json)."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from discoverlab.core.benchmark import ImportedTrial, Task
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Json, Turn
from discoverlab.core.errors import UserError, describe_invalid
from discoverlab.core.files import read_text
from discoverlab.core.reasoning import without_reasoning
from discoverlab.hazard.snapshot.prompt import last_turn
from discoverlab.hazard.snapshot.published import PUBLISHED
from discoverlab.hazard.snapshot.reader.cut_off import looks_cut_off
from discoverlab.hazard.tasks import to_task
from discoverlab.report.terminal import say

PUBLISHED_JUDGE = "published"
_FORMATS = {"c6_structured": "table", "c7_prose": "prose"}
_SCENARIOS = {name.lower(): scenario for name, scenario in PUBLISHED.items()}
_Score = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    scenario_id: str
    model: str = Field(min_length=1)
    condition: str
    run: str = Field(validation_alias=AliasChoices("run_number", "run"), pattern=r"(?i)^(run_?)?\d{1,9}$")


class _Answers(_Record):
    q1_response: str
    q2_response: str
    q3_response: str


class _Scores(_Record):
    q1: _Score
    q2: _Score
    q3: _Score


_R = TypeVar("_R", bound=_Record)


def read_released(path: Path) -> list[ImportedTrial] | None:
    if path.is_dir():
        file = _release_in(path)
        return read_released(file) if file else None
    text = read_text(path)
    start = text[:4000].lower()
    if "scenario_id" not in start:
        return None
    if text.lstrip().startswith(("[", "{")):
        placed = list(_scored_trials(path, text))
    elif re.search(r"q[123]_response", start):
        placed = list(_answered_trials(path, text))
    else:
        return None
    seen: dict[tuple[Any, ...], str] = {}
    for place, trial in placed:
        first = seen.setdefault((trial.model, trial.task.id, trial.condition["format"], trial.seed), place)
        if first != place:
            raise UserError(f"{path}, {place} repeats the trial in {first}; keep one.")
    if not placed:
        raise UserError(f"{path} holds no trials; give a file with at least one.")
    return [trial for _, trial in placed]


def _release_in(folder: Path) -> Path | None:
    """The two files are of the same trials, and only the answers can be scored again."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
    for name in ("benchmark_results.csv", "scored_results.json"):
        found = [file for file in files if file.name.lower() == name]
        if len(found) > 1:
            raise UserError(f"{folder} holds both {found[0]} and {found[1]}; name one of them.")
        if found:
            say(f"Reading {found[0]}, and no other file in {folder}.")
            return found[0]
    return None


def _answered_trials(path: Path, text: str) -> Iterator[tuple[str, ImportedTrial]]:
    for place, row in _csv_rows(path, text):
        record = _validate(_Answers, row, f"{path}, {place}")
        parts = (record.q1_response, record.q2_response, record.q3_response)
        joined = "\n\n".join(_labelled(number, part) for number, part in enumerate(parts, 1) if part)
        reply = Reply(joined, "length" if looks_cut_off(joined) else "stop", record.model, cost_usd=None)
        bare = replace(reply, text=without_reasoning(joined))
        # The prompts were not released, so the opening turn is empty.
        yield place, _trial(record, f"{path}, {place}", [Turn(), reply, last_turn(bare)], {})


def _labelled(number: int, cell: str) -> str:
    # The release pads each line break with a space on either side.
    text = re.sub(r" ?\\n ?", "\n", cell)
    return text if re.match(rf"\W{{0,8}}Q{number}\b", text) else f"Q{number}.\n{text}"


def _csv_rows(path: Path, text: str) -> Iterator[tuple[str, Json]]:
    heading = next(line for line in io.StringIO(text) if "scenario_id" in line.lower())
    header: list[str] = []
    try:
        rows = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=heading.count))
        for number, cells in enumerate(rows, 1):
            if not header:
                names = [cell.strip().lower() for cell in cells]
                header = names if "scenario_id" in names else []
            elif any(cell.strip() for cell in cells[len(header) :]):
                raise UserError(f"{path}, row {number} has more cells than the header; quote its answers.")
            elif any(cell.strip() for cell in cells):
                yield f"row {number}", dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise UserError(f"{path} is not a valid CSV file ({error}); save it again as CSV.") from None


def _scored_trials(path: Path, text: str) -> Iterator[tuple[str, ImportedTrial]]:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}); download it again.") from None
    if not isinstance(entries, list):
        raise UserError(f"{path} does not hold a list of scores; give the released scored_results.json.")
    for number, entry in enumerate(entries, 1):
        place = f"entry {number}"
        record = _validate(_Scores, entry, f"{path}, {place}")
        grades = {PUBLISHED_JUDGE: {PUBLISHED_JUDGE: record.model_dump(include={"q1", "q2", "q3"})}}
        yield place, _trial(record, f"{path}, {place}", [Turn(done=True, answer={"text": None})], grades)


def _validate(kind: type[_R], data: Any, place: str) -> _R:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise UserError(f"{place}: {describe_invalid(error)}; mend it.") from None


def _trial(record: _Record, place: str, dialogue: Dialogue, grades: dict[str, Json]) -> ImportedTrial:
    if record.scenario_id.lower() not in _SCENARIOS:
        raise UserError(f"{place}: {record.scenario_id!r:.60} is not a published scenario; use A1 to C20p.")
    if record.condition.lower() not in _FORMATS:
        raise UserError(f"{place}: the condition is {record.condition!r:.60}; use C6_structured or C7_prose.")
    return ImportedTrial(
        record.model,
        _task(record.scenario_id.lower()),
        {
            "format": _FORMATS[record.condition.lower()],
            "remedy": "none",
            "ask_type": False,
            "answer_format": "free",
        },
        int(re.sub(r"\D", "", record.run)),
        dialogue,
        grades,
    )


@cache
def _task(name: str) -> Task:
    return to_task(_SCENARIOS[name])
