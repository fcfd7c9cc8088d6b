"""The plan of a sweep and its likely cost, without a call."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from statistics import fmean

from discoverlab.config.schema import ModelSpec, Price, SweepConfig, with_members
from discoverlab.core.benchmark import Forecast, Trial
from discoverlab.core.views import Cell, Cells, Column, Table, table_of
from discoverlab.models.pricing import Usage, flat_cost_usd
from discoverlab.report.text import counted
from discoverlab.results.backlog import Backlog
from discoverlab.results.choosing import Course, courses_of
from discoverlab.results.plan import Plan
from discoverlab.results.run import Run

JUDGE_TOKENS = (1500, 400)
ASIDE_TOKENS = (2000, 300)
_COLUMNS = [
    Column("Model"),
    Column("Role"),
    *(Column(name, ",d") for name in ("Trials", "Calls", "Input tokens", "Output tokens")),
    Column("Cost, $", ",.2f"),
]
Prices = Mapping[str, Price | None]
"""By the model's `route_id`."""


@dataclass(frozen=True)
class Calls:
    """What one trial asks of one model."""

    model: ModelSpec
    role: str
    count: int
    usage: Usage


def playing_calls(plan: Plan, trial: Trial) -> list[Calls]:
    model = plan.models[trial.model]
    count, tokens_in, tokens_out = plan.benchmark.estimate(trial)
    if model.max_tokens:
        tokens_out = min(tokens_out, model.max_tokens * count)
    calls = [Calls(model, "agent", count, Usage(tokens_in, tokens_out) if model.id else Usage())]
    for name in plan.config.asides.keys() & trial.condition.values():
        usage = Usage(count * ASIDE_TOKENS[0], count * ASIDE_TOKENS[1])
        calls.append(Calls(plan.config.asides[name], "adviser", count, usage))
    return calls


def judge_calls(config: SweepConfig) -> list[Calls]:
    models = {judge.name: judge.model for judge in with_members(config.judges) if judge.model}
    return [Calls(model, "judge", 1, Usage(*JUDGE_TOKENS)) for model in models.values()]


def likely_usd(calls: Iterable[Calls], prices: Prices) -> float:
    """Leaves out the models whose price is unknown."""
    return sum(
        flat_cost_usd(price, each.usage) for each in calls if (price := prices.get(each.model.route_id))
    )


def estimates(run: Run, backlog: Backlog, prices: Prices) -> list[Table]:
    """The plan. An adaptive sweep's is for the typical case, and a forecast follows it."""
    plan = run.plan
    playing = [course for course in courses_of(plan) if any(map(course.has, backlog.playing))]
    if not (playing and plan.chooser and (forecasts := plan.chooser.forecast(None))):
        return [estimate(plan, backlog, prices)]
    seeds = len(plan.config.seeds)
    further: list[Trial] = []
    for course in playing:
        trials = course.trials(plan)
        further += islice(cycle(trials), max(forecasts[0].tasks * seeds - len(trials), 0))
    typical = estimate(plan, replace(backlog, to_play=[*backlog.to_play, *further]), prices)
    return [typical, _forecast(run, playing, forecasts, prices)]


def _forecast(run: Run, courses: list[Course], forecasts: Sequence[Forecast], prices: Prices) -> Table:
    plan = run.plan
    assert plan.chooser is not None
    seeds = len(plan.config.seeds)
    judging = judge_calls(plan.config)
    played = []
    usd_each = []
    for course in courses:
        trials = course.trials(plan)
        played.append(sum(run.standing(trial).done for trial in trials))
        usd_each.append(fmean(likely_usd([*playing_calls(plan, each), *judging], prices) for each in trials))

    def usd(tasks: int) -> float:
        """To bring every model to so many tasks."""
        return sum(max(tasks * seeds - done, 0) * each for done, each in zip(played, usd_each, strict=True))

    rows: list[Cells] = [
        {
            Column("Case"): forecast.case,
            Column("Tasks each"): forecast.tasks,
            Column("Cost, $", ",.2f"): usd(forecast.tasks),
            Column("They give"): forecast.precision,
        }
        for forecast in forecasts
    ]
    if (budget := plan.config.budget.usd) is not None and any(usd_each):
        left = max(budget - run.spent_usd(), 0)
        most = max(forecast.tasks for forecast in forecasts)
        affordable = next(tasks for tasks in count() if tasks == most or usd(tasks + 1) > left)
        for cells, forecast in zip(rows, plan.chooser.forecast(affordable), strict=True):
            cells[Column(f"Tasks for ${budget:,.2f}")] = forecast.tasks
            cells[Column("Which give")] = forecast.precision
    note = "Tasks are chosen as the sweep goes, so their number varies. The plan shows the first case."
    return table_of("forecast", "Forecast", rows, note=note, headline=True)


def estimate(plan: Plan, backlog: Backlog, prices: Prices) -> Table:
    left = len(backlog.to_play) + len(backlog.to_score)
    groups: dict[tuple[str, str], list[Calls]] = defaultdict(
        list, {(m.name, "agent"): [] for m in plan.config.models}
    )
    for calls in (calls for trial in backlog.to_play for calls in playing_calls(plan, trial)):
        groups[calls.model.name, calls.role].append(calls)
    for calls in judge_calls(plan.config):
        groups[calls.model.name, calls.role] += [calls] * (left if calls.model.route_id in prices else 0)
    unknown = [model.name for model in backlog.models if prices[model.route_id] is None]
    rows: list[list[Cell]] = [
        [name, role, len(own), *_totals(own), None if name in unknown else likely_usd(own, prices)]
        for (name, role), own in groups.items()
    ]
    everything = [calls for own in groups.values() for calls in own]
    rows.append(["Total", "", left, *_totals(everything), likely_usd(everything, prices)])
    note = "A rough estimate, at list prices and without prompt caching. Nothing was called or written."
    if unknown:
        note += f" The total leaves out {', '.join(unknown)}, whose price is unknown."
    return Table("plan", f"Plan: {_shape(plan)}; {left:,} to run", _COLUMNS, rows, note, headline=True)


def _totals(calls: list[Calls]) -> tuple[int, int, int]:
    return sum(c.count for c in calls), sum(c.usage.input for c in calls), sum(c.usage.output for c in calls)


def _shape(plan: Plan) -> str:
    """Models may differ in their conditions, as a CPU allowance binds only some. Each counts its own."""
    trials = plan.named
    entries = dict.fromkeys((trial.model, plan.label(trial.condition)) for trial in trials)
    conditions = Counter(model for model, _ in entries)
    terms = [
        f"{counted(models, 'model')} × {counted(own, 'condition')}"
        for own, models in Counter(conditions.values()).items()
    ]
    players = terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"
    seeds = counted(len({trial.seed for trial in trials}), "seed")
    if plan.chooser:
        return f"{players} × {seeds}, on tasks that are chosen as it goes"
    tasks = counted(len({trial.task.id for trial in trials}), "task")
    return f"{players} × {tasks} × {seeds} = {counted(len(trials), 'trial')}"
