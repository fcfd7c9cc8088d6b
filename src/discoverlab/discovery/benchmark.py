"""DiscoverPhysics, as the runtime sees it."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from discoverlab.core.benchmark import Benchmark, Condition, ImportedTrial, Rows, Task, Trial
from discoverlab.core.chat import Message
from discoverlab.core.episode import Dialogue, Episode, Json, Turn
from discoverlab.core.errors import Unavailable
from discoverlab.core.lab import Lab
from discoverlab.core.views import View
from discoverlab.discovery import analysis, judge, questionnaire
from discoverlab.discovery.analysis.entries import QUESTIONNAIRE
from discoverlab.discovery.analysis.thresholds import PUBLISHED_SCORE_LIMIT
from discoverlab.discovery.catalogue import select_worlds
from discoverlab.discovery.episode import DiscoveryEpisode
from discoverlab.discovery.fitting import fit_law
from discoverlab.discovery.notes import measurements, notes_of
from discoverlab.discovery.rendering import Renderer
from discoverlab.discovery.scoring import score_law
from discoverlab.discovery.session import Session
from discoverlab.discovery.settings import DiscoverySettings, Setting
from discoverlab.discovery.tasks import as_task, world_of
from discoverlab.discovery.worlds import World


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
    }
    rule_judges = (QUESTIONNAIRE,)
    thresholds: ClassVar[Mapping[str, float | None]] = {
        "norm_mse": None,
        "explanation": PUBLISHED_SCORE_LIMIT,
    }
    """None is the protocol's own threshold."""
    agents: ClassVar[Mapping[str, str]] = {
        "baseline": "discoverlab.agents.baseline:Baseline",
        "inertial": "discoverlab.agents.inertial:Inertial",
    }
    prompt_folder = Path(__file__).with_name("prompts")
    simulator = "discoverlab.discovery.simulator"

    def tasks(self) -> list[Task]:
        worlds = select_worlds(self.settings.worlds)
        self._rehearse(worlds)
        return [as_task(world) for world in worlds]

    def _rehearse(self, worlds: Sequence[World]) -> None:
        judge.judge_prompt(self.templates, "", "")
        for apparatus in {world.apparatus.name: world.apparatus for world in worlds}.values():
            for setting in map(Setting.model_validate, self.conditions()):
                Renderer(self.templates, apparatus, setting).rehearse()

    def conditions(self) -> list[Condition]:
        return self.settings.conditions()

    def prompts_digest(self, task: Task) -> str:
        own = f"apparatus_{world_of(task).apparatus.name}"
        return self.templates.digest(lambda name: name == own or not name.startswith(("judge", "apparatus_")))

    def aside_models(self) -> list[str]:
        return [critic for critic in self.settings.critic if critic]

    def cautions(self, trials: Sequence[Trial]) -> list[str]:
        if any(t.task.labels["suite"] != "public" and t.condition["protocol"] == "published" for t in trials):
            return [
                "Outside the public worlds, the published gate often passes any law; add protocol=strict."
            ]
        return []

    def episode(self, trial: Trial, lab: Lab, judges: Sequence[str]) -> Episode:
        setting = Setting.model_validate(trial.condition)
        session = Session(world_of(trial.task), setting, trial.seed, lab, asks_form=QUESTIONNAIRE in judges)
        return DiscoveryEpisode(session, self.templates)

    def estimate(self, trial: Trial) -> tuple[int, int, int]:
        """Each round runs three experiments of ten times, and every call sends the whole history again."""
        setting = Setting.model_validate(trial.condition)
        bodies = 2 if world_of(trial.task).apparatus.returns_pair else 25
        results, reply, opening = min(setting.experiments_per_round, 3) * 10 * bodies * 4 * 4, 1500, 1500
        calls = setting.rounds
        return calls, calls * opening + calls * (calls - 1) // 2 * (results + reply // 2), calls * reply

    async def measure(self, trial: Trial, dialogue: Dialogue, answer: Json | None, lab: Lab) -> Json:
        world, protocol = world_of(trial.task), Setting.model_validate(trial.condition).rules
        turns = [turn for turn in dialogue if isinstance(turn, Turn)]
        data = [each for turn in turns for each in measurements(turn)]
        law = answer["law"] if answer else None
        fit = None if law is None else await fit_law(lab, world, law, data, final=True, protocol=protocol)
        scored = await score_law(lab, world, protocol, law, fit["fitted_params"] if fit else None)
        used = {
            "rounds_used": max(notes_of(turn).get("round", 0) for turn in turns),
            "experiments_run": len(data),
        }
        return scored | used | {"fit": fit, "threshold": protocol.threshold}

    def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        if judge != QUESTIONNAIRE:
            raise Unavailable(f"the trial came with no grade from '{judge}'")
        if answer.get("questionnaire") is None:
            raise Unavailable("the questionnaire was never asked in this trial")
        return questionnaire.grade(world_of(trial.task), answer["questionnaire"])

    def judge_prompt(self, trial: Trial, answer: Json) -> list[Message]:
        return judge.judge_prompt(self.templates, world_of(trial.task).rubric, answer["explanation"] or "")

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
        explanation = 0.0 if answer is None else grade["score"] if grade else None
        needed = PUBLISHED_SCORE_LIMIT if thresholds["explanation"] is None else thresholds["explanation"]
        return {name: measured.get(name) for name in self.columns} | {
            "passed": on_track and explanation is not None and explanation >= needed,
            "explanation_score": explanation,
            "trajectory_passed": on_track,
            "law_error": measured["error"] if answer else None,
        }

    def summarize(self, trials: Rows, scores: Rows) -> list[Json]:
        return analysis.summarize(trials, scores)

    def views(self, trials: Rows, scores: Rows) -> list[View]:
        return analysis.views(trials, scores)

    def trial_views(self, trial: Trial, answer: Json | None, measured: Json) -> list[View]:
        return analysis.trial_views(trial, answer, measured)

    def turn_views(self, trial: Trial, turn: Turn) -> list[View]:
        return analysis.turn_views(trial, turn)

    def task_views(self, task: Task, measured: Json) -> list[View]:
        return analysis.task_views(task, measured)

    def column_title(self, name: str, judges: Collection[str]) -> str:
        return analysis.column_title(name, judges)

    def task_metrics(self, trials: Rows) -> dict[str, float | None]:
        return analysis.task_metrics(trials)

    def exports(self, trials: Rows, scores: Rows) -> dict[str, Json]:
        return analysis.exports(trials, scores)

    @classmethod
    def read_foreign(cls, path: Path) -> list[ImportedTrial] | None:
        from discoverlab.discovery.importer import read_foreign

        return read_foreign(path)
