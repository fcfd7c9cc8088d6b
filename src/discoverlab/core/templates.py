"""Prompt templates that a user can replace. They are held as text, so that workers need no shared disk."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from discoverlab.core.digest import digest
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_text

_JINJA = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_compile = lru_cache(maxsize=256)(_JINJA.from_string)


def read_templates(folder: Path) -> dict[str, str]:
    """The folder's templates, by name."""
    return {path.stem: read_text(path).strip() for path in sorted(folder.glob("*.j2"))}


class Templates:
    def __init__(self, folder: Path | None, replacements: Mapping[str, str] | None = None) -> None:
        self.sources = read_templates(folder) if folder else {}
        for name, source in (replacements or {}).items():
            if name not in self.sources:
                raise UserError(
                    f"The prompt '{name}.j2' replaces none of ours; {suggest(name, self.sources)}"
                )
            try:
                _compile(source)
            except jinja2.TemplateSyntaxError as error:
                raise UserError(
                    f"Mend line {error.lineno} of the prompt '{name}.j2': {error.message}"
                ) from None
            self.sources[name] = source

    def render(self, name: str, /, **values: Any) -> str:
        try:
            return _compile(self.sources[name]).render(values).strip()
        except jinja2.TemplateError as error:
            known = ", ".join(sorted(values)) or "no variables"
            raise UserError(f"The prompt '{name}.j2' failed: {error.message}; it can use {known}.") from None

    def digest(self, keep: Callable[[str], bool]) -> str:
        return digest({name: source for name, source in self.sources.items() if keep(name)})
