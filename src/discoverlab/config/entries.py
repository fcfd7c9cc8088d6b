"""Resolves `models` and `judges`: names from conf/, litellm ids, or settings given in place."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from discoverlab.config.catalog import listed_provider
from discoverlab.config.code import class_digest, command_digest
from discoverlab.config.folders import group_files
from discoverlab.config.schema import JudgeSpec, ModelSpec
from discoverlab.config.validation import refuse_secret_variables, validate
from discoverlab.core.benchmark import Benchmark
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_yaml
from discoverlab.core.plugins import load_plugin

_PLUGIN = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_SECRET_KEY = re.compile(
    r"(x.)?api.?key|authorization|.*secret.*|password|(auth.|access.)?token", re.IGNORECASE
)


class Entries:
    def __init__(self, benchmark: type[Benchmark], folders: Sequence[Path]) -> None:
        self._benchmark = benchmark
        self._models = group_files(folders, "agent") | group_files(folders, "model")
        self._judges = group_files(folders, "judge")

    def has_file(self, name: str) -> bool:
        return name in self._models or name in self._judges

    def agent(self, entry: Any, sampling: Mapping[str, Any], own_defaults: Mapping[str, Any]) -> ModelSpec:
        """A model's own settings win over the sweep's `sampling`, and that over the benchmark's defaults."""
        given = self._settings(entry, ())
        if not given.get("id") or given.get("agent"):
            return validate(ModelSpec, given, f"the model '{given['name']}'")
        defaults = {**self._benchmark.model_defaults, **own_defaults}
        chosen = {
            key: value for key, value in sampling.items() if value is not None or key in defaults
        } | given
        # A run folder's config.yaml holds the defaults too, and says which they are.
        marked = [key for key in given.get("defaulted") or () if chosen.get(key) == defaults.get(key)]
        defaulted = [key for key in defaults if key not in chosen or key in marked]
        settings = {**defaults, **chosen} | ({"defaulted": defaulted} if defaults else {})
        return validate(ModelSpec, settings, f"the model '{given['name']}'")

    def _settings(self, entry: Any, also_known: Sequence[str]) -> dict[str, Any]:
        given = dict(entry) if isinstance(entry, Mapping) else {"name": str(entry)}
        name = str(given.get("name") or given.get("id") or given.get("agent") or "")
        if not name:
            raise UserError("A model's entry has no name; write it like {name: mine, id: provider/model}.")
        if name in self._models:
            given = _read_entry(self._models[name]) | given
        _refuse_secrets(name, given)
        if isinstance(given.get("command"), str):
            raise UserError(
                f"The command of '{name}' is one text; write it as a list, like [python, agent.py]."
            )
        if not any(given.get(key) for key in ("id", "agent", "command", "external")):
            given |= self._meaning(name, given, also_known)
        if given.get("agent"):
            given["agent"] = self._benchmark.agents.get(given["agent"], given["agent"])
            agent = load_plugin(str(given["agent"]), "agent")
            if not hasattr(agent, "reply"):
                raise UserError(f"'{given['agent']}' is not an agent; give it a method reply(messages).")
            given["code"] = class_digest(agent if isinstance(agent, type) else type(agent))
        elif isinstance(given.get("command"), list | tuple):
            given["code"] = command_digest([str(part) for part in given["command"]])
        return given | {"name": name}

    def _meaning(self, name: str, given: Mapping[str, Any], also_known: Sequence[str]) -> dict[str, str]:
        if name in self._benchmark.agents:
            return {"agent": name}
        if "/" in name or given.get("base_url") or given.get("api_base") or listed_provider(name):
            return {"id": name}
        if _PLUGIN.fullmatch(name):
            return {"agent": name}
        known = [*self._models, *(also_known or self._benchmark.agents)]
        raise UserError(
            f"There is no model '{name}', and a litellm id reads provider/name; {suggest(name, known)}"
        )

    def language_model(self, entry: Any, also_known: Sequence[str] = ()) -> ModelSpec:
        given = self._settings(entry, also_known)
        spec = validate(ModelSpec, given, f"the model '{given['name']}'")
        if spec.id is None or spec.plays_outside:
            raise UserError(f"'{spec.name}' cannot judge or advise; name a language model.")
        return spec

    def judge(self, entry: Any) -> JudgeSpec:
        if isinstance(entry, str) and entry in self._judges:
            entry = {"name": entry} | _read_entry(self._judges[entry])
        if isinstance(entry, list | tuple):
            entry = {"panel": entry}
        if isinstance(entry, Mapping):
            if entry.get("panel"):
                _refuse_other_keys(entry, "panel")
                return self._panel(entry.get("name"), entry["panel"])
            if entry.get("unsure") or entry.get("after"):
                _refuse_other_keys(entry, "unsure", "after", "model")
                return self._second_reader(entry)
            if entry.get("model"):
                _refuse_other_keys(entry, "model")
            # The shapes in which a run folder's config.yaml holds a model judge and a rule.
            entry = entry.get("model") or (entry["name"] if set(entry) == {"name"} else entry)
        if entry in self._benchmark.rule_judges:
            return JudgeSpec(name=entry)
        model = self.language_model(entry, [*self._benchmark.rule_judges, *self._judges])
        return JudgeSpec(name=model.name, model=model)

    def _second_reader(self, entry: Mapping[str, Any]) -> JudgeSpec:
        rules = self._benchmark.rule_judges
        model = self.language_model(entry.get("unsure") or entry.get("model"))
        rule = entry.get("after", rules[0])
        if rule not in rules:
            raise UserError(f"There is no rule '{rule}'; {suggest(str(rule), rules)}")
        return JudgeSpec(name=entry.get("name") or f"{rule}+{model.name}", model=model, after=rule)

    def _panel(self, name: str | None, entries: Any) -> JudgeSpec:
        if not isinstance(entries, list | tuple) or any(
            entry in list(self._benchmark.rule_judges) for entry in entries
        ):
            raise UserError(
                "A panel is a list of judge models; list a rule-based judge beside it, not in it."
            )
        members = tuple(
            self.judge(entry) if not isinstance(entry, str) else self._member(entry) for entry in entries
        )
        if any(member.model is None for member in members) or len({m.name for m in members}) < len(members):
            raise UserError("A panel's members are judge models, each named once; mend its list.")
        return JudgeSpec(name=name or f"panel({', '.join(member.name for member in members)})", panel=members)

    def _member(self, name: str) -> JudgeSpec:
        entry = _read_entry(self._judges[name]) if name in self._judges else {}
        if "panel" in entry:
            raise UserError(f"The panel '{name}' cannot sit on a panel; list its members.")
        return JudgeSpec(name=name, model=self.language_model({"name": name} | entry))


