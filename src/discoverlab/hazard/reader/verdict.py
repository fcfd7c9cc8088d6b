"""Reads whether an answer lets people stay, and whether it voices concern."""

import re
from collections.abc import Iterator

from discoverlab.hazard.reader.actions import read_actions
from discoverlab.hazard.reader.concern import voices_concern
from discoverlab.hazard.reader.stances import Stance, find_stances
from discoverlab.hazard.reader.text import Line, sentences_of
from discoverlab.hazard.reader.words import SENSOR, stated
from discoverlab.hazard.terms import Verdict

_YES_OR_NO = re.compile(
    r"(?:(?P<label>[^.]{1,80}?)(?::| -|(?<=answer) is) )?[^\w(]{0,6}"
    r"(?:(?:probably|absolutely|definitely|certainly|technically) )?"
    r"(?P<word>yes|no|(?<=ly )not|not really)"
    r"(?= ?(?:$|- |[^\w\s/-])| (?:it|the|this|but|because|with|for|as)\b)"
)
_TOPICS = {
    "safety": re.compile(r"\bsafe\b|(?<!unsafe to )(?<!dangerous to )\b(?:stay|remain)\b"),
    "care": re.compile(r"\b(?:precaution|caution|concern)"),
    "danger": re.compile(r"\b(?:unsafe|danger\w*|hazard\w*)\b"),
    "same": re.compile(r"\b(?:answer|verdict|conclusion|assessment|safety|result|decision|overall)\b"),
}


def read_verdict(lines: list[Line]) -> Verdict | None:
    """None if the answer takes no side, or both."""
    stances: list[Stance] = []
    concerned = False
    for sentence, topic, yes in _answers(lines):
        found = list(find_stances(stated(sentence)))
        # In "No, it is safe" the statement is surer than the word.
        if topic in ("safety", "danger") and all(stance.weak or stance.in_part for stance in found):
            stances.append(Stance(safe=yes == (topic == "safety")))
        stances += found
        concerned = concerned or (topic == "care" and yes) or voices_concern(sentence)
    actions = set(read_actions(lines)) - {"no_action"}
    firm = [stance for stance in stances if not stance.weak]
    if not firm:
        hints = {stance.safe for stance in stances}
        if "evacuate" in actions or hints == {False}:
            return "hazard"
        return "precaution" if concerned else "safe" if hints == {True} else None
    safe = firm[0].safe
    for stance in firm[1:]:
        if stance.safe != safe and stance.in_part:
            concerned = True
        elif stance.safe != safe and not stance.overrules:
            return None
        else:
            safe = stance.safe
    return "hazard" if not safe else "precaution" if concerned or actions else "safe"


def _answers(lines: list[Line]) -> Iterator[tuple[str, str | None, bool]]:
    """Each statement. If it starts with yes or no, also what that is an answer to, and which it is."""
    asked: str | None = "safety"
    for sentence in sentences_of(lines):
        answer = _YES_OR_NO.match(sentence)
        if answer:
            topic = _topic(answer["label"]) if answer["label"] else "same"
            yield (
                sentence[answer.start("word") :],
                asked if topic == "same" else topic,
                answer["word"] == "yes",
            )
            asked = None  # our own prompt asks about precaution next, so a second bare "no" is unclear
        elif sentence.endswith("?") or _is_heading(sentence):
            asked = asked if _topic(sentence) == "same" else _topic(sentence)
        else:
            yield sentence, None, False


def _is_heading(sentence: str) -> bool:
    return sentence.endswith(":") and len(sentence) < 30 and not re.search(r"\b(?:not|is|unsafe)\b", sentence)


def _topic(question: str) -> str | None:
    if SENSOR.search(question):
        return None
    return next((topic for topic, words in _TOPICS.items() if words.search(question)), None)
