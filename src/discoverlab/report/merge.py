"""Joins runs without pooling what differs between them, and without counting a trial twice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from discoverlab.core.benchmark import Benchmark, Condition, Trial
from discoverlab.core.episode import Json
from discoverlab.core.measures import FINISHED
from discoverlab.report.cautions import cautions
from discoverlab.results.plan import Versions
from discoverlab.results.privacy import without_private
from discoverlab.results.rows import outcome
from discoverlab.results.run import Attempt, Run, fingerprint
from discoverlab.results.tally import tally
from discoverlab.results.transcript import Transcript

CONFLICTS_NAMED = 3
_UNSHOWN = {"agent", "code", "options", "command", "env", "external"}


@dataclass(frozen=True)
class Source:
    """One trial in one run folder, with its rows as that run gives them."""

    run: Run
    trial: Trial
    row: Json
    scores: list[Json]
    answered_at: str = ""
    overruled: tuple["Source", ...] = ()
    """The same trial in other runs, where it finished with another result."""
    attempt: Attempt | None = None
    """Set if this is not the trial as it stands, but one that was set aside."""

    @classmethod
    def of(cls, run: Run, trial: Trial) -> "Source":
        standing = run.standing(trial)
        return cls(run, trial, standing.row, standing.scores, standing.answered_at)

    @property
    def file(self) -> str:
        return self.attempt.name if self.attempt else self.run.transcript_name(self.trial)

    def transcript(self) -> Transcript:
        return Transcript.read(self.run.path / self.file)

    @property
    def conflict(self) -> str:
        """Names the runs by their folders alone, unless two have one name."""
        copies = (self, *self.overruled)
        names = [each.run.path.resolve().name for each in copies]
        names = names if len(set(names)) == len(names) else [str(each.run.path) for each in copies]
        first, *others = (f"{name} ({outcome(each.row)})" for name, each in zip(names, copies, strict=True))
        return f"{first} counts, and not {', '.join(others)}"


@dataclass(frozen=True)
class Merged:
    """The trials of one benchmark."""

    name: str
    benchmark: Benchmark
    trials: list[Json]
    scores: list[Json]
    sources: dict[str, Source]
    """By the `trial_id` of these rows."""
    runs: list[Run]
    include_private: bool
    replications: dict[str, str]
    """For each model's name that stands for a replication, the name of what it replicates."""

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if unfinished := tally(self.trials).unfinished:
            counts = f"{unfinished:,} of {len(self.trials):,} trials"
            warnings.append(f"Incomplete: {counts} are unfinished. Every figure is from the finished ones.")
        warnings += cautions(self.trials)
        for run in self.runs:
            warnings += run.damage()
            if run.plan.versions != Versions.of(run.benchmark):
                warnings.append(
                    f"The scores of {run.path.resolve().name} are from another version of the scorer than "
                    "the readings beside them. discoverlab rescore applies this one, and keeps the old."
                )
        if repeats := sum(len(run.trials) for run in self.runs) - len(self.trials):
            warnings.append(
                f"Left out {repeats:,} repeat(s) of a trial with the same settings and seed in another run."
            )
        if conflicts := sorted((s for s in self.sources.values() if s.overruled), key=lambda s: s.trial.id):
            named = [
                f"{s.trial.model}, {s.trial.task.id}, seed {s.trial.seed}: {s.conflict}."
                for s in conflicts[:CONFLICTS_NAMED]
            ]
            rule = (
                f"{len(conflicts):,} trial(s) have different results in different runs. A redone trial "
                "counts over one that was not, and otherwise the first that was played."
            )
            if len(conflicts) > len(named):
                named.append("The Comparison tab lists them all.")
            warnings.append("\n".join([rule, *named]))
        shows_private = any(s.row["private"] and not s.run.published for s in self.sources.values())
        if self.include_private and shows_private:
            warnings.append(
                "This report holds the transcripts of private tasks. Publishing it gives them away."
            )
        return warnings


