"""Finds the classes that a config names."""

import pkgutil
from typing import Any

from discoverlab.core.errors import UserError


def load_plugin(name: str, kind: str) -> Any:
    """The object at "package.module:Name"."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot load the {kind} '{name}' ({error}); write it as package.module:Name, "
            "and install the package."
        ) from None
