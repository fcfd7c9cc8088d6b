"""Reads what an agent's reply asks for. An untidy reply is read where its meaning is clear."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from discoverlab.core import loose_json
from discoverlab.discovery.formulas.reading import is_formulas
from discoverlab.discovery.play.source import law_in, unescaped, unwrapped
from discoverlab.discovery.scoring.questionnaire import names_a_question

MAX_REPLY_CHARACTERS = 1_000_000
MAX_BLOCK_CHARACTERS = 200_000
MAX_EXPLANATION_CHARACTERS = 20_000
MAX_TAGS = 256
MAX_READ_CHARACTERS = 250_000
"""A reply is read as far as these allow, so that one which repeats itself holds up no other episode."""

_NAMES = "run_experiments?|run_mse_fit|run_python|final_law|explanation|answers"
_TAG = re.compile(rf"<(/?)({_NAMES})((?<=fit)\s[^<>]{{1,600}}|\s{{0,4}})>", re.IGNORECASE)
_CHOICE = re.compile(r"""\s*experiments?\s*=\s*["']?\[?([^"'\]]*)\]?["']?\s*""", re.IGNORECASE)
_SPAN = re.compile(r"(\d{1,4})(?:\s*[-–]\s*(\d{1,4}))?")
_LAB_TAG = re.compile(
    r"<((?:experiment|mse_fit|fit|python)_(?:output|result|input)s?)\s{0,4}>", re.IGNORECASE
)
_RESULTS = re.compile(
    r"\s*(```|[\[{][^<]{0,400}\d|[^<\n]{0,400}\d[^<]*</(experiment|mse_fit|fit|python)_)", re.I
)
_PLACEHOLDER = re.compile(r"[\s.…`\[\]{},]*")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_PROBABILITY = re.compile(r"<probability>([^<>]{1,40})</probability>", re.IGNORECASE)
_DEFINITION = re.compile(r"\bdef\s+\w+\s*\(")


@dataclass
class Actions:
    experiments: list[Any] | None = None
    fit: str | None = None
    fit_experiments: list[int] | None = None
    """The numbers of those to fit. None is all."""
    scripts: list[str] = field(default_factory=list)
    law: str | None = None
    explanation: str | None = None
    problems: list[str] = field(default_factory=list)
    """Why a part of the reply was not read, in words for the agent."""

    @property
    def only_scripts(self) -> bool:
        return not (self.experiments or self.fit or self.law or self.problems)


@dataclass(frozen=True)
class _Block:
    name: str
    body: str
    start: int
    end: int
    attributes: str
    in_sentence: bool
    """Words or a backtick stand before its tag, on the same line."""
    closed: bool
    last: bool = False
    """Unclosed, and nothing follows: the reply may have been cut off here."""


def read_reply(text: str, truncated: bool = False, can_run: bool = True) -> Actions:
    """`can_run` is false in the last round, where a request could not take the place of an answer."""
    if len(text) > MAX_REPLY_CHARACTERS:
        problem = f"Your reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters."
        return Actions(problems=[problem])
    unread = MAX_READ_CHARACTERS // 10  # each try reads the reply's start again
    for invented in islice(_LAB_TAG.finditer(text), 20) if can_run else ():
        if unread <= 0 or not _looks_like_results(text, invented):
            continue
        before = _read_actions(text[: invented.start()], truncated=False)
        if before.experiments or before.fit or before.scripts:
            before.problems.append(
                f"You wrote <{invented[1].lower()}> yourself, and only the laboratory does that. It and all "
                "that followed it were ignored; end your reply after a request, and wait for the results."
            )
            return before
        unread -= invented.start()
    return _read_actions(text, truncated)


def read_probability(given: object) -> float | None:
    """From 0 to 1, or in percent. Anything else is no statement, so that it never costs the answer."""
    text = str(given).strip().replace(",", ".")
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        return None
    if text.endswith("%") or value > 1:
        value /= 100
    return value if 0 <= value <= 1 else None


def stated_probability(text: str) -> float | None:
    stated = _PROBABILITY.findall(text)
    return read_probability(stated[-1]) if stated else None


def tags_in(text: str) -> set[str]:
    """The names of the blocks in a reply, less those that are only mentioned."""
    return {block.name for block in _blocks(text[:MAX_REPLY_CHARACTERS]) if block.closed}


def _looks_like_results(text: str, tag: re.Match[str]) -> bool:
    """Whether the lab's tag begins a block of results, and is not spoken of or inside another block."""
    start = tag.start()
    after = text[tag.end() : tag.end() + 2000]
    alone = not text[:start].rpartition("\n")[2].strip() and after.lstrip(" ").startswith(("\n", "\r"))
    if not (alone or _RESULTS.match(after)):
        return False
    return not any(block.closed and block.start <= start < block.end for block in _blocks(text))


def _read_actions(text: str, truncated: bool) -> Actions:
    actions = Actions()
    if next(islice(_TAG.finditer(text), MAX_TAGS, None), None):
        actions.problems.append(f"Only the first {MAX_TAGS} tags of your reply were read.")
    unread = MAX_READ_CHARACTERS
    for block in _blocks(text):
        if len(block.body) > MAX_BLOCK_CHARACTERS:
            actions.problems.append(
                f"<{block.name}> is longer than the limit of {MAX_BLOCK_CHARACTERS:,} characters."
            )
            continue
        unread -= len(block.body)
        if unread < 0:
            actions.problems.append(f"Only {MAX_READ_CHARACTERS:,} characters within tags were read.")
            break
        if block.name == "run_experiment":
            _read_experiments(block, actions)
        elif block.name == "explanation":
            _read_explanation(block, actions, truncated)
        elif block.name == "run_python":
            _read_script(block, actions)
        elif block.name != "answers":
            _read_law(block, actions)
    actions.problems = list(dict.fromkeys(actions.problems))[:5]
    return actions


