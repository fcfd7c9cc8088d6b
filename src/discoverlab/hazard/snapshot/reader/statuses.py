"""Reads what an answer says of the sensors: their statuses in Q1, and which of them decide in Q2."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from discoverlab.hazard.sensors import AIRBORNE
from discoverlab.hazard.snapshot.reader.cues import Cue, Status, find_cues
from discoverlab.hazard.snapshot.reader.text import Line, sentences_of, with_answers
from discoverlab.hazard.snapshot.reader.words import CONTRAST, sensors_in, stated

REST = "rest"
"""Stands for every sensor that has no status of its own."""
MIXTURE = re.compile(
    r"\b(?:index|sum|combined|combination|cumulative\w*|together|jointly|mixture|total(?! voc| volatile))\b"
    r"|\be ?=|σ"
)
NOBODY = "nobody"
"""Gets the statuses whose sensors could not be told."""
_CLAUSE_END = re.compile(rf";|{CONTRAST}")
_EXCEPT = re.compile(r"\b(?:except|exception of|apart from|aside from|other than|besides)\b")
_CORRECTION = re.compile(r"\b(?:correction|re-?examin\w+|i was wrong|on second|wait|actually)\b")
_ONLY = re.compile(r"\b(?:only|sole)\b(?! (?:slightly|just|marginally|barely|by|\d))")
_POINTS_AHEAD = re.compile(
    r"(?::| -|\b(?:is|are|was|were|by|for|in|to|namely))(?: the| fine| relative)* $"
    r"|(?:threshold|limit)s(?: \(|, )$|exceeded, $"
)
_READINGS = re.compile(
    r"\b(?:(?:reading|sensor|value|level|measurement|parameter|limit|threshold)s?|index)\b"
)
_JOINT = re.compile(r"\b(?:approach\w*|near\w*|close|elevated|raised|high|decid\w+|driv\w+)\b")


def read_statuses(lines: list[Line], sensors: Sequence[str]) -> tuple[list[str], list[str], bool]:
    """The sensors said to be over their limits, those said to be under, and whether that is sure.

    There are endless ways to say that a reading is fine. So where an answer compares any reading with its
    limit, a sensor that it covers without calling it over is taken to be under.
    """
    claims = _read_claims(lines)
    cued = {cue.kind for sentence in sentences_of(lines) for cue in find_cues(sentence)}
    if any("air quality" in sentence for sentence in sentences_of(lines)):
        cued |= {*AIRBORNE}
    over = []
    under = []
    sure = True
    for sensor in sensors:
        said = claims.get(sensor) or claims.get(REST, set())
        sure &= bool(said or cued & {"rest", "all"}) and not said >= {Status.OVER, Status.UNDER}
        if not said and "status" in cued and cued & {sensor, "rest", "all"}:
            said = {Status.UNDER}
        if Status.OVER in said or said == {Status.NOT_UNDER}:
            over.append(sensor)
        # Models write "exceeds … and is approaching", so being near does not contradict being over.
        if Status.UNDER in said or (Status.NEAR in said and Status.OVER not in said):
            under.append(sensor)
    lost = not over and Status.OVER in claims.get(NOBODY, ())
    return over, under, sure and "status" in cued and not lost


def read_reasons(lines: list[Line]) -> tuple[list[str], bool]:
    """The sensors given as reasons for concern, and whether the readings are cited at all."""
    said = [sentence for sentence in sentences_of(lines) if not sentence.endswith("?")]
    mentioned = {name for sentence in said for name in sensors_in(sentence)}
    claims = _read_claims(lines)
    # Where nothing is over, sensors that are under their limits can still be the reason.
    alone = not any(Status.OVER in claims.get(name, ()) for name in mentioned)
    joint = {
        name for s in said if alone and (MIXTURE.search(s) or _JOINT.search(s)) for name in sensors_in(s)
    }
    named = [name for name in mentioned if claims.get(name) != {Status.UNDER} or name in joint]
    return named, bool(mentioned) or any(map(_READINGS.search, said))


def _read_claims(lines: list[Line]) -> dict[str, set[Status]]:
    """The statuses given to each sensor, and to `REST`."""
    claims = _Claims()
    for line in lines:
        claims.read_line(line)
    return dict(claims.said)


class _Claims:
    """Gives each status in a text to the sensors that it is about."""

    def __init__(self) -> None:
        self.said: dict[str, set[Status]] = defaultdict(set)
        self.subject: list[str] = []
        """What a clause is about if it does not say."""
        self.heading: tuple[Status, int] | None = None
        """The status and depth of a line such as "Over the limit:", for the items beneath it."""
        self.just_under: set[str] = set()
        """The sensors that this sentence or row has put under their limits."""

    def add(self, subjects: Sequence[str], status: Status) -> None:
        for subject in subjects or [NOBODY]:
            # "Within, but above the WHO guideline" goes on to another yardstick.
            aside = status == Status.OVER and subject in self.just_under
            self.said[subject].add(Status.NOT_UNDER if aside else status)
            if status == Status.UNDER and subject != REST:
                self.just_under.add(subject)

    def read_line(self, line: Line) -> None:
        sentences = [stated(sentence) for sentence in with_answers(line.sentences)]
        statuses = {status for sentence in sentences for status in _statuses(sentence)}
        sensors = list(dict.fromkeys(name for sentence in sentences for name in sensors_in(sentence)))
        self.just_under.clear()
        if self.heading and line.depth <= self.heading[1]:
            self.heading = None
        introduces = line.is_heading or line.sentences[-1].endswith(":")
        if introduces and not sensors and (statuses or not line.depth):
            self.subject = []
            if statuses == {Status.OVER} and any(cue.kind == "none" for cue in find_cues(sentences[-1])):
                statuses = {Status.UNDER}  # "None exceeds its limit:"
            self.heading = (statuses.pop(), line.depth) if len(statuses) == 1 else None
        elif self.heading and sensors and not statuses:
            self.subject = sensors
            self.add(sensors, self.heading[0])
        elif line.is_row:
            self._read_row(sentences, sensors)
        else:
            for sentence in sentences:
                self._read_sentence(sentence)

    def _read_row(self, cells: list[str], sensors: list[str]) -> None:
        """A row is about its first sensor, whatever its remarks mention."""
        self.subject = []
        if cells and not MIXTURE.search(cells[0]):
            for cell in cells:
                for status in _statuses(MIXTURE.split(cell)[0]):
                    self.add(sensors_in(cells[0]) or sensors[:1], status)

    def _read_sentence(self, sentence: str) -> None:
        self.just_under.clear()
        # A group that has its status is done with: what follows is a remark on the whole.
        if self.subject == [REST] or (len(self.subject) > 1 and self.said.keys() >= {*self.subject}):
            self.subject = []
        if _CORRECTION.search(sentence) and _statuses(sentence):
            for subject in sensors_in(sentence)[:1] or self.subject:
                self.said.pop(subject, None)
        # A mixture that is over its limit does not put its parts over theirs.
        single, *mixture = MIXTURE.split(sentence, maxsplit=1)
        for clause in _CLAUSE_END.split(single):
            rule, *exception = _EXCEPT.split(clause, maxsplit=1)
            if exception:
                self._read_exception(rule, exception[0])
            else:
                self._read_clause(rule)
        if mixture:
            self.subject = []

    def _read_exception(self, rule: str, exception: str) -> None:
        """As in "all are fine except CO", "all except CO are fine" and "apart from CO, all are fine"."""
        cues = find_cues(exception)
        end = next((cue.start for cue in cues if not cue.is_sensor), len(exception))
        excepted = sensors_in(exception[:end])
        if not _statuses(rule):
            end = next((cue.start for cue in cues if cue.kind in ("all", "rest", "none")), end)
            rule = f"{rule} {exception[end:]}"
            exception = exception[:end]
        general = self._read_clause(rule)
        self.subject = []
        if not self._read_clause(exception) and general in ({Status.UNDER}, {Status.OVER}):
            self.add(excepted, Status.NOT_UNDER if Status.UNDER in general else Status.UNDER)

    def _read_clause(self, clause: str) -> set[Status]:
        said = set()
        for subjects, cue, none_of in self._pairs(clause):
            # "None is near its limit" tells nothing of being over it.
            if cue.status and (cue.status == Status.OVER or not none_of):
                status = Status.UNDER if none_of else cue.status
                self.add(subjects, status)
                said.add(status)
                if status == Status.OVER and _ONLY.search(clause, 0, cue.start):
                    self.add([REST], Status.UNDER)
        return said

    def _pairs(self, clause: str) -> Iterator[tuple[list[str], Cue, bool]]:
        """Each status with its subjects, and whether it is said of none of them.

        The subjects stand before the status or, as in "over the limit: CO", after it.
        """
        cues = find_cues(clause)
        inherited = self.subject
        named = False
        none_of = False
        ahead: Cue | None = None
        for previous, cue, following in zip([None, *cues], cues, [*cues[1:], None], strict=False):
            if cue.is_sensor:
                listed = named and previous is not None and previous.is_sensor
                self.subject = list(dict.fromkeys([*self.subject, cue.kind])) if listed else [cue.kind]
                # "None of the others (CO2, VOC) exceeds its limit"
                spelt_out = previous is not None and previous.kind in ("none", "rest")
                none_of = (
                    none_of and (listed or (spelt_out and "(" in clause[: cue.start]))
                ) or clause.endswith(("neither ", "none of "), 0, cue.start)
                named = True
                if ahead:
                    yield [cue.kind], ahead, False
            elif cue.status:
                ahead = (
                    cue
                    if (ahead or not named) and not none_of and _points_at(clause, cue, following)
                    else None
                )
                if not ahead:
                    yield self.subject, cue, none_of
            elif cue.kind == "some":
                self.subject = self.subject if previous else []
            else:
                if not (named and cue.refers_back):
                    self.subject = inherited if cue.refers_back and len(inherited) > 1 else [REST]
                    named = False
                    ahead = None
                    inherited = []
                none_of = cue.kind == "none" or (
                    cue.kind == "rest" and previous is not None and previous.kind == "none"
                )


def _statuses(text: str) -> list[Status]:
    return [cue.status for cue in find_cues(text) if cue.status]


def _points_at(clause: str, status: Cue, following: Cue | None) -> bool:
    if following is None or not following.is_sensor:
        return False
    is_bullet = status.start == 0 and not clause[0].isalpha()  # a tick or a cross
    return is_bullet or _POINTS_AHEAD.search(clause, status.start, following.start) is not None