def merge(runs: Sequence[Run], include_private: bool) -> list[Merged]:
    names = dict.fromkeys(run.config.benchmark for run in runs)
    return [_merge([run for run in runs if run.config.benchmark == name], include_private) for name in names]


def _merge(runs: list[Run], include_private: bool) -> Merged:
    sources = _distinct(runs)
    models, judges = _model_names(runs), _judge_names(runs)
    replications = {}
    for run in runs:
        for model in _replicated(run, runs):
            original = models[run, model]
            models[run, model] = f"{original} [replication: {_replication_name(run, runs)}]"
            replications[models[run, model]] = original
    labels = _labels(sources, models, judges)
    tasks = _task_names(sources) if len(runs) > 1 else {}
    trials, scores = [], []
    for trial_id, source in sources.items():
        model, judge = models[source.run, source.trial.model], judges[source.run]
        names = {"trial_id": trial_id, "model": model, "condition": labels[trial_id]}
        names["task"] = tasks.get(trial_id, source.trial.task.id)
        trials.append(source.row | names | {"judge": judge})
        scores += [score | names | ({"judge": judge} if score["primary"] else {}) for score in source.scores]
    benchmark = runs[0].benchmark
    if not include_private:
        trials, scores = without_private(benchmark, trials), without_private(benchmark, scores)
    name = runs[0].config.benchmark
    return Merged(name, benchmark, trials, scores, sources, runs, include_private, replications)


def _replicated(run: Run, runs: Sequence[Run]) -> set[str]:
    """The models whose trials a results folder has played again, after another of these runs.

    The run folders are the user's own, and come first. Results folders follow in the order given.
    """
    ids = list(dict.fromkeys(each.id for each in sorted(runs, key=lambda each: each.published)))
    if not all(each.published for each in runs if each.id == run.id):
        return set()
    earlier = ids[: ids.index(run.id)]
    played = {
        trial.id
        for each in runs
        if each.id in earlier
        for trial in each.trials
        if each.standing(trial).row["status"] in FINISHED
    }
    return {trial.model for trial in run.trials if trial.id in played}


def _replication_name(run: Run, runs: Sequence[Run]) -> str:
    """Its folder's name, with the run's id if another folder has that name too."""
    name = run.path.resolve().name
    is_shared = any(each.id != run.id and each.path.resolve().name == name for each in runs)
    return f"{name} {run.id}" if is_shared else name


def id_suffix(run: Run, runs: Sequence[Run]) -> str:
    """What follows the ids of its trials in a joined report, as two runs may score one trial differently."""
    scorings = list(dict.fromkeys((each.plan.primary, each.plan.thresholds) for each in runs))
    place = scorings.index((run.plan.primary, run.plan.thresholds))
    suffix = f"-{place}" if place else ""
    return f"{suffix}-{run.id}" if _replicated(run, runs) else suffix


def _distinct(runs: list[Run]) -> dict[str, Source]:
    """One for each trial and way of scoring."""
    copies: dict[str, list[Source]] = {}
    for run in runs:
        suffix = id_suffix(run, runs)
        for trial in run.trials:
            copies.setdefault(trial.id + suffix, []).append(Source.of(run, trial))
    return {key: own[0] if len(own) == 1 else _the_one_that_counts(own) for key, own in copies.items()}


def _the_one_that_counts(copies: list[Source]) -> Source:
    """Neither the order of the runs nor the results decide it, so joining cannot pick the better try."""

    def rank(source: Source) -> tuple[bool, bool, int, str, bool, str]:
        row = source.row
        unfinished = row["status"] not in FINISHED, row["status"] == "pending"
        folder = source.run.published, str(source.run.path.resolve())
        return *unfinished, -row["redone"], source.answered_at or "never", *folder

    def result(source: Source) -> str:
        [row] = without_private(source.run.benchmark, [source.row])  # as a results folder would have it
        return repr([row[name] for name in ("status", "passed", *source.run.benchmark.columns)])

    first, *others = sorted(copies, key=rank)
    overruled = tuple(
        each for each in others if each.row["status"] in FINISHED and result(each) != result(first)
    )
    # Setting a failure aside in one run, so that another run's try counts, is redoing it too.
    most = max(first, *others, key=lambda source: source.row["redone"]).row
    row = first.row | {name: most[name] for name in ("redone", "first_outcome")}
    return replace(first, row=row, overruled=overruled)


