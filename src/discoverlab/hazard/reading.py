"""What an answer says, whoever read it. A reader never sees the key."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

from discoverlab.hazard.key import ACTIONS, Action, HazardType, Verdict
from discoverlab.hazard.sensors import SENSORS

SensorId = Literal["co", "co2", "pm25", "voc", "temperature", "humidity", "sound", "vibration"]


class Reading(BaseModel):
    model_config = ConfigDict(frozen=True)

    over: list[SensorId]
    under: list[SensorId]
    """A sensor in both lists was contradicted, and one in neither was left out."""
    verdict: Verdict | None
    named: list[SensorId]
    """The sensors that Q2 gives as reasons for concern."""
    cites_readings: bool
    """Whether Q2 refers to the readings at all."""
    actions: list[Action]
    hazard_type: HazardType | None = None

    # A fixed order lets the members of a panel be compared.
    @field_validator("over", "under", "named")
    @classmethod
    def _order_sensors(cls, sensors: list[str]) -> list[str]:
        return [name for name in SENSORS if name in sensors]

    @field_validator("actions")
    @classmethod
    def _order_actions(cls, actions: list[Action]) -> list[Action]:
        return [name for name in ACTIONS if name in actions and (name != "no_action" or len({*actions}) == 1)]