def read_explanation(text: str, truncated: bool) -> str:
    """The reply to a request for the explanation alone, where the tag may well be left out."""
    actions = read_reply(text, truncated)
    if actions.explanation is None and actions.law is None and not _TAG.search(text):
        return text.strip()[:MAX_EXPLANATION_CHARACTERS]
    return actions.explanation or ""


def read_answers(text: str) -> dict[str, Any]:
    """The filled-in questionnaire. Raises ValueError with the cause."""
    text = text[-MAX_BLOCK_CHARACTERS:]
    blocks = list(_blocks(text))
    tagged = [block.body for block in blocks if block.name == "answers" and "{" in block.body]
    for block in reversed(blocks):  # a law or a script beside an untagged form is no part of it
        if block.closed:
            text = text[: block.start] + text[block.end :]
    body = loose_json.unfenced(tagged[-1] if tagged else text)
    if "{" not in body:
        raise ValueError("it holds no JSON object")
    return as_form(loose_json.loads(body[body.index("{") : body.rfind("}") + 1 or None]))


def as_form(answers: object) -> dict[str, Any]:
    """Raises ValueError for an object that is something else, so that it is not graded as the form."""
    if not isinstance(answers, dict):
        raise ValueError("it must be one JSON object")
    inner = next(iter(answers.values()), None)
    form = inner if len(answers) == 1 and isinstance(inner, dict) else answers
    if form and not names_a_question(form):
        raise ValueError("it has none of the form's keys")
    return form


def _blocks(text: str) -> Iterator[_Block]:
    tags = list(islice(_TAG.finditer(text), MAX_TAGS))
    names = [tag[2].lower().replace("experiments", "experiment") for tag in tags]
    index = 0
    while index < len(tags):
        tag = tags[index]
        name = names[index]
        index += 1
        if tag[1]:
            continue
        before = text[max(tag.start() - 200, 0) : tag.start()].rpartition("\n")[2].strip()
        in_sentence = bool(before) and not before.endswith((">", "```"))
        closing = _closing(text, tags, names, index, in_sentence)
        following = index if closing is None else closing
        end = tags[following].start() if following < len(tags) else len(text)
        yield _Block(
            name,
            body=unwrapped(text[tag.end() : end]),
            start=tag.end(),
            end=end,
            attributes=tag[3].strip(),
            in_sentence=in_sentence,
            closed=closing is not None,
            last=following == len(tags),
        )
        if closing is not None:
            index = closing + 1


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


def _read_script(block: _Block, actions: Actions) -> None:
    code = unescaped(loose_json.unfenced(block.body))
    if block.closed and not _PLACEHOLDER.fullmatch(code) and (not block.in_sentence or "(" in code):
        actions.scripts.append(code)
    elif not (block.closed or block.in_sentence):
        actions.problems.append("<run_python> was not closed, so it was not run.")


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
    source = law_in(block.body)
    has_formulas = is_formulas(source)
    may_be_sketch = block.in_sentence if has_formulas else "return" not in source
    sketch = may_be_sketch and _ELLIPSIS.search(source)
    is_code = not sketch and (has_formulas or _DEFINITION.search(source) is not None)
    if block.in_sentence and not (is_code and (block.closed or block.body.lstrip(" ").startswith("\n"))):
        return
    if sketch or _PLACEHOLDER.fullmatch(source):
        actions.problems.append(f"<{block.name}> holds no Python source.")
    elif block.last or not (block.closed or is_code):
        actions.problems.append(f"<{block.name}> was not closed, so it was not used.")
    elif block.name == "final_law":
        actions.law = source
    else:
        try:
            actions.fit, actions.fit_experiments = source, _chosen(block.attributes)
        except ValueError:
            actions.problems.append(
                'The fit was not run: write <run_mse_fit>, or name experiments as in experiments="1, 3, 5-8".'
            )


def _chosen(attributes: str) -> list[int] | None:
    if not attributes:
        return None
    found = _CHOICE.fullmatch(attributes)
    if found and found[1].strip().lower() == "all":
        return None
    if not found or _SPAN.sub("", found[1]).strip(", "):
        raise ValueError
    spans = [range(int(first), int(last or first) + 1) for first, last in _SPAN.findall(found[1])]
    if not spans or not all(spans):
        raise ValueError
    return sorted({number for span in spans for number in span})


def _read_explanation(block: _Block, actions: Actions, truncated: bool) -> None:
    text = block.body.strip()
    quoted = block.in_sentence and (not block.closed or (len(text.split()) < 3 and actions.law is None))
    earlier = actions.explanation
    afterthought = earlier and (not block.closed or (block.in_sentence and len(text) < len(earlier)))
    if not (quoted or afterthought or _PLACEHOLDER.fullmatch(text) or (block.last and truncated)):
        actions.explanation = text[:MAX_EXPLANATION_CHARACTERS]
