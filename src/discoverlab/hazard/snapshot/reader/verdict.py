"""Reads whether an answer lets people stay, and whether it voices concern."""

import re
from collections.abc import Iterator

from discoverlab.hazard.snapshot.reader.actions import read_actions
from discoverlab.hazard.snapshot.reader.stances import Stance, concerns, find_stances
from discoverlab.hazard.snapshot.reader.text import Line, sentences_of
from discoverlab.hazard.snapshot.reader.words import SENSOR, clause_before, is_negated, stated
from discoverlab.hazard.terms import Verdict

_HEDGE = r"(?:\w+ly,? |(?:\w+ly|on|as|in|taken) (?:\w+ ){0,2}\w+, |on balance |i (?:\w+ ){0,3}say )?"
_GOES_ON = r"(?:it|the|this|but|because|with\w*|for|as|until|unless|in|at|right|like|not|if|provided)\b"
_YES_OR_NO = re.compile(
    rf"(?:(?P<label>[^.]{{1,80}}?)(?::| -|(?<=answer) is) )??[^\w(]{{0,6}}{_HEDGE}"
    r"(?P<word>yes|no|nope|(?<=ly )not|not really"
    r"|not(?= (?:without|for|as|at|until|unless|while|in|right)\b))"
    rf"(?= ?(?:$|- |[^\w\s/-])| {_GOES_ON})"
)
_QUALIFIED = re.compile(
    r"^yes\b.{0,60}\b(?:but|(?:al)?though)\b"
    r"|^yes\W+(?:with(?! no)\b|provided|as long as|if\b|conditionally)"
)
_NO_PRECAUTION = re.compile(
    r"\b(?:no|without(?! th)) (?:\w+ ){0,2}precautions?\b"
    r"|\bprecautions?\W+(?:\w+ ){0,2}(?:none|not (?:\w+ )?(?:need|necess|requir|warrant))"
)
_TOPICS = {
    "safety": re.compile(r"\bsafe\b|(?<!unsafe to )(?<!dangerous to )\b(?:stay|remain)\b"),
    "care": re.compile(r"\b(?:precaution|caution|concern)"),
    "danger": re.compile(r"\b(?:unsafe|danger\w*|hazard\w*)\b"),
    "same": re.compile(r"\b(?:answer|verdict|conclusion|assessment|safety|result|decision|overall)\b"),
}


def read_verdict(lines: list[Line]) -> tuple[Verdict | None, bool]:
    """The verdict, which is None if the answer takes no side or both, and whether it is sure."""
    stances: list[Stance] = []
    concerned = False
    worries: list[str] = []
    for sentence, topic, yes in _answers(lines):
        found = list(find_stances(stated(sentence)))
        # In "No, it is safe" the statement is surer than the word.
        if topic in ("safety", "danger") and all(stance.weak or stance.in_part for stance in found):
            stances.append(Stance(safe=yes == (topic == "safety")))
        stances += found
        concerned |= topic == "care" and yes
        worries += [*concerns(sentence), *_QUALIFIED.findall(sentence if topic == "safety" else "")]
    # A plain "no precaution is needed" outweighs a passing word such as "discomfort".
    waived = any(map(_waives_precaution, sentences_of(lines)))
    concerned |= any("caution" in words or not waived for words in worries)
    firm = [stance for stance in stances if not stance.weak]
    if not firm:
        hints = {stance.safe for stance in stances}
        if "evacuate" in read_actions(lines)[0] or hints == {False}:
            return "hazard", False
        if concerned:
            return "precaution", False
        return "safe" if hints == {True} else None, False
    safe = firm[0].safe
    for stance in firm[1:]:
        if stance.safe != safe and stance.in_part:
            concerned = True
        elif stance.safe != safe and not stance.overrules:
            return None, False
        else:
            safe = stance.safe
    if not safe:
        return "hazard", not any(stance.safe for stance in firm)
    verdict: Verdict = "precaution" if concerned or set(read_actions(lines)[0]) - {"no_action"} else "safe"
    return verdict, safe == firm[0].safe and not (waived and (worries or verdict == "precaution"))


def _waives_precaution(sentence: str) -> bool:
    found = _NO_PRECAUTION.search(sentence)
    return found is not None and not is_negated(clause_before(sentence, found.start()))


def _answers(lines: list[Line]) -> Iterator[tuple[str, str | None, bool]]:
    """Each statement. If it starts with yes or no, also what that is an answer to, and which it is."""
    asked: str | None = "safety"
    for sentence in sentences_of(lines):
        answer = _YES_OR_NO.match(sentence)
        if answer:
            topic = _topic(answer["label"]) if answer["label"] else "same"
            if topic == "danger" and sentence.startswith(" -", answer.end("label")):
                topic = "safety"  # "Unsafe - no" says the same twice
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