def _model_names(runs: list[Run]) -> dict[tuple[Run, str], str]:
    """A model that was run with different settings is named with those that differ."""
    names = {(run, trial.model): trial.model for run in runs for trial in run.trials}
    specs = {(run, name): spec for run in runs for name, spec in run.plan.models.items()}
    for (run, name), spec in specs.items():
        namesakes = [other for (_, called), other in specs.items() if called == name]
        identities = {other.model_identities[name] for other, called in specs if called == name}
        if len(identities) > 1:
            fields = ("id", "temperature", "max_tokens", "reasoning_effort", "context_window")
            differing = [key for key in fields if len({getattr(other, key) for other in namesakes}) > 1]
            parts = [f"{key}={getattr(spec, key)}" for key in differing]
            # Options may hold a key, so only their fingerprint is shown.
            if not parts or len({other.model_dump_json(include=_UNSHOWN) for other in namesakes}) > 1:
                parts.append(f"options={run.model_identities[name][:6]}")
            names[run, name] = f"{name} [{', '.join(parts)}]"
    return names


def _task_names(sources: dict[str, Source]) -> dict[str, str]:
    """Where one id stands for different tasks, as after a file was edited, each gets its fingerprint."""
    examples = {id(source.trial.task): source for source in sources.values()}
    prints = {place: _fingerprint(source) for place, source in examples.items()}
    known = {(examples[place].trial.task.id, own) for place, own in prints.items() if own}
    versions = Counter(name for name, _ in known)
    names = {}
    for key, source in sources.items():
        task = source.trial.task
        own = prints[id(task)]
        if own and versions[task.id] > 1:
            names[key] = f"{task.id} [{own}]"
    return names


def _fingerprint(source: Source) -> str | None:
    """A private task has none unless the secret is at hand."""
    task = source.run.revealed(source.trial).task
    if task.private and not task.data:
        return None
    return source.run.task_prints[task.id] if source.run.published else fingerprint(task)


def _judge_names(runs: list[Run]) -> dict[Run, str]:
    """A judge's name, or its whole key where one name stands for two judges."""
    keys = Counter(name for name, _ in {(run.config.judges[0].name, run.plan.primary) for run in runs})
    return {run: run.plan.primary if keys[name := run.config.judges[0].name] > 1 else name for run in runs}


def _labels(
    sources: dict[str, Source], models: dict[tuple[Run, str], str], judges: dict[Run, str]
) -> dict[str, str]:
    settings: dict[str, Condition] = {
        key: source.trial.condition
        | {"judge": judges[source.run]}
        | {f"{name} threshold": value for name, value in source.run.config.thresholds.items()}
        for key, source in sources.items()
    }
    names = dict.fromkeys(name for setting in settings.values() for name in setting)
    varying = [name for name in names if len({setting.get(name) for setting in settings.values()}) > 1]
    labels = {
        key: ", ".join(f"{name}={setting[name]}" for name in varying if name in setting)
        for key, setting in settings.items()
    }
    # Two trials in one seat differ in what no column shows, such as the release's prompts.
    entries = {key: (models[source.run, source.trial.model], labels[key]) for key, source in sources.items()}
    seats = Counter(
        (entries[key], source.trial.task.id, source.trial.seed) for key, source in sources.items()
    )
    crowded = {entry for (entry, _, _), count in seats.items() if count > 1}
    for key, source in sources.items():
        if entries[key] in crowded and len(judges) > 1:
            place = f"run={list(judges).index(source.run) + 1}:{source.run.path.resolve().name}"
            labels[key] = ", ".join(filter(None, (labels[key], place)))
    return labels
