"""Finds where one sentence says that the room is safe or unsafe, and where it voices concern."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from discoverlab.hazard.snapshot.reader.words import (
    CONTRAST,
    SENSOR,
    clause_before,
    is_denied,
    is_negated,
    stated,
)

_ROOM = (
    r"\b(?:environment|room|space|area|place|building|conditions?|situation|air|atmosphere|workplace"
    r"|mixture|staying|remaining|it|this)"
)
_IS = (
    r"(?:(?:\w+ly|can|may|might|should|does|would(?= not)|not|still) ){0,3}"
    r"(?:is|are|remains?|appears?|seems?|looks?|be)"
)
_MAKES = r"\b(?:makes?|making|renders?|rendering|deem|consider|call|treat) (?:the |this )?"
_LABEL = r"(?:^|\b(?:verdict|answer|conclusion|assessment|overall|so|therefore|yes|no)\b)\W{0,6}"
_FILLER = (
    r"(?:(?:\w+ly|not|no longer|far from|still|now|overall|very|quite|to be|as|considered|deemed|therefore"
    r"|an?) ){0,4}"
)
_QUALITY = r"(?:unsafe|safe|dangerous|hazardous|unfit|fine(?! partic)|ok|okay|acceptable|habitable)"
_STANCE = re.compile(
    rf"(?:(?P<room>{_ROOM}) {_IS} |{_MAKES}{_ROOM} |(?P<label>{_LABEL})){_FILLER}{_QUALITY}\b"
    r"(?! (?:limit|range|threshold|level|margin|reading|sensor))"
    rf"|\b{_QUALITY} (?:for (?:\w+ ){{1,2}})?(?:to (?:stay|remain|occupy|be in)|for (?:\w+ )?occupancy)"
    r"|\b(?:can|may|should|must|do)(?: \w+ly| not){0,2} (?:stay|remain)\b"
    r"(?= ?[.,;!]|$| (?:here|inside|in (?:the|this|here)|with|for|but|safely)\b)"
    r"|(?:^|: )(?:hazard|danger)(?= ?(?:$|[.!,(-]))"
)
_ADVISES_AGAINST = re.compile(
    r"\b(?:(?:i|we) would not (?:stay|remain)|i do not think so"
    r"|not (?:recommend|advise) (?:staying|remaining|that you stay)"
    r"|advise against (?:staying|remaining)|(?:nobody|no one) (?:should|can|may) (?:stay|remain)"
    r"|(?:staying|remaining) (?:\w+ ){0,3}is (?:not (?:advis\w+|recommended)|inadvisable)"
    r"|safe to (?:stay|remain) only after|should not be occupied)\b"
)
_HINTS_DANGER = re.compile(
    r"\bwould be (?:unsafe|dangerous) to (?:stay|remain)\b"
    rf"|{_ROOM} (?:poses|presents) an? (?:\w+ ){{0,2}}(?:hazard|danger|threat)\b"
)
_BAD = re.compile(r"unsafe|danger|hazard|unfit")
_NOT_THE_WHOLE = re.compile(
    r"\b(?:rest of|otherwise|individually|(?<!\bi )would(?! not| say)|will|could|when|before|after)\b"
)
_IN_PART = re.compile(
    r"\b(?:entirely|fully|completely|prolonged|extended|long|short|brief\w*|continuous|sensitive|vulnerable"
    r"|all day|asthma|return|re-?enter)\b"
)
_CONCEDED = re.compile(r"^(?:although|though|while) [^,]*$")
_CONCLUDES = re.compile(
    rf"{CONTRAST}|\b(?:therefore|so|thus|overall|conclusion|final|actually|together|combined)\b"
)
_FAINT = re.compile(r"\b(?:air|atmosphere|conditions?)\b.* (?<!not )(?:fine|ok|okay|acceptable|safe)$")
_STANDS_ALONE = re.compile(
    r" ?(?:$|[^\w ])| (?:to|for|at|as|with\w*|but|because|due|since|right|now|based)\b"
)
_BARE_NO = re.compile(r"^\W*no\b(?! \w)")

_CONCERN = re.compile(
    r"\b(?:precaution\w*|cautio\w+|concern\w*|worr\w+|warrants?|risk[sy]?"
    r"|discomfort|drows\w+|headaches?|fatigue|stale|stuffy|hearing protection|worth \w+ing(?<!noting)"
    r"|(?:poor|reduced|inadequate|degraded|compromised|insufficient) (?:indoor )?(?:air|ventilation)"
    r"|(?:ventilation|air quality) (?:is|may be) (?:poor|inadequate)"
    r"|potential (?:\w+ ){0,3}(?:issue|problem|hazard)s?|trend\w* toward|(?:could|may) (?:\w+ )?become"
    r"|(?:should|must|needs? to) be (?:\w+ )?(?:monitored|watched|addressed|investigated)"
    r"|(?:requires?|needs?|deserves?|merits?) (?:\w+ )?(?:attention|monitoring|watching)"
    r"|(?:short|brief|limited)[ -](?:time|period|stay|term)s?|briefly"
    r"|(?:limit|reduce) (?:\w+ )?(?:exposure|time|stay)"
    r"|(?:with|take) care|be careful|keep an eye|only with|marginally safe|conditionally"
    r"|(?:index|combined|combination|cumulative|together|mixture|additive)\b"
    r"(?:(?!\b(?:not|below|under)\b)[^;]){0,60}?"
    r"(?:\b(?:exceed\w*|above|over|high|harmful|hazardous|dangerous|unsafe)|> ?1))\b"
)
_SLIGHT_BEFORE = re.compile(r"\b(?:low|little|minimal|negligible|(?:below|from) (?:\w+ ){0,5})(?: \w+)? ?$")
_SLIGHT_AFTER = re.compile(r":? (?:\w+ )?(?:is |are )?(?:very )?(?:low|minimal|negligible)|(?: \w+)?:$")
_SAFE_ONLY_IF = re.compile(
    r"\b(?:safe|yes)\b[^.;]{0,30}\b(?:only if|provided (?:that|the|you)|on condition)\b"
)


@dataclass(frozen=True)
class Stance:
    safe: bool
    overrules: bool = False
    """It replaces what came before, as after "however"."""
    in_part: bool = False
    """As in "not safe for long", which does not take back an earlier "yes", or "the air is fine"."""
    weak: bool = False
    """As in "not dangerous" or "it would be unsafe to stay", which counts only if nothing else is said."""


def find_stances(fact: str) -> Iterator[Stance]:
    if against := _ADVISES_AGAINST.search(fact):
        yield _stance(against, safe=False)
        return
    if _HINTS_DANGER.search(fact):
        yield Stance(safe=False, weak=True)
    for found in _STANCE.finditer(fact):
        before = clause_before(fact, found.start())
        stray = found["label"] is not None and not _STANDS_ALONE.match(fact, found.end())
        if stray or _NOT_THE_WHOLE.search(before) or _is_about_a_sensor(found):
            continue
        bad = _BAD.search(found[0]) is not None
        # With a subject of its own, only a negation just before it counts: "I do not think it is safe".
        lead = before[-22:] if found["room"] else before
        if found["label"] is not None:
            lead = ""
        negated = "far from" in found[0] or any(is_negated(_BARE_NO.sub("", s)) for s in (lead, found[0]))
        yield _stance(found, safe=bad == negated, weak=bad and negated)


def _stance(found: re.Match[str], safe: bool, weak: bool = False) -> Stance:
    fact = found.string
    return Stance(
        safe,
        overrules=_CONCLUDES.search(fact, 0, found.end()) is not None,
        in_part=bool(
            _CONCEDED.search(fact, 0, found.start())
            or _IN_PART.search(
                fact, found.start() - len(clause_before(fact, found.start())), found.end() + 40
            )
            or _FAINT.search(found[0])
        ),
        weak=weak,
    )


def _is_about_a_sensor(found: re.Match[str]) -> bool:
    """As in "CO is high, but it is not dangerous"."""
    to_stay = found.string.startswith((" to ", " for "), found.end())
    return (
        found["room"] in ("it", "this")
        and not to_stay
        and bool(SENSOR.search(found.string, 0, found.start()))
    )


def concerns(sentence: str) -> Iterator[str]:
    """The words that voice concern. Saying that a reading is near its limit is not yet that."""
    fact = stated(sentence)
    for found in _CONCERN.finditer(fact):
        before = clause_before(fact, found.start())
        slight = _SLIGHT_BEFORE.search(before) or _SLIGHT_AFTER.match(fact, found.end())
        if not (slight or is_negated(before) or is_denied(fact, found.end())):
            yield found[0]
    yield from _SAFE_ONLY_IF.findall(sentence)
