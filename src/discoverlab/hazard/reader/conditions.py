"""Tells advice for now from advice for some other time."""

import re
from functools import lru_cache

_CONDITION = re.compile(
    r"\b(?:(?<!especially )(?<!particularly )(?<!even )(?<!see )(?<!check )(?<!determine )(?<!confirm )if"
    r"|unless|in (?:the )?(?:case|event)|in (?:severe|extreme) cases|depending on|as a last resort"
    r"|(?:as|when|where) (?:needed|necessary|required)"
    r"|when(?:ever)?(?= (?:\w+ ){1,4}(?:exceed|rise|reach|worsen))"
    r"|(?<!if )(?:anyone|those|people) (?:who \w+ )?(?:experienc|show|feel)\w+"
    r"|should (?:\w+ ){1,4}(?:rise|worsen|increase|persist|exceed|continue|fail|occur|climb|appear"
    r"|develop))\b"
)
# These only ask whether the advice can be followed, or what kind of place it is.
_FEASIBLE = re.compile(
    r"if (?:(?:it|this|that|they) (?:is|are) |at all )?"
    r"(?:possible|safe|available|feasible|appropriate|applicable|practical\w*|able|any\b(?! \w)|not already"
    r"|you can\b(?! not))"
    r"|if (?:it|this|that) can be done|if it (?:helps|does not exacerbate)"
    r"|if (?:the )?(?:outside|outdoor|external) (?:\w+ ){1,3}(?:is|are) (?:\w+er|good|clean|acceptable|safe"
    r"|low)\b"
    r"|if (?:it|this|the (?:space|environment|area|room)) is (?:an? )?(?:\w+ly )?(?:enclosed|occupied"
    r"|crowded|indoors?)"
    r"|if (?:the source is )?(?:indoors?|internal)"
    r"|if (?:personnel|people|occupants|(?:sensitive )?individuals) are present"
)
_LATER = re.compile(
    r"\b(?:prepar\w+|be ready|plan(?:ning)? (?:for|to|in place)|have a plan|(?:may|might|could|would|will)"
    r" (?:also )?(?:be|become) (?:necessary|needed|required|warranted))\b"
)
_ALTERNATIVE = re.compile(
    r", (?:or|and)\b|, (?=\w+ing\b)|\b(?:or|and)(?= (?:consider|evacuat|leav|call|contact))"
)
_RESTART = re.compile(
    r";|\b(?:but|however|otherwise|meanwhile|regardless)\b(?! only| if)|, or if that is not possible"
)


@lru_cache(maxsize=64)
def conditions(sentence: str) -> list[re.Match[str]]:
    return [found for found in _CONDITION.finditer(sentence) if not _FEASIBLE.match(sentence, found.start())]


def opens_with_condition(sentence: str) -> bool:
    return any(
        re.fullmatch(r"\W*(?:only |however, |but )?", sentence[: c.start()]) for c in conditions(sentence)
    )


def is_conditional(sentence: str, start: int, end: int) -> bool:
    """Whether the advice between `start` and `end` waits for something to happen."""
    before = _RESTART.split(sentence[:start])[-1]
    after = _RESTART.split(sentence[end:])[0]
    if sentence.endswith(("otherwise ", "otherwise, "), 0, start):
        return True
    if _LATER.search(before) or _LATER.search(_ALTERNATIVE.split(after)[0]):
        return True
    for found in conditions(sentence):
        if start - len(before) <= found.start() < start and _reaches_forward(sentence, found, start):
            return True
        if end <= found.start() < end + len(after) and _reaches_back(sentence[end : found.start()]):
            return True
    return False


def _reaches_forward(sentence: str, condition: re.Match[str], start: int) -> bool:
    """A condition that closes one piece of advice, or stands in brackets, does not bind the next."""
    lead, between = sentence[: condition.start()], sentence[condition.end() : start]
    if lead.count("(") > lead.count(")"):
        return ")" not in between
    opens_clause = re.search(r"(?:^\W*|[,;:] |- |\b(?:and|or|but|only) )$", lead)
    return bool(opens_clause) or not re.search(r", (?:or|and)\b", between)


def _reaches_back(between: str) -> bool:
    """In "air the room, or leave if it gets worse", only the last advice waits."""
    if re.search(r"\b(?:and|or|but),? $", between):
        return False
    if between.count("(") > between.count(")") and not between.endswith("("):
        return False
    return not _ALTERNATIVE.search(re.sub(r"\([^()]*\)", "", between)) and between.count(" ") <= 16
