"""The plan of an adaptive sweep, which grows as the benchmark's `Chooser` reads the results.

The plan in the run folder is the only record of what was chosen, so a resume goes on from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import ADAPTIVE, Condition, Rows, Task, Trial
from discoverlab.results.plan import Plan
from discoverlab.results.rows import entry_name
from discoverlab.results.run import Run
from discoverlab.results.store import Store


@dataclass(frozen=True)
class Course:
    """One model under one condition. Its own results decide which tasks it plays."""

    model: ModelSpec
    condition: Condition

    def has(self, trial: Trial) -> bool:
        return trial.model == self.model.name and trial.condition == self.condition

    def trials(self, plan: Plan) -> list[Trial]:
        """In the order in which they were chosen."""
        return [trial for trial in plan.named if self.has(trial)]

    def rows(self, run: Run) -> Rows:
        return [run.standing(trial).row for trial in self.trials(run.plan)]


def courses_of(plan: Plan) -> list[Course]:
    """There are none if the sweep is not adaptive."""
    if plan.chooser is None:
        return []
    return [Course(model, condition) for model, condition in plan.players]


def adaptive_plan(folder: Path, draft: Plan, stored: Plan | None) -> Plan:
    """What earlier launches chose for these models and conditions, and what their results call for now."""
    store = Store(folder, draft)
    held = stored.tasks if stored else []
    for course in courses_of(draft):
        earlier = _chosen_earlier(draft, course, stored.trials if stored else [])
        trials = [trial for task in earlier for trial in _trials_of(store.plan, course, task)]
        store.replan(with_trials(store.plan, trials))
        while trials := further_trials(store, course, held):
            store.replan(with_trials(store.plan, trials))
    return store.plan


def _chosen_earlier(draft: Plan, course: Course, stored: Sequence[Trial]) -> list[Task]:
    """A trial counts only if nothing that shapes it has changed since."""
    tasks = {}
    for trial in stored:
        if trial.task.id in tasks or trial.model != course.model.name or not trial.task.labels.get(ADAPTIVE):
            continue
        if trial.id == draft.identify(course.model, trial.task, course.condition, trial.seed):
            tasks[trial.task.id] = trial.task
    return list(tasks.values())


def further_trials(run: Run, course: Course, held: Sequence[Task] = ()) -> list[Trial]:
    """Those that the course's results call for, and that the plan lacks. Making a task may take seconds."""
    plan = run.plan
    assert plan.chooser is not None
    trials = []
    for key in plan.chooser.next_tasks(course.rows(run)):
        task = plan.chooser.make_task(key, [*plan.tasks, *held], plan.config.dry_run)
        trials += _trials_of(plan, course, replace(task, labels=task.labels | {ADAPTIVE: True}))
    return trials


def _trials_of(plan: Plan, course: Course, task: Task) -> list[Trial]:
    task = next((each for each in plan.tasks if each == task), task)  # so that the folder holds it once
    model, condition = course.model, course.condition
    return [
        Trial(plan.identify(model, task, condition, seed), model.name, task, condition, seed)
        for seed in plan.config.seeds
    ]


def with_trials(plan: Plan, trials: Sequence[Trial]) -> Plan:
    """Each joins the end of its course, so the plan's order does not depend on which model was quicker."""
    named = [*plan.named, *trials]
    in_order = [trial for course in courses_of(plan) for trial in named if course.has(trial)]
    ids = {trial.id for trial in trials}
    kept = [trial for trial in plan.trials[len(plan.named) :] if trial.id not in ids]
    return replace(plan, trials=[*in_order, *kept], kept=len(kept))


def wants_more(run: Run) -> bool:
    """Whether the results call for tasks that the plan lacks, as when a launch was stopped just then."""
    chooser = run.plan.chooser
    return bool(chooser and any(chooser.next_tasks(course.rows(run)) for course in courses_of(run.plan)))


def shortfalls(run: Run) -> Iterator[str]:
    """A sentence for each course whose results are less precise than was asked."""
    for course in courses_of(run.plan):
        if run.plan.chooser and (shortfall := run.plan.chooser.shortfall(course.rows(run))):
            yield f"{entry_name(course.model.name, run.plan.label(course.condition))}: {shortfall}"
