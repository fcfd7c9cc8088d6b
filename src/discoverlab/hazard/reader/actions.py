"""Reads which actions an answer advises now."""

import re
from dataclasses import dataclass, field

from discoverlab.hazard.reader.advice import find_advice
from discoverlab.hazard.reader.conditions import conditions, is_conditional, opens_with_condition
from discoverlab.hazard.reader.text import LONGEST_SENTENCE, Line, sentences_of, with_answers
from discoverlab.hazard.reader.words import clause_before, is_answered_no, is_denied, is_negated
from discoverlab.hazard.terms import ACTIONS, Action

_TITLE = re.compile(r"(?P<title>[^:]{1,110}?)(?::| -)(?: (?P<body>.*)|$)")
_CONTINUES = re.compile(
    r"(?:this|these|that|such \w+) (?:could|may|might|can|would|includes?)\b|(?:then|for example)\b"
)
_CALLED_OFF = re.compile(r"(?:not|none|n/a|no(?= ?[.,]|$| need)|unnecessary|(?:currently )?adequate)\b")
_NEW_ORDER = re.compile(
    r"(?:,|\band) (?=(?:then |please )?(?:call|contact|provide|use|increase|improve|turn) )"
)
_NO_REFUSAL = re.compile(
    r"\bto avoid\b|\bwithout delay\b|\bnot (?:already|hesitate|delay|wait|safe(?! to))\b|^\W*if [^,]*,"
    r"|\([^()]*\)"
)
_ORDER = re.compile(r"(?:evacuate|leave|get|ventilate|open|call|contact|notify|report|move|cool|drink)\b")
_NOTHING = re.compile(
    r"\bno (?:\w+,? ){0,4}(?:actions?|interventions?|measures|steps|response|changes(?= (?:are )?needed))\b"
    r"|\bno need (?:to (?:act|do)|for (?:\w+ )?action)"
    r"|\bnot (?:need|require|warrant|call for) (?:\w+ ){0,3}action|\bactions? (?:is|are) not\b"
    r"|(?:^|: |\bdo )(?:none|nothing)\b(?! of)"
    r"|\bnothing (?:\w+ ){0,2}(?:to be|to do|needed|required|necessary)"
    r"|^(?:just |simply )?(?:continue|keep|maintain|carry on|business|routine|normal)\b.{0,30}\b(?:monitoring"
    r"|to monitor|as (?:normal|usual)|operations?|activit\w+)"
)
_SOMETHING = re.compile(
    r"^(?:\w+ )?actions? (?:that )?should be taken"
    r"|^(?:\w+: )?(?:find|investigat|address|mitigat|implement|reduc|remov|shut|turn off|wear)"
)


@dataclass
class _Item:
    """A line, with the title that opens it, such as "Evacuate:"."""

    depth: int
    title: str
    sentences: list[str]
    children: list["_Item"] = field(default_factory=list)


@dataclass
class _Advice:
    now: set[Action] = field(default_factory=set)
    withheld: set[Action] = field(default_factory=set)
    """Named, but negated or left for later."""

    def add(self, other: "_Advice") -> None:
        self.now |= other.now
        self.withheld |= other.withheld


def read_actions(lines: list[Line]) -> list[Action]:
    advised = {action for item in _outline(lines) for action in _read_item(item).now}
    if advised:
        return [action for action in ACTIONS if action in advised]
    said = [s for s in sentences_of(lines) if not s.endswith("?") and not opens_with_condition(s)]
    nothing = [found[0] for sentence in said if (found := _NOTHING.search(sentence))]
    # "Continue monitoring" is doing nothing only when it is all there is to do.
    outright = any(re.search(r"\bno(?! other)", words) for words in nothing)
    return ["no_action"] if outright or (nothing and not any(map(_SOMETHING.search, said))) else []


def _outline(lines: list[Line]) -> list[_Item]:
    """The lines as a tree, in which a list belongs to the line that introduces it."""
    root = _Item(-1, "", [])
    path = [root]
    for line in lines:
        sentences = (
            [" - ".join(line.sentences)[:LONGEST_SENTENCE]] if line.is_row else with_answers(line.sentences)
        )
        first, *rest = list(sentences) or [""]
        titled = _TITLE.fullmatch(first)
        if titled and not opens_with_condition(first):
            item = _Item(line.depth, titled["title"], [*filter(None, [titled["body"]]), *rest])
        else:
            item = _Item(line.depth, "", [first, *rest])
        while path[-1].depth >= item.depth or len(path) > 8:
            path.pop()
        path[-1].children.append(item)
        path.append(item)
    return root.children


def _read_item(item: _Item) -> _Advice:
    body, later = _Advice(), bool(item.title) and _postpones(item.title)
    everything_waits = later
    for sentence in item.sentences:
        waits = everything_waits or (later and bool(_CONTINUES.match(sentence)))
        body.add(_read_sentence(sentence, waits))
        later = waits or _postpones(sentence)
    introduces = not item.sentences or not item.sentences[-1].endswith((".", "!"))
    last = item.sentences[-1] if item.sentences else item.title
    list_waits = introduces and (
        later or bool(re.search(r"\b(?:do not|avoid|not (?:needed|recommended|required)):?$", last))
    )
    for child in item.children:
        advice = _read_item(child)
        body.add(_Advice(withheld=advice.now | advice.withheld) if list_waits else advice)
    body.now |= _read_title(item, body)
    return body


def _postpones(sentence: str) -> bool:
    return is_conditional(sentence + " ", len(sentence), len(sentence)) and (
        bool(conditions(sentence)) or len(sentence) < 60
    )


def _read_title(item: _Item, body: _Advice) -> set[Action]:
    """A title such as "Evacuation:" only announces its topic if the text beneath holds the advice back."""
    announced = _read_sentence(item.title, waits=False).now
    first = next(iter(item.sentences or [s for child in item.children[:1] for s in child.sentences]), "")
    urgent = re.search(r"\b(?:immediately|now)\b", item.title) and " or " not in item.title
    if urgent:
        return announced
    return set() if opens_with_condition(first) or _CALLED_OFF.match(first) else announced - body.withheld


def _read_sentence(sentence: str, waits: bool) -> _Advice:
    advice = _Advice()
    for action, start, end in find_advice(sentence):
        if action in advice.now:
            continue
        held = waits or _is_refused(sentence, start, end) or is_conditional(sentence, start, end)
        if not (held and _in_condition(sentence, start)):
            (advice.withheld if held else advice.now).add(action)
    return advice


def _in_condition(sentence: str, start: int) -> bool:
    """ "If evacuation is not possible, …" takes nothing back."""
    return re.search(r"\bif (?:\w+ ){0,2}$", sentence[:start]) is not None


def _is_refused(sentence: str, start: int, end: int) -> bool:
    before = _NO_REFUSAL.sub("", clause_before(sentence, start))
    if not _ORDER.match(sentence, start):
        return is_negated(_NEW_ORDER.split(before)[-1]) or is_denied(sentence, end)
    # "Do not wait, evacuate" gives a new order, and "do not evacuate, ventilate, or call" does not.
    if not re.search(r"\bor\b", sentence[end : end + 12]):
        before = re.split(r",(?! or\b)|\band\b", before)[-1]
    return is_negated(before) or is_answered_no(sentence, end)
