"""DiscoverPhysics, as the runtime sees it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, cast

from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.benchmark import Benchmark, Chooser, Condition, ImportedTrial, Task, Trial
from discoverlab.core.chat import Message
from discoverlab.core.episode import Dialogue, Episode, Json, Turn
from discoverlab.core.errors import Unavailable, UserError
from discoverlab.core.files import read_text_or_file
from discoverlab.core.lab import Lab
from discoverlab.discovery import views as analysis
from discoverlab.discovery.catalogue import fewest_worlds, names_only_systems, sample_worlds, select_worlds
from discoverlab.discovery.causes import Cause, cause_of, diagnose
from discoverlab.discovery.climbing import MARGIN, MAX_WORLDS, Climbing, Place, is_adaptive
from discoverlab.discovery.play.episode import DiscoveryEpisode
from discoverlab.discovery.play.history import tried_laws, wasted_rounds
from discoverlab.discovery.play.notes import measurements, notes_of
from discoverlab.discovery.play.rendering import PROMPT_FOLDER, Renderer
from discoverlab.discovery.play.session import Session
from discoverlab.discovery.play.tools import ToolsEpisode, tools_of
from discoverlab.discovery.protocols import Protocol, find_protocol
from discoverlab.discovery.scoring import judge, questionnaire
from discoverlab.discovery.scoring.fitting import fit_law, ran_out
from discoverlab.discovery.scoring.parts import share_found
from discoverlab.discovery.scoring.trajectories import require_scorable, score_law
from discoverlab.discovery.settings import (
    LADDER_DEFAULTS,
    LADDER_SEEDS,
    DiscoverySettings,
    Setting,
    folder_noise_key,
    names_ladder,
    unenforced_allowance,
)
from discoverlab.discovery.views import pictures
from discoverlab.discovery.views.diagnosis import cause_in_words
from discoverlab.discovery.views.kinds import FOUND
from discoverlab.discovery.views.measures import PARTS, QUESTIONNAIRE, column_title
from discoverlab.discovery.views.submission import exports
from discoverlab.discovery.views.thresholds import criteria, score_needed
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.tasks import as_task, world_of
from discoverlab.sandbox import Job, JobResult


@dataclass(frozen=True)
class _OwnedLab:
    """Marks each job with its model, so that the sandbox shares its workers fairly."""

    lab: Lab
    owner: str

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        return await self.lab.simulate(world, experiments)

    async def run_law(self, job: Job) -> JobResult:
        return await self.lab.run_law(replace(job, owner=self.owner))


def _setting(trial: Trial) -> Setting:
    return Setting.model_validate(trial.condition)


def _played_world(task: Task, condition: Condition) -> World:
    world = world_of(task)
    is_withheld = world.system and condition.get("description") is False
    return world.changed(description="") if is_withheld else world


def _chamber_columns(measured: Json) -> Json:
    """They tell the kinds of a private world's parts, and nothing of their formulas or constants."""
    if "observations_used" not in measured:
        return {}
    by_kind: dict[str, dict[str, bool]] = {}
    for name, found in measured["parts"].items():
        if "readings" not in measured:  # a system's parts have no kinds, and their names give it away
            by_kind.setdefault(name.split()[0], {})[name] = found
    shares = {FOUND + kind: share_found(parts) for kind, parts in by_kind.items()}
    return {"observations_used": measured["observations_used"], **shares}


