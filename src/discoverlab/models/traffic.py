"""What a gateway can tell of one model's calls."""

from dataclasses import dataclass, field
from typing import Literal

Stage = Literal["answer", "limits", "retry", "outage", "budget"]
"""What a call is waiting for."""


@dataclass(frozen=True)
class Traffic:
    waiting: dict[Stage, int] = field(default_factory=dict)
    retries: int = 0
    """Attempts that failed in this launch in a way that is worth another try."""
    last_failure: str | None = None
    paused_seconds: float | None = None
    """How long its outage has lasted."""
    stopped: str | None = None
    """Why it is called no more."""
