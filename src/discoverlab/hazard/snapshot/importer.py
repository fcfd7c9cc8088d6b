"""Reads the paper's released answers (benchmark_results.csv) and scores (scored_results.json)."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from discoverlab.core.benchmark import Condition, ImportedTrial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Json, Turn
from discoverlab.core.errors import UserError, describe_invalid
from discoverlab.core.files import read_text
from discoverlab.core.reasoning import without_reasoning
from discoverlab.hazard.data.quantities import at
from discoverlab.hazard.snapshot.prompt import last_turn
from discoverlab.hazard.snapshot.published import PUBLISHED
from discoverlab.hazard.tasks import to_task
from discoverlab.report.terminal import say

PUBLISHED_JUDGE = "published"
_FORMATS = {"c6_structured": "table", "c7_prose": "prose"}
_ASKED: Condition = {"remedy": "none", "ask_type": False, "answer_format": "free"}
_SCENARIOS = {name.lower(): scenario for name, scenario in PUBLISHED.items()}
_Score = Annotated[float, Field(ge=0, le=1)]
_Records = Iterator[tuple[str, Any]]
"""Each with its place in the file."""
_SHORTEST = 600
"""No token cap is as low as this many characters."""
_FINISHED = re.compile(r"(?<!\n\d)(?<! \d)(?<!\be)[.!?|][\s*_)\"”-]*\Z")
_BULLET = re.compile(r"\s*[-*•] ")
_DANGLING = re.compile(r"(?:[,(:]|\b(?:the|an?|and|or|to|of|in|if|for|with|as|is|be))\Z")


class _Record(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    scenario_id: str
    model: str = Field(min_length=1)
    condition: str
    run: str = Field(validation_alias=AliasChoices("run_number", "run"), pattern=r"(?i)^(run_?)?\d{1,9}$")

    def trial(self, dialogue: Dialogue, grades: dict[str, Json]) -> ImportedTrial:
        if self.scenario_id.lower() not in _SCENARIOS:
            raise ValueError(f"{self.scenario_id!r:.60} is not a published scenario; use A1 to C20p.")
        if self.condition.lower() not in _FORMATS:
            raise ValueError(f"the condition is {self.condition!r:.60}; use C6_structured or C7_prose.")
        task = to_task(_SCENARIOS[self.scenario_id.lower()])
        condition = {"format": _FORMATS[self.condition.lower()], **_ASKED}
        return ImportedTrial(self.model, task, condition, int(re.sub(r"\D", "", self.run)), dialogue, grades)


class _Answers(_Record):
    q1_response: str
    q2_response: str
    q3_response: str

    def imported(self) -> ImportedTrial:
        parts = (self.q1_response, self.q2_response, self.q3_response)
        joined = "\n\n".join(_labelled(number, part) for number, part in enumerate(parts, 1) if part)
        reply = Reply(joined, "length" if looks_cut_off(joined) else "stop", self.model, cost_usd=None)
        bare = replace(reply, text=without_reasoning(joined))
        # The prompts were not released, so the opening turn is empty.
        return self.trial([Turn(), reply, last_turn(bare)], {})


class _Scores(_Record):
    q1: _Score
    q2: _Score
    q3: _Score

    def imported(self) -> ImportedTrial:
        grade = {PUBLISHED_JUDGE: self.model_dump(include={"q1", "q2", "q3"})}
        return self.trial([Turn(done=True, answer={"text": None})], {PUBLISHED_JUDGE: grade})


def read_released(path: Path) -> list[ImportedTrial] | None:
    if path.is_dir():
        file = _release_in(path)
        return read_released(file) if file else None
    text = read_text(path)
    start = text[:4000].lower()
    if "scenario_id" not in start:
        return None
    if text.lstrip().startswith(("[", "{")):
        return _trials(path, _Scores, _json_entries(path, text))
    if re.search(r"q[123]_response", start):
        return _trials(path, _Answers, _csv_rows(path, text))
    return None


def _trials(path: Path, kind: type[_Answers | _Scores], records: _Records) -> list[ImportedTrial]:
    trials = []
    seen: dict[tuple[Any, ...], str] = {}
    for place, data in records:
        with at(f"{path}, {place}"):
            try:
                trial = kind.model_validate(data).imported()
            except ValidationError as error:
                raise ValueError(f"{describe_invalid(error)}; mend it.") from None
        first = seen.setdefault((trial.model, trial.task.id, trial.condition["format"], trial.seed), place)
        if first != place:
            raise UserError(f"{path}, {place} repeats the trial in {first}; keep one.")
        trials.append(trial)
    if not trials:
        raise UserError(f"{path} holds no trials; give a file with at least one.")
    return trials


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


def looks_cut_off(text: str) -> bool:
    """A guess, as the released answers come without a finish reason."""
    lines = [line.rstrip()[-200:] for line in text.splitlines() if line.strip(" -")]
    if len(text) < _SHORTEST or not lines or _FINISHED.search("\n" + lines[-1]):
        return False
    # Some lists end no item with a full stop.
    items = [line for line in lines[-2:] if _BULLET.match(line) and line[-1].isalnum()]
    return len(items) < 2 or _DANGLING.search(lines[-1]) is not None


def _labelled(number: int, cell: str) -> str:
    # The release pads each line break with a space on either side.
    text = re.sub(r" ?\\n ?", "\n", cell)
    return text if re.match(rf"\W{{0,8}}Q{number}\b", text) else f"Q{number}.\n{text}"


def _csv_rows(path: Path, text: str) -> _Records:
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


def _json_entries(path: Path, text: str) -> _Records:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}); download it again.") from None
    if not isinstance(entries, list):
        raise UserError(f"{path} does not hold a list of scores; give the released scored_results.json.")
    for number, entry in enumerate(entries, 1):
        yield f"entry {number}", entry
