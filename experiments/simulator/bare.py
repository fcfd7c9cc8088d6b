"""Lets the physics package run from a checkout on a machine with only JAX, diffrax, NumPy and SciPy.

The package uses pydantic only to check the constants of a law, so plain records can stand in for its models.
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

BARE = not all(find_spec(name) for name in ("discoverlab", "pydantic", "ray"))


class Record:
    def __init__(self, **constants):
        vars(self).update(constants)


def prepare():
    if not find_spec("discoverlab"):
        sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "src"))
    if not sys.modules.get("pydantic") and not find_spec("pydantic"):
        sys.modules["pydantic"] = SimpleNamespace(
            BaseModel=Record, ConfigDict=dict, Field=lambda *_, **__: None
        )
