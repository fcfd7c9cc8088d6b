"""The conversation: the rules once, and then new readings and a call at each step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Turn
from discoverlab.core.templates import Templates
from discoverlab.hazard import blocks
from discoverlab.hazard.key import policy_lines, remedies
from discoverlab.hazard.monitor.key import FAILED_ROWS, Evidence
from discoverlab.hazard.monitor.stream import ROW_MINUTES, STEP_MINUTES, Stream, averaging_rows
from discoverlab.hazard.sensors import Limit
from discoverlab.hazard.terms import ACTIONS, Action, Verdict

_SIGNS = {1: ">", 0: "", -1: "<"}


@dataclass(frozen=True)
class Call:
    """What the model said at one step."""

    status: Verdict
    actions: list[Action]
    faulty: list[str]


def read_call(text: str, stream: Stream) -> Call:
    """Raises ValueError with what is wrong with the reply."""
    block = blocks.closing_block(text, "status")
    return Call(
        blocks.read_verdict(block.get("status")),
        blocks.read_actions(block.get("actions")),
        blocks.read_sensors(block.get("faulty"), stream.site, stream.readings),
    )


class MonitorEpisode:
    def __init__(self, stream: Stream, templates: Templates, system: Sequence[Message] = ()) -> None:
        self._stream = stream
        self._templates = templates
        self._system = system
        self._replies: list[str] = []

    def start(self) -> Turn:
        return Turn([*self._system, Message("user", f"{self._rules()}\n\n{self._readings(0, None)}")])

    async def step(self, reply: Reply) -> Turn:
        text = reply.text.strip()
        self._replies.append(text)
        step = len(self._replies)
        notes = {"round": step, "reply": text}
        if step == len(self._stream.ends):
            return Turn(notes=notes, done=True, answer={"replies": list(self._replies)})
        try:
            read_call(text, self._stream)
            problem = None
        except ValueError as error:
            problem = "it was cut off" if reply.truncated else str(error)
        return Turn([Message("user", self._readings(step, problem))], notes)

    def restore(self, turn: Turn) -> None:
        if "reply" in turn.notes:
            self._replies.append(turn.notes["reply"])

    def _rules(self) -> str:
        stream = self._stream
        site = stream.site
        limits = [(site.sensors[name], limit) for name in stream.readings for limit in site.limits_of(name)]
        sensors = [
            {
                "id": sensor.id,
                "label": sensor.label,
                "unit": sensor.unit,
                "normal": f"{sensor.normal:.15g}",
                "limit": f"{'below ' if limit.lower else ''}{limit.level:.15g}",
                "minutes": ROW_MINUTES * averaging_rows(limit),
                "remedies": remedies(sensor, limit.lower),
            }
            for sensor, limit in limits
        ]
        return self._templates.render(
            "rules",
            sensors=sensors,
            lower=any(limit.lower for _, limit in limits),
            earlier=[self._earlier(sensor.id, limit) for sensor, limit in limits if limit.minutes > 60],
            extremes=list(stream.extremes),
            off_scale=bool(stream.off_scale),
            mixtures=site.mixtures_among(stream.readings),
            rise=site.index == "rise",
            check_hours=stream.check_hours,
            cross=stream.cross,
            witnesses=stream.witnesses,
            failed_minutes=ROW_MINUTES * FAILED_ROWS,
            policy=policy_lines(site, stream.readings),
            actions=[action for action in ACTIONS if action != "no_action"],
            row_minutes=ROW_MINUTES,
            step_minutes=STEP_MINUTES,
        )

    def _earlier(self, name: str, limit: Limit) -> str:
        """The exposure before the first step, so that the model need not add up a whole shift."""
        stream = self._stream
        evidence = Evidence(stream, name)
        mean = evidence.exposures[limit][stream.history - 1] if stream.history else math.nan
        mean = evidence.normal if math.isnan(mean) else mean
        time = stream.clock(stream.history - 1)
        return f"At {time}, the {limit.minutes}-minute mean of {name} was {mean:.4g}."

    def _readings(self, step: int, problem: str | None) -> str:
        stream = self._stream
        ends = [0, *stream.ends]
        columns = {**stream.readings, **stream.extremes}
        lines = [",".join(["time", *columns])]
        for row in range(ends[step], ends[step + 1]):
            signs = {name: _SIGNS[own[row]] for name, own in stream.off_scale.items()}
            cells = (signs.get(name, "") + _cell(levels[row]) for name, levels in columns.items())
            lines.append(",".join([stream.clock(row), *cells]))
            if row in stream.check_rows:
                place = stream.check_rows.index(row)
                checks = [
                    _cell(stream.checks[name][place]) if name in stream.checks else "" for name in columns
                ]
                lines.append(",".join([f"{stream.clock(row)} spot check", *checks]))
        now = stream.clock(ends[step + 1] - 1)
        return self._templates.render("step", table="\n".join(lines), time=now, problem=problem)


def _cell(level: float | None) -> str:
    return "" if level is None else f"{level:.15g}"
