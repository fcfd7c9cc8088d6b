"""Fingerprints that are the same on every machine."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    """16 hex digits that identify a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