class Discovery(Benchmark):
    Settings = DiscoverySettings
    settings: DiscoverySettings
    columns: ClassVar[Mapping[str, Any]] = {
        "mse": float,
        "norm_mse": float,
        "explanation_score": float,
        "trajectory_passed": bool,
        "no_force_norm_mse": float,
        "law_error": str,
        "rounds_used": int,
        "experiments_run": int,
        "parts_found": float,
        "fit_ran_out": bool,
        "blind_pass": bool,
        "cause": Cause,
        "wasted_rounds": int,
        "tried_observations": list[int],
        "tried_norm_mse": list[float],
        "pass_probability": float,
    }
    answer_columns = ("law", "explanation")
    rule_judges = (QUESTIONNAIRE, PARTS)
    thresholds: ClassVar[Mapping[str, float | None]] = {"norm_mse": None, "explanation": None}
    """None is the protocol's own threshold, and the judge's own."""
    agents: ClassVar[Mapping[str, str]] = {
        "baseline": "discoverlab.discovery.agents.baseline:Baseline",
        "inertial": "discoverlab.discovery.agents.inertial:Inertial",
        "searcher": "discoverlab.discovery.agents.searcher.agent:Searcher",
    }
    prompt_folder = PROMPT_FOLDER
    simulator = "discoverlab.discovery.simulator"
    scores_only = False
    """Training sets it, to skip what no reward needs: the diagnosis, and the errors of laws along the way."""

    @classmethod
    def pin_settings(cls, settings: Json, stored: Json | None) -> Json:
        """`strict` becomes today's version. A prompt's file becomes its text. A folder gets a noise key."""
        if settings.get("system_prompt") is not None:
            settings = settings | {
                "system_prompt": read_text_or_file(settings["system_prompt"], "system_prompt")
            }
        if stored is not None:
            settings = settings | {"noise_key": folder_noise_key(settings.get("noise_key"), stored)}
        pinned = [find_protocol(name).id if name != "published" else name for name in settings["protocol"]]
        return settings | {"protocol": list(dict.fromkeys(pinned))}

    @classmethod
    def defaults_for(cls, given: Json) -> Json:
        return LADDER_DEFAULTS | {"seeds": LADDER_SEEDS} if names_ladder(given.get("worlds")) else {}

    @classmethod
    def default_judge(cls, settings: DiscoverySettings) -> str:
        has_no_questionnaire = names_ladder(settings.worlds) or names_only_systems(settings.worlds)
        return PARTS if has_no_questionnaire else QUESTIONNAIRE

    def tasks(self) -> list[Task]:
        return self.tasks_beside([], dry_run=False)

    def tasks_beside(self, held: Sequence[Task], dry_run: bool) -> list[Task]:
        for key in ("level_margin", "max_worlds"):
            if getattr(self.settings, key) is not None:
                raise UserError(f"'{key}' holds only in a sweep with worlds=ladder; leave the key out.")
        rules = self._protocols()
        known = [world_of(task) for task in held]
        worlds = select_worlds(self.settings.worlds, known, draw=not dry_run)
        self._require_a_description(worlds)
        checked = set(known)
        for protocol, world in itertools.product(rules, worlds):
            protocol.admit(world)
            if world.strict_cases and world not in checked:  # a shipped world lists none, nor does a stand-in
                require_scorable(world, protocol)
        return [as_task(world) for world in worlds]

    def _protocols(self) -> list[Protocol]:
        rules = [find_protocol(name) for name in self.settings.protocol]
        if names_ladder(self.settings.worlds) and not all(each.true_physics for each in rules):
            raise UserError("The ladder is played only under strict; set protocol=strict.")
        return rules

    def _require_a_description(self, worlds: Sequence[World]) -> None:
        if not all(self.settings.description) and not any(w.system and w.system.description for w in worlds):
            raise UserError("description=false is set, but no world has a description; leave the key out.")

    def chooser(self) -> Chooser[Place] | None:
        if not is_adaptive(self.settings.worlds):
            return None
        self._protocols()
        self._require_a_description([])
        return Climbing(self.settings.level_margin or MARGIN, self.settings.max_worlds or MAX_WORLDS)

    def fewest_tasks(self) -> int:
        return 1 if is_adaptive(self.settings.worlds) else fewest_worlds(self.settings.worlds)

    def offers_tools(self, condition: Condition) -> bool:
        return condition.get("interface") in ("tools", "lab")

    def outside_condition(self, condition: Condition) -> Condition:
        return condition | {"interface": "lab"}

    def enforced_condition(self, condition: Condition, metered: bool) -> Condition:
        can_compute = condition["python_tool"] or condition["interface"] == "lab"
        if metered and can_compute:
            return condition
        return {key: value for key, value in condition.items() if key != ALLOWANCE}

    def conditions(self) -> list[Condition]:
        return self.settings.conditions()

    def wording(self, task: Task, condition: Condition) -> list[Any]:
        world = _played_world(task, condition)
        setting = Setting.model_validate(condition)
        own = f"apparatus_{world.apparatus.name}"
        wording: list[Any] = [
            self.templates.digest(lambda name: name == own or not name.startswith(("judge", "apparatus_"))),
            Renderer.of(self.templates, world, setting, self.settings.system_prompt).samples(),
        ]
        if self.offers_tools(condition):
            session = Session(world, setting, seed=0, lab=cast(Lab, None), asks_form=True)
            wording += map(asdict, tools_of(session))
        return wording

    def judge_wording(self) -> list[Any]:
        """The rubrics of a fixed set of worlds stand for all, so that a new world buys no grade again."""
        prompts = [
            judge.judge_prompt(self.templates, world.rubric, "", finer)
            for world in sample_worlds()
            for finer in (False, True)
        ]
        return [*super().judge_wording(), *(message.content for prompt in prompts for message in prompt)]

    def aside_models(self) -> list[str]:
        return [critic for critic in self.settings.critic if critic]

    def cautions(self, trials: Sequence[Trial]) -> list[str]:
        if any(t.model in self.agents and t.condition.get("interface") == "tools" for t in trials):
            raise UserError("The built-in agents write tags; give interface=tools a language model.")
        cautions = []
        if any(t.task.labels["suite"] != "public" and t.condition["protocol"] == "published" for t in trials):
            cautions.append(
                "Outside the public worlds, the published gate often passes any law; use protocol=strict."
            )
        given = self.settings.model_dump()
        is_default = given[ALLOWANCE] == (self.defaults_for(given).get(ALLOWANCE),)
        if not is_default and (caution := unenforced_allowance(given, (t.condition for t in trials))):
            cautions.append(caution)
        return cautions

    def episode(self, trial: Trial, lab: Lab, judges: Sequence[str]) -> Episode:
        setting = _setting(trial)
        if PARTS in judges and not setting.rules.counts_parts:  # before any call is paid for
            raise UserError(f"The judge '{PARTS}' needs the strict protocol; set protocol=strict.")
        session = Session(
            _played_world(trial.task, trial.condition),
            setting,
            trial.seed,
            _OwnedLab(lab, trial.model),
            asks_form=QUESTIONNAIRE in judges,
            noise_key=self.settings.noise_key,
        )
        kind = DiscoveryEpisode if setting.interface == "tags" else ToolsEpisode
        return kind(session, self.templates, self.settings.system_prompt)

    def estimate(self, trial: Trial) -> tuple[int, int, int]:
        """Each round runs three experiments of ten times, and every call sends the whole history again."""
        setting = _setting(trial)
        apparatus = world_of(trial.task).apparatus
        calls = setting.rounds
        opening = 2500 if apparatus.budget else 1500
        reply = 1500
        if apparatus.budget:  # that, and not the rounds, limits the data
            if setting.python_tool:
                calls *= 2
            results = apparatus.budget.max_observations * 40 // calls
        else:
            bodies = 2 if apparatus.returns_pair else 25
            numbers = min(setting.experiments_per_round, 3) * 10 * bodies * 4
            results = numbers * 4
        history = calls * (calls - 1) // 2 * (results + reply // 2)
        return calls, calls * opening + history, calls * reply

    async def measure(self, trial: Trial, dialogue: Dialogue, answer: Json | None, lab: Lab) -> Json:
        world = _played_world(trial.task, trial.condition)
        setting = _setting(trial)
        protocol = setting.rules
        lab = _OwnedLab(lab, trial.model)
        turns = [turn for turn in dialogue if isinstance(turn, Turn)]
        law = answer["law"] if answer else None
        fit = None
        needs_data = protocol.final_fit or not self.scores_only
        data = [each for turn in turns for each in measurements(turn)] if needs_data else []
        if law is not None and protocol.final_fit and ("fit_parameters" in law or not self.scores_only):
            fit = await fit_law(lab, world, law, data, final=True, setting=setting)
        params = fit["fitted_params"] if fit else None
        scored = await score_law(lab, world, protocol, law, params, with_parts=True)
        experiments = [each for turn in turns for each in notes_of(turn).get("experiments", ())]
        used = {
            "rounds_used": max(notes_of(turn).get("round", 0) for turn in turns),
            "experiments_run": len(experiments),
            "wasted_rounds": wasted_rounds(dialogue, answer),
        }
        observations = sum(len(each["measurement_times"]) for each in experiments)
        if world.apparatus.budget:
            used["observations_used"] = observations
        measured = scored | used | {"fit": fit, "threshold": protocol.threshold}
        if self.scores_only:
            return measured
        curve = []
        for tried in tried_laws(dialogue):
            earlier = await score_law(lab, world, protocol, tried.source, tried.params)
            curve.append((tried.observations, earlier["norm_mse"]))
        if law is not None:
            curve.append((observations, scored["norm_mse"]))
            measured["diagnosis"] = await diagnose(lab, world, setting, law, params, data, scored)
        measured["tried_observations"] = [made for made, _ in curve]
        measured["tried_norm_mse"] = [error for _, error in curve]
        return measured

    def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        if judge == PARTS and not _setting(trial).rules.counts_parts:
            raise Unavailable("parts are counted only under the strict protocol")
        if judge == PARTS or (
            judge == QUESTIONNAIRE and not world_of(trial.task).apparatus.has_questionnaire
        ):
            return {"by_parts": True, "reason": "The score is the share of the world's parts in the law."}
        if judge != QUESTIONNAIRE:
            raise Unavailable(f"the trial came with no grade from '{judge}'")
        if answer.get("questionnaire") is None:
            raise Unavailable("the questionnaire was never asked in this trial")
        grade = questionnaire.grade_findings if _setting(trial).rules.grades_findings else questionnaire.grade
        return grade(world_of(trial.task), answer["questionnaire"])

    def judge_prompt(self, trial: Trial, answer: Json) -> list[Message]:
        protocol = _setting(trial).rules
        rubric = world_of(trial.task).rubric
        return judge.judge_prompt(
            self.templates, rubric, answer["explanation"] or "", protocol.grades_findings
        )

    def read_judge(self, trial: Trial, answer: Json, text: str) -> Json:
        return judge.read_judge(text, answer["explanation"] or "")

    def combine(self, grades: Sequence[Json]) -> Json:
        scores = ", ".join(f"{grade['score']:g}" for grade in grades)
        return {"score": round(super().combine(grades)["score"], 12), "reason": f"The median of {scores}."}

    def score(
        self, trial: Trial, answer: Json | None, measured: Json, grade: Json | None, thresholds: Json
    ) -> Json:
        limit = measured["threshold"] if thresholds["norm_mse"] is None else thresholds["norm_mse"]
        on_track = measured["norm_mse"] is not None and measured["norm_mse"] < limit
        parts_found = share_found(measured["parts"]) if measured.get("parts") else None
        by_parts = bool(grade and grade.get("by_parts"))
        explanation = None
        if answer is None:
            explanation = 0.0
        elif grade:
            explanation = parts_found if by_parts else grade["score"]
        needed = score_needed(thresholds, by_parts)
        passed = on_track and explanation is not None and explanation >= needed
        has_failed = not passed and explanation is not None  # and not only lacks a judge's score
        cause = cause_of(measured, answer is not None, on_track) if has_failed else None
        return {name: measured.get(name) for name in self.columns} | {
            "passed": passed,
            "cause": cause and str(cause),
            "pass_probability": answer.get("probability") if answer else None,
            "parts_found": parts_found,
            **_chamber_columns(measured),
            "fit_ran_out": ran_out(measured["fit"]) if measured.get("fit") else None,
            "blind_pass": passed and measured.get("experiments_run") == 0,
            "explanation_score": explanation,
            "trajectory_passed": on_track,
            "law_error": measured["error"] if answer else None,
        }

    summarize = staticmethod(analysis.summarize)
    views = staticmethod(analysis.views)
    measures = staticmethod(analysis.ranking_measures)
    criteria = staticmethod(criteria)
    cause_in_words = staticmethod(cause_in_words)
    trial_views = staticmethod(pictures.trial_views)
    turn_views = staticmethod(pictures.turn_views)
    task_views = staticmethod(pictures.task_views)
    column_title = staticmethod(column_title)
    exports = staticmethod(exports)

    def publishable(self, row: Json) -> Json:
        return {name: value for name, value in row.items() if not name.startswith(FOUND)}

    @classmethod
    def read_foreign(cls, path: Path) -> list[ImportedTrial] | None:
        from discoverlab.discovery.importer import read_foreign

        return read_foreign(path)
