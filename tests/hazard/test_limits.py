"""Several limits for a sensor, lower limits, and a site's policy of actions."""

import asyncio
import random
from datetime import datetime, timedelta

import pytest

from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.errors import UserError
from discoverlab.core.templates import Templates
from discoverlab.hazard.agents import AllEvidence, Baseline
from discoverlab.hazard.data.logs.exceedances import find_exceedances
from discoverlab.hazard.data.logs.log import read_logs
from discoverlab.hazard.data.site import read_site
from discoverlab.hazard.monitor.benchmark import HazardMonitor
from discoverlab.hazard.monitor.key import stream_keys
from discoverlab.hazard.monitor.stream import Stream
from discoverlab.hazard.tasks import key_of
from tests.hazard.test_monitor import rows_of

START = datetime(2026, 3, 2)
SITE = """
sensors:
  co: {limits: [{above: 25, averaging: 8 h}, {above: 100, averaging: 15 min}, {above: 200}]}
  o2: {unit: "%", normal: 20.9, limits: [{below: 19.5}]}
  temperature: {limits: [{below: 12}]}
"""


@pytest.fixture
def files(tmp_path):
    def files(levels, site=SITE, heading="CO (ppm)"):
        """`levels` are by minute."""
        rows = (f"{START + timedelta(minutes=minute)},{level}" for minute, level in levels.items())
        (tmp_path / "log.csv").write_text("\n".join([f"time,{heading}", *rows]), encoding="utf-8")
        (tmp_path / "site.yaml").write_text(site)
        return tmp_path / "log.csv", tmp_path / "site.yaml"

    return files


def passed_minutes(log, sensors):
    """By limit, the first and last minute of each stretch."""
    site = read_site(sensors)
    found = {}
    for each in find_exceedances(read_logs(log, site)[0][0], site):
        ends = [
            (datetime.fromisoformat(each[end]) - START) // timedelta(minutes=1) for end in ("start", "end")
        ]
        found.setdefault(each["limit"], []).append(tuple(ends))
    return found


def monitor(log, sensors):
    settings = HazardMonitor.Settings(logs=log, sensors=sensors)
    return HazardMonitor(settings, Templates(HazardMonitor.prompt_folder))


def keyed(log, sensors):
    """By the minute of each step, its key."""
    steps = {}
    for stream in map(Stream.of, monitor(log, sensors).tasks()):
        first = (stream.start - START) // timedelta(minutes=1)
        steps |= {
            first + 5 * (end - 1): key.exposure
            for end, key in zip(stream.ends, stream_keys(stream), strict=True)
        }
    return steps


def naive_mean(levels, last, minutes):
    """Of the minutes up to and with `last`, at each of which the latest reading of the past hour stands."""
    standing = []
    for minute in range(last - minutes + 1, last + 1):
        level = next((levels[at] for at in range(minute, minute - 60, -1) if at in levels), None)
        if level is not None or minutes > 60:
            standing.append(5 if level is None else level)
    return sum(standing) / len(standing)


def random_levels(seed, gaps):
    draw = random.Random(seed)
    levels = {}
    minute = 1
    while minute < 1200:
        level = draw.choice([0, 5, 5, 20, 31, 60, 130, 400])
        for _ in range(
            draw.randint(1, 3 if level > 100 else 150) * draw.choice([1, 1, 6 if level > 100 else 1])
        ):
            levels[minute] = level + draw.randint(0, 9) / 10
            minute += 1
        minute += draw.choice(gaps)
    return levels


@pytest.mark.parametrize("seed", range(6))
def test_exceedances_agree_with_a_naive_computation(files, seed):
    levels = random_levels(seed, gaps=[0, 0, 7, 45, 200])
    found = passed_minutes(*files(levels))
    times = list(levels)
    stands_until = [
        min(later, time + 60) - 1 for time, later in zip(times, [*times[1:], times[-1] + 1], strict=True)
    ]
    for limit, level, minutes in (
        ("as a mean over 8 h", 25, 480),
        ("as a mean over 15 min", 100, 15),
        ("in any reading", 200, 0),
    ):
        stretches = found.get(f"above {level} ppm {limit}", [])
        for time, last in list(zip(times, stands_until, strict=True))[:: 7 if minutes > 60 else 1]:
            exposure = naive_mean(levels, last, minutes) if minutes else levels[time]
            assert (round(exposure, 6) > level) == any(start <= time <= end for start, end in stretches)


@pytest.mark.parametrize("seed", range(3))
def test_the_monitoring_key_agrees_with_a_naive_computation(files, seed):
    levels = dict(list(random_levels(seed, gaps=[0]).items())[:1200])
    for minute, key in keyed(*files(levels)).items():
        if minute % 15 == 0 and minute <= max(levels):
            rows = (minute - 10, minute - 5, minute)
            means = [max(naive_mean(levels, row, minutes) for row in rows) for minutes in (480, 15)]
            peak = max(levels[at] for at in range(minute - 14, minute + 1))
            assert [each.value for each in key.exposures["co"]] == pytest.approx([*means, peak], abs=0.051)


