"""Finds the words of a sentence that name a sensor, or that compare one with its limit."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from discoverlab.hazard.reader.words import SENSOR_NAMES, any_of, clause_before


class Status(Enum):
    OVER = "over"
    UNDER = "under"
    NEAR = "near"
    NOT_UNDER = "not under"
    """As in "not within the safe range": over, unless the answer says otherwise."""


@dataclass(frozen=True)
class Cue:
    kind: str
    """A sensor's id, "status", or another subject: "all", "rest", "none" or "some"."""
    start: int
    end: int
    status: Status | None = None
    refers_back: bool = False
    """As "all of which" does, and "all other sensors" does not."""


_LIMIT = r"(?:[\w.%/°³]+ ){0,5}?(?:threshold|limit|range|maximum|standard|bounds|margin|guideline)"
_NOT_USUAL = r"(?! (?:the |its )?(?:normal|typical|usual|comfort\w*|ideal|optimal|outdoor|background|half))"
_ENDS = r"(?= ?(?:$|[.,;:()!]|- |by\b|it\b|but\b|and\b|theirs?\b))"
_THINGS = r"(?:sensor|reading|value|parameter|measurement|level|threshold|limit)"
_COUNT = r"(?:two|three|four|five|six|seven|[2-7])"
_PATTERNS = SENSOR_NAMES | {
    "none": rf"none|nothing|no(?= (?:\w+ ){{0,3}}{_THINGS}s?\b)",
    "all": r"(?:^|(?<=there are ))(?=no exceedances)no|all|every(?:thing)?|each",
    "rest": rf"(?<=the )rest|others|(?:other|remaining)(?= (?:\w+ ){{0,2}}{_THINGS}s| {_COUNT}\b)",
    "some": rf"(?:sensor|reading|value|parameter)s|(?:one|only|a|any) (?:\w+ )?{_THINGS}",
    "near": r"approach\w*|near(?:s|ing)?|close(?:st|r)? to|borderline|elevated|raised|within \d+ ?%"
    r"|(?:at|equals?|equal to) (?:the|its) (?:safety )?(?:threshold|limit)",
    "over": r"exceed(?:s|ed|ing|ances?)?|breach\w*|surpass\w*|crossed|violat\w+|too high"
    r"|unsafe(?= ?[.,;()]|$)"
    rf"|(?:above|over|beyond|past|outside|out of|(?:higher|greater|more) than){_NOT_USUAL}(?:(?= {_LIMIT})"
    rf"|{_ENDS})"
    r"|(?:(?<=is )|(?<=are ))(?:well |far |just |slightly )?(?:above|over|(?:higher|greater) than)(?= \d)"
    r"|(?:double|twice|triple|times)(?= (?:the|its) (?:\w+ ){0,3}(?:threshold|limit))|fail(?:s|ed)?" + _ENDS,
    "under": rf"(?:within|inside|in(?= range))(?:(?= {_LIMIT})|{_ENDS})"
    rf"|(?:below|under)(?:(?= {_LIMIT}| \d)|{_ENDS})"
    rf"|(?:(?<=rest )|(?<=others )|(?<=five )|(?<=six )|(?<=seven ))(?:do|are) not{_ENDS}"
    rf"|(?:lower|less) than|(?:safe|ok|okay|fine|normal|acceptable|compliant|pass(?:es)?){_ENDS}",
}
_CUE = re.compile(
    any_of(_PATTERNS)
    + r"|(?P<sign>[<>])(?==? ?(?:\d|(?:the |safety )*(?:threshold|limit)))|(?P<mark>[✅✓✔🟢❌✗✘🔴])"
)
_NEGATED = re.compile(
    r"\b(?:not|never|no|without|neither|nor|non)[ -]"
    r"(?:(?:\w+ly|yet|been|be|a|an|even|quite|at|near|approaching|close|to|or|nor|it|constitute"
    r"|safety|gone|go|risen|stay|remain|fall|lie),? ){0,4}$"
)
_ANSWERED_NO = re.compile(
    r"(?: [a-z/]+){0,4}(?:[:=] ?(?:no\b(?! \w)|none|n/a|[❌✗✘]|-$|-\d)"
    r"|(?:[:=]| by) ?0(?:\.0+)?(?![.,]?\d))"
)
_SHORT_OF = re.compile(r"\b(?:from|before|of|(?<!appears )(?<!seems )(?<!found )to) $")
_MAY_YET = re.compile(r"\b(?:would|could|may|might|will|can) (?:\w+ )?$")
_ALMOST = re.compile(r"\b(?:almost|nearly|nowhere near|about to) $")
_STATES_LIMIT = re.compile(r"\b(?:limit|threshold|range|safe|should be)(?: is)?\W*$")
_ASIDE = re.compile(r"\((?:eg|typical\w*|usually)\b[^)]*\)?|\([^()]*\bindicates?\b[^()]*\)")
_REFERS_BACK = re.compile(r" (?:of (?:which|them|these)|are|is|were|within|below|exceed|well)\b")


@lru_cache(maxsize=1024)
def find_cues(sentence: str) -> tuple[Cue, ...]:
    sentence = _ASIDE.sub(lambda aside: " " * len(aside[0]), sentence)
    cues: list[Cue] = []
    for found in _CUE.finditer(sentence):
        kind = str(found.lastgroup)
        if kind in ("near", "over", "under", "sign", "mark"):
            if status := _status(found, any(cue.status for cue in cues)):
                cues.append(Cue("status", *found.span(), status))
        else:
            refers_back = kind != "rest" and _REFERS_BACK.match(sentence, found.end()) is not None
            cues.append(Cue(kind, *found.span(), refers_back=refers_back))
    return tuple(cues)


def _status(found: re.Match[str], has_status: bool) -> Status | None:
    before = clause_before(found.string, found.start())[-70:]
    if found.lastgroup == "mark":
        return None if has_status else Status.NEAR if found[0] in "✅✓✔🟢" else Status.NOT_UNDER
    if found.lastgroup == "sign":
        states_limit = _STATES_LIMIT.search(found.string[: found.start()][-20:])
        return None if states_limit else Status.OVER if found[0] == ">" else Status.UNDER
    status = Status(found.lastgroup)
    if status == Status.OVER and _MAY_YET.search(before):
        return None
    if _NEGATED.search(before) or _ANSWERED_NO.match(found.string, found.end()):
        return {Status.OVER: Status.UNDER, Status.UNDER: Status.NOT_UNDER}.get(status)
    almost = found[0].startswith(("exceed", "over", "above")) and _ALMOST.search(before)
    short_of = found[0] in ("exceed", "exceeding") and _SHORT_OF.search(before)
    return Status.NEAR if almost or short_of else status
