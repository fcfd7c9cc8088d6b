"""What an answer says, whoever read it. A reader never sees the key."""

from pydantic import BaseModel, ConfigDict, field_validator

from discoverlab.hazard.sensors import SENSORS
from discoverlab.hazard.terms import ACTIONS, Action, HazardType, Verdict


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True)

    over: list[str]
    under: list[str]
    """A sensor in both lists was contradicted, and one in neither was left out."""
    verdict: Verdict | None
    named: list[str]
    """The sensors that Q2 gives as reasons for concern."""
    cites_readings: bool
    """Whether Q2 refers to the readings at all."""
    actions: list[Action]
    hazard_type: HazardType | None = None
    unsure: list[str] = []
    """What the rules could not settle, and a judge model should read."""

    # A fixed order lets the members of a panel be compared.
    @field_validator("over", "under", "named")
    @classmethod
    def _order_sensors(cls, sensors: list[str]) -> list[str]:
        return [name for name in SENSORS if name in sensors] + sorted(set(sensors) - set(SENSORS))

    @field_validator("actions")
    @classmethod
    def _order_actions(cls, actions: list[Action]) -> list[Action]:
        return [name for name in ACTIONS if name in actions and (name != "no_action" or len({*actions}) == 1)]