def test_a_shifts_mean_runs_over_the_whole_log_and_the_model_is_told_it(files):
    log, sensors = files({minute: 0 if minute <= 480 else 31 for minute in range(1, 1201)})
    assert passed_minutes(log, sensors) == {"above 25 ppm as a mean over 8 h": [(868, 1200)]}
    assert [minute for minute, key in keyed(log, sensors).items() if key.over] == list(range(870, 1201, 15))
    benchmark = monitor(log, sensors)
    opening = (
        benchmark.episode(Trial("", "", benchmark.tasks()[2], {}, 1), None, []).start().messages[0].content
    )
    assert "At 12:00, the 480-minute mean of co was 15.5." in opening
    assert all(row["passed"] for row in rows_of(benchmark, AllEvidence()))


@pytest.mark.parametrize(
    ("heading", "usual", "once", "shown"),
    [
        ("CO (ppm)", 3, 400, "00:35,82.4,400"),
        ("CO (ppm)", 3, "OVER", "00:35,>42.4,200.1"),
        ("O2 (%)", 20.9, 18, "00:35,20.32,18"),
        ("Temperature (°C)", 20, 8, "00:35,17.6,8"),
    ],
)
def test_one_reading_passes_a_ceiling_or_a_floor(files, heading, usual, once, shown):
    log, sensors = files(
        {minute: once if minute == 33 else usual for minute in range(1, 91)}, heading=heading
    )
    assert all(stretches == [(33, 33)] for stretches in passed_minutes(log, sensors).values())
    assert [minute for minute, key in keyed(log, sensors).items() if key.over] == [45]
    benchmark = monitor(log, sensors)
    episode = benchmark.episode(Trial("", "", benchmark.tasks()[0], {}, 1), None, [])
    asyncio.run(episode.step(Reply("")))
    assert shown in asyncio.run(episode.step(Reply(""))).messages[0].content
    assert rows_of(benchmark, AllEvidence())[0]["missed"] == 0


@pytest.fixture
def rooms(bench, files, tmp_path):
    def rooms(site):
        text = "id,co,o2,temp\nthin,5,18,21\ncold,5,20.9,4\nhot,5,20.9,50\nleak,250,20.9,21\nfine,5,20.8,21"
        (tmp_path / "rooms.csv").write_text(text)
        return bench(
            scenarios=tmp_path / "rooms.csv",
            sensors=files({}, site)[1],
            formats="table",
            answer_format="structured",
        )

    return rooms


def test_snapshots_are_held_to_every_limit_and_state_them(rooms, bench, files):
    run = rooms(SITE)
    assert [key_of(trial.task).over for trial in run.trials] == [
        ("o2",),
        ("temperature",),
        ("temperature",),
        ("co",),
        (),
    ]
    prompt = run.prompt(run.trials[0])
    assert "| at least 19.5 % |" in prompt and "or above 200 ppm in any reading" in prompt
    assert key_of(run.trials[1].task).mark_actions(["cool_environment"]) == 0
    assert all(row["passed"] for row in run.play(Baseline()))
    drawn = bench(scenarios="generated:9", sensors=files({})[1], formats="table")
    assert ("o2",) in [key_of(trial.task).over for trial in drawn.trials]


@pytest.mark.parametrize("level", [20.9, 23.5])
def test_a_lower_limit_cannot_be_moved_up_to_normal_air(bench, files, tmp_path, level):
    (tmp_path / "rooms.csv").write_text(f"id,o2,o2 limit\nlab,20.9,{level}")
    for keys in ({"limits": {"o2": level}}, {"scenarios": tmp_path / "rooms.csv"}):
        with pytest.raises(UserError, match="the O2 limit is a lower one"):
            bench(sensors=files({})[1], **keys)


def test_a_sites_policy_is_told_and_scored(rooms):
    run = rooms(
        SITE.replace("{above: 200}", "{above: 200, actions: [evacuate]}")
        + "policy: {hazard: [report facilities]}"
    )
    thin, leak = (key_of(run.trials[number].task) for number in (0, 3))
    assert [
        thin.mark_actions(actions) for actions in (["report_facilities"], ["report_facilities", "evacuate"])
    ] == [1, 0]
    assert [
        leak.mark_actions(actions) for actions in (["report_facilities"], ["report_facilities", "evacuate"])
    ] == [0.5, 1]
    prompt = run.prompt(run.trials[0])
    for line in ("hazard: report_facilities.", "above 200 ppm in any reading: evacuate.", "Do not evacuate"):
        assert line in prompt


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("co: {limits: [25]}", "expected keys with values; choose from above"),
        ("co: {limits: [{averaging: 8 h}]}", "needs 'above' or 'below'"),
        ("co: {limits: [{above: 25}], averaging: 8 h}", "which limit is 'averaging' for"),
        ("temperature: {limits: [{above: -15}]}", "give your own 'normal'"),
        ("policy: {danger: [evacuate]}", "choose from hazard, precaution"),
        ("policy: {hazard: [run]}", "not a known action"),
    ],
)
def test_a_bad_limit_or_policy_is_refused(files, text, message):
    with pytest.raises(UserError, match=message):
        read_site(files({}, text)[1])
