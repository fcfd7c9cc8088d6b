"""What a run folder still needs, found from its transcripts."""

from collections import Counter
from dataclasses import dataclass, field

from discoverlab.config.schema import ModelSpec, with_members
from discoverlab.core.benchmark import Trial
from discoverlab.results.rows import FINAL, trial_row
from discoverlab.results.run import Run
from discoverlab.runtime.judging import unscored_judges


@dataclass
class Backlog:
    to_play: list[Trial] = field(default_factory=list)
    to_score: list[Trial] = field(default_factory=list)
    """Finished episodes that lack a scoring."""
    statuses: dict[str, str] = field(default_factory=dict)
    """Of every planned trial, by its id."""
    needs_lab: bool = False
    models: dict[str, ModelSpec] = field(default_factory=dict)
    """The language models that will be called, by `route_id`."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.statuses.values())


def find_backlog(run: Run, play: bool) -> Backlog:
    """With `play` false, unfinished episodes are left as they are."""
    backlog, config = Backlog(), run.config
    agents = {model.name: model for model in config.models}
    called: dict[int, ModelSpec] = {}
    for trial in run.trials:
        transcript = run.transcript(trial)
        judges = unscored_judges(run.plan, transcript)
        status = trial_row(run.plan, trial, transcript)["status"]
        if not judges or not (transcript.done or play):
            backlog.statuses[trial.id] = status
            continue
        backlog.statuses[trial.id] = status if status in FINAL else "pending"
        (backlog.to_score if transcript.done else backlog.to_play).append(trial)
        backlog.needs_lab |= transcript.measured is None
        needed = [] if transcript.done else [agents[trial.model], *config.asides.values()]
        if not transcript.done or transcript.answer is not None:
            for judge in with_members(judges):
                graded = transcript.grade_events.get(run.plan.judge_key(judge), {}).get("status") == "scored"
                needed += [judge.model] if judge.model and not graded else []
        called.update((id(model), model) for model in needed if model.id)
    backlog.models = {model.route_id: model for model in called.values()}
    return backlog
