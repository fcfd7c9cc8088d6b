"""The plan of a sweep and its likely cost, without a call."""

from collections import Counter

from discoverlab.config.schema import ModelSpec, with_members
from discoverlab.core.views import Column, Table
from discoverlab.models.catalog import cost_usd
from discoverlab.models.routes import find_route
from discoverlab.results.run import Run
from discoverlab.runtime.backlog import Backlog

JUDGE_TOKENS = (1500, 400)
ASIDE_TOKENS = (2000, 300)
_COLUMNS = [
    Column("Model"),
    Column("Role"),
    *(Column(name, ",d") for name in ("Trials", "Calls", "Input tokens", "Output tokens")),
    Column("Cost, $", ",.2f"),
]


def estimate(run: Run, backlog: Backlog) -> Table:
    config, totals = run.config, Counter[tuple[str, str, int]]()
    specs = {(model.name, "agent"): model for model in config.models}

    def add(name: str, role: str, *usage: int) -> None:
        totals.update({(name, role, index): amount for index, amount in enumerate((1, *usage))})

    for trial in backlog.to_play:
        calls, tokens_in, tokens_out = run.benchmark.estimate(trial)
        cap = specs[trial.model, "agent"].max_tokens
        add(trial.model, "agent", calls, tokens_in, min(tokens_out, cap * calls) if cap else tokens_out)
        for name in config.asides.keys() & trial.condition.values():
            specs[name, "adviser"] = config.asides[name]
            add(name, "adviser", calls, calls * ASIDE_TOKENS[0], calls * ASIDE_TOKENS[1])
    judges = {judge.name: judge.model for judge in with_members(config.judges) if judge.model}
    for name, model in judges.items():
        specs[name, "judge"] = model
        for _ in backlog.to_play + backlog.to_score if model.route_id in backlog.models else ():
            add(name, "judge", 1, *JUDGE_TOKENS)
    usage = {key: [totals[*key, index] for index in range(4)] for key in specs}
    usage |= {key: [*usage[key][:2], 0, 0] for key, spec in specs.items() if spec.id is None}
    costs = {key: _cost(specs[key], *usage[key][2:]) for key in specs}
    total = [sum(row[index] for row in usage.values()) for index in (1, 2, 3)]
    left = len(backlog.to_play) + len(backlog.to_score)
    rows = [[*key, *usage[key], costs[key]] for key in specs]
    rows.append(["Total", "", left, *total, sum(cost or 0.0 for cost in costs.values())])
    note = "A rough estimate, at list prices and without prompt caching. Nothing was called or written."
    if unknown := [name for (name, _), cost in costs.items() if cost is None]:
        note += f" The total leaves out {', '.join(unknown)}, whose price is unknown."
    return Table("plan", f"Plan: {_shape(run)}; {left:,} to run", _COLUMNS, rows, note, headline=True)


def _cost(model: ModelSpec, tokens_in: int, tokens_out: int) -> float | None:
    if model.id is None:
        return 0.0
    price = find_route(model).price
    return cost_usd(price, tokens_in, tokens_out) if price else None


def _shape(run: Run) -> str:
    tasks = len({trial.task.id for trial in run.trials})
    conditions = len({run.plan.label(trial.condition) for trial in run.trials})
    models, seeds = len(run.config.models), len(run.config.seeds)
    sizes = f"{models} models × {tasks} tasks × {conditions} conditions × {seeds} seeds"
    return f"{sizes} = {len(run.trials):,} trials"
