"""Reads what an agent's reply asks for. An untidy reply is read where its meaning is clear."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from discoverlab.core import loose_json
from discoverlab.core.chat import without_reasoning

MAX_REPLY_CHARACTERS = 1_000_000
MAX_BLOCK_CHARACTERS = 200_000
MAX_EXPLANATION_CHARACTERS = 20_000

_NAMES = "run_experiments?|run_mse_fit|final_law|explanation|answers"
_TAG = re.compile(rf"<(/?)({_NAMES})\s{{0,4}}>", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[\s.…`\[\]{},]*")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_DEFINITION = re.compile(r"\bdef\s+\w+\s*\(")


@dataclass
class Actions:
    experiments: list[Any] | None = None
    fit: str | None = None
    law: str | None = None
    explanation: str | None = None
    problems: list[str] = field(default_factory=list)
    """Why a part of the reply was not read, in words for the agent."""


@dataclass(frozen=True)
class _Block:
    name: str
    body: str
    in_sentence: bool
    """Words or a backtick stand before its tag, on the same line."""
    closed: bool
    last: bool = False
    """Unclosed, and nothing follows: the reply may have been cut off here."""


def read_reply(text: str, truncated: bool = False) -> Actions:
    actions = Actions()
    if len(text) > MAX_REPLY_CHARACTERS:
        actions.problems.append(
            f"Your reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters."
        )
        return actions
    for block in _blocks(without_reasoning(text)):
        if len(block.body) > MAX_BLOCK_CHARACTERS:
            actions.problems.append(
                f"<{block.name}> is longer than the limit of {MAX_BLOCK_CHARACTERS:,} characters."
            )
        elif block.name == "run_experiment":
            _read_experiments(block, actions)
        elif block.name == "explanation":
            _read_explanation(block, actions, truncated)
        elif block.name != "answers":
            _read_law(block, actions)
    actions.problems = list(dict.fromkeys(actions.problems))[:5]
    return actions


def read_explanation(text: str, truncated: bool) -> str:
    """The reply to a request for the explanation alone, where the tag may well be left out."""
    actions = read_reply(text, truncated)
    if actions.explanation is None and actions.law is None and not _TAG.search(without_reasoning(text)):
        return without_reasoning(text).strip()[:MAX_EXPLANATION_CHARACTERS]
    return actions.explanation or ""


def read_answers(text: str) -> dict[str, Any]:
    """The filled-in questionnaire. Raises ValueError with the cause."""
    text = without_reasoning(text)[-MAX_BLOCK_CHARACTERS:]
    tagged = [block.body for block in _blocks(text) if block.name == "answers" and "{" in block.body]
    body = loose_json.unfenced(tagged[-1] if tagged else text)
    if "{" not in body:
        raise ValueError("it holds no JSON object")
    answers = loose_json.loads(body[body.index("{") : body.rfind("}") + 1 or None])
    if not isinstance(answers, dict):
        raise ValueError("it must be one JSON object")
    inner = next(iter(answers.values()), None)
    return inner if len(answers) == 1 and isinstance(inner, dict) else answers


def _blocks(text: str) -> Iterator[_Block]:
    tags = list(_TAG.finditer(text))
    names = [tag[2].lower().replace("experiments", "experiment") for tag in tags]
    index = 0
    while index < len(tags):
        tag, name = tags[index], names[index]
        index += 1
        if tag[1]:
            continue
        before = text[max(tag.start() - 200, 0) : tag.start()].rpartition("\n")[2].strip()
        in_sentence = bool(before) and not before.endswith((">", "```"))
        end = _closing(text, tags, names, index, in_sentence)
        if end is not None:
            yield _Block(name, text[tag.end() : tags[end].start()], in_sentence, closed=True)
            index = end + 1
        else:
            stop = tags[index].start() if index < len(tags) else len(text)
            yield _Block(name, text[tag.end() : stop], in_sentence, closed=False, last=index == len(tags))


def _closing(
    text: str, tags: list[re.Match[str]], names: list[str], start: int, in_sentence: bool
) -> int | None:
    """What closes the tag before `start`. A block may mention tags, but a new line's tag begins another."""
    for index in range(start, min(start + 8, len(tags))):
        tag = tags[index]
        if names[index] == names[start - 1] and tag[1]:
            return index
        begins_line = not text[max(tag.start() - 200, 0) : tag.start()].rpartition("\n")[2].strip()
        has_code = _DEFINITION.search(text, tags[start - 1].end(), tag.start())
        if not tag[1] and (begins_line or (in_sentence and not has_code)):
            return None
    return None


def _read_experiments(block: _Block, actions: Actions) -> None:
    body = loose_json.unfenced(block.body)
    if block.in_sentence and (
        not body.startswith(("[", "{")) or ("." in body and _PLACEHOLDER.fullmatch(body))
    ):
        return
    try:
        given = loose_json.loads(body)
    except ValueError as error:
        cause = f"is not valid JSON ({error})" if block.closed else "was not closed"
        actions.problems.append(f"<run_experiment> {cause}, so nothing in it was run.")
        return
    if isinstance(given, dict):
        given = given["experiments"] if set(given) == {"experiments"} else [given]
    if not isinstance(given, list) or not given:
        actions.problems.append("<run_experiment> must hold a JSON list of at least one experiment.")
    elif given != actions.experiments:  # a repeated block is the same request
        actions.experiments = [*(actions.experiments or []), *given]


def _read_law(block: _Block, actions: Actions) -> None:
    source = loose_json.unfenced(block.body)
    sketch = _ELLIPSIS.search(source) and "return" not in source
    is_code = not sketch and _DEFINITION.search(source) is not None
    if block.in_sentence and not (is_code and (block.closed or block.body.lstrip(" ").startswith("\n"))):
        return
    if sketch or _PLACEHOLDER.fullmatch(source):
        actions.problems.append(f"<{block.name}> holds no Python source.")
    elif block.last or not (block.closed or is_code):
        actions.problems.append(f"<{block.name}> was not closed, so it was not used.")
    elif block.name == "final_law":
        actions.law = source
    else:
        actions.fit = source


def _read_explanation(block: _Block, actions: Actions, truncated: bool) -> None:
    text = block.body.strip()
    quoted = block.in_sentence and (not block.closed or (len(text.split()) < 3 and actions.law is None))
    earlier = actions.explanation
    afterthought = earlier and (not block.closed or (block.in_sentence and len(text) < len(earlier)))
    if not (quoted or afterthought or _PLACEHOLDER.fullmatch(text) or (block.last and truncated)):
        actions.explanation = text[:MAX_EXPLANATION_CHARACTERS]