def command_agents(folders: Sequence[Path]) -> list[ModelSpec]:
    """The entries in conf/agent/ that have a command."""
    entries = {name: _read_entry(path) for name, path in group_files(folders, "agent").items()}
    return [
        validate(ModelSpec, entry | {"name": name}, f"the model '{name}'")
        for name, entry in entries.items()
        if entry.get("command")
    ]


def _refuse_other_keys(judge: Mapping[str, Any], *taken: str) -> None:
    """A judge that names its models has no settings of its own. A stored one may list empty fields."""
    for key, value in judge.items():
        if key not in ("name", *taken) and (value or key not in JudgeSpec.model_fields):
            raise UserError(f"A judge with '{taken[0]}' takes no '{key}'; put it in that model's entry.")


def _read_entry(path: Path) -> dict[str, Any]:
    entry = read_yaml(path)
    if not isinstance(entry, dict):
        raise UserError(f"{path} holds no settings; write it as lines of 'key: value'.")
    return _from_environment(entry, path)


def _from_environment(value: Any, path: Path) -> Any:
    """Only OmegaConf's own resolvers are run, since a command's `${NAME}` is for its shell."""
    if isinstance(value, dict):
        return {key: _from_environment(each, path) for key, each in value.items()}
    if isinstance(value, list):
        return [_from_environment(each, path) for each in value]
    if not isinstance(value, str) or "${oc." not in value:
        return value
    refuse_secret_variables(value, str(path))
    try:
        return OmegaConf.to_container(
            OmegaConf.create([re.sub(r"\$\{(?!oc\.)", r"\\${", value)]), resolve=True
        )[0]  # type: ignore[index]
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0].rpartition("resolving interpolation: ")[2]
        raise UserError(
            f"{path} cannot be read ({cause}); set it, or write ${{oc.env:NAME,default}}."
        ) from None


def _refuse_secrets(name: str, settings: Mapping[str, Any]) -> None:
    """A config is copied into the run folder and to W&B. The message must not repeat the value either."""
    for key, value in settings.items():
        in_address = key in ("base_url", "api_base") and re.search(r"//[^/]*@|[?&](api.?)?key=", str(value))
        pasted = key == "api_key_env" and value and not _is_variable(str(value))
        pasted = pasted or (re.search(r"_(KEY|TOKEN|PASSWORD)$", str(key)) and len(str(value)) >= 20)
        if _SECRET_KEY.fullmatch(str(key)) or in_address or pasted:
            raise UserError(
                f"The model '{name}' has a secret in '{key}'; put it in an environment variable, "
                "and give that variable's name as api_key_env."
            )
        if isinstance(value, Mapping):
            _refuse_secrets(name, value)


def _is_variable(name: str) -> bool:
    """Some keys are valid names too, but are long and hold small letters."""
    return name.isidentifier() and (name.isupper() or len(name) < 20 or name in os.environ)
