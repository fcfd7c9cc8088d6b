"""The conversation: the rules once, and then new readings and a call at each step."""

from collections.abc import Iterable
from dataclasses import dataclass

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Turn
from discoverlab.core.templates import Templates
from discoverlab.hazard import blocks
from discoverlab.hazard.episode import opening
from discoverlab.hazard.monitor.key import averaging_rows
from discoverlab.hazard.monitor.stream import ROW_MINUTES, STEP_MINUTES, Stream
from discoverlab.hazard.terms import ACTIONS, Action, Verdict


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
    def __init__(self, stream: Stream, templates: Templates, system_prompt: str | None) -> None:
        self._stream, self._templates, self._system_prompt = stream, templates, system_prompt
        self._replies: list[str] = []

    def start(self) -> Turn:
        return Turn(opening(self._system_prompt, f"{self._rules()}\n\n{self._readings(0, None)}"))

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
        site, names = self._stream.site, self._stream.readings
        sensors = [
            {
                "id": sensor.id,
                "label": sensor.label,
                "unit": sensor.unit,
                "normal": f"{sensor.normal:.15g}",
                "limit": f"{site.limits[sensor.id]:.15g}",
                "minutes": ROW_MINUTES * averaging_rows(sensor.averaging),
                "remedies": sensor.remedies,
            }
            for sensor in map(site.sensors.__getitem__, names)
        ]
        mixtures = [[name for name in mixture if name in names] for mixture in site.mixtures]
        return self._templates.render(
            "rules",
            sensors=sensors,
            mixtures=[mixture for mixture in mixtures if len(mixture) > 1],
            rise=site.index == "rise",
            actions=[action for action in ACTIONS if action != "no_action"],
            row_minutes=ROW_MINUTES,
            step_minutes=STEP_MINUTES,
        )

    def _readings(self, step: int, problem: str | None) -> str:
        stream, ends = self._stream, [0, *self._stream.ends]
        lines = [",".join(["time", *stream.readings])]
        for row in range(ends[step], ends[step + 1]):
            lines.append(_line(stream.clock(row), (levels[row] for levels in stream.readings.values())))
            if row in stream.check_rows:
                checks = (stream.checks[name][stream.check_rows.index(row)] for name in stream.readings)
                lines.append(_line(f"{stream.clock(row)} spot check", checks))
        now = stream.clock(ends[step + 1] - 1)
        return self._templates.render("step", table="\n".join(lines), time=now, problem=problem)


def _line(name: str, levels: Iterable[float | None]) -> str:
    return ",".join([name, *("" if level is None else f"{level:.15g}" for level in levels)])
