"""What a run folder still needs, found from its transcripts."""

from dataclasses import dataclass, field

from discoverlab.config.schema import ModelSpec, with_members
from discoverlab.core.benchmark import Trial
from discoverlab.core.measures import FINISHED
from discoverlab.results.events import Status
from discoverlab.results.order import in_fair_order
from discoverlab.results.run import Run


@dataclass
class Backlog:
    to_play: list[Trial] = field(default_factory=list)
    """In the order of play."""
    to_score: list[Trial] = field(default_factory=list)
    """Finished episodes that lack a scoring."""
    playing: list[Trial] = field(default_factory=list)
    """`to_play`, and the trials whose scores may call for more like them."""
    statuses: dict[str, Status] = field(default_factory=dict)
    """Of every planned trial, by its id."""
    needs_lab: bool = False
    models: list[ModelSpec] = field(default_factory=list)
    """The language models that may be called."""
    proven: set[str] = field(default_factory=set)
    """The names of the agents that have given a whole reply."""


def find_backlog(run: Run, play: bool) -> Backlog:
    """With `play` false, unfinished episodes are left as they are."""
    backlog = Backlog()
    called: dict[int, ModelSpec] = {}
    unplayed = set()
    adaptive = {trial.id for trial in run.plan.named} if play and run.plan.chooser else set()
    judges = [judge.model for judge in with_members(run.config.judges) if judge.model]
    for trial in run.trials:
        standing = run.standing(trial)
        backlog.statuses[trial.id] = status = standing.row["status"]
        if standing.proven:
            backlog.proven.add(trial.model)
        if not standing.needs_scoring or not (standing.done or play):
            continue
        backlog.statuses[trial.id] = status if status in FINISHED else "pending"
        if standing.done:
            backlog.to_score.append(trial)
        else:
            unplayed.add(trial.id)
        backlog.needs_lab |= standing.needs_measuring
        needed = [judge.model for judge in standing.needs_grade if judge.model]
        leads_on = trial.id in adaptive and status not in FINISHED
        if leads_on:
            backlog.needs_lab = True
            needed += judges
        if leads_on or not standing.done:
            backlog.playing.append(trial)
            needed = [run.plan.models[trial.model], *run.config.asides.values(), *needed]
        called.update((id(model), model) for model in needed if model.id)
    backlog.to_play = [trial for trial in in_fair_order(run.trials) if trial.id in unplayed]
    backlog.models = list({model.route_id: model for model in called.values()}.values())
    return backlog
