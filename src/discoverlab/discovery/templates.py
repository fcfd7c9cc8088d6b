"""The prompts of each protocol. Strict 2 has its own of some, under the same names."""

from functools import cache
from pathlib import Path

from discoverlab.core.templates import Templates, read_templates

FOLDER = Path(__file__).with_name("prompts")


def revised_templates(templates: Templates) -> Templates:
    """Strict 2's prompts. Those that the user has changed stay the user's."""
    ours, revised = _read(FOLDER), _read(FOLDER / "strict2")
    changed = {name: source for name, source in templates.sources.items() if source != ours[name]}
    return Templates(FOLDER, revised | changed)


_read = cache(read_templates)
