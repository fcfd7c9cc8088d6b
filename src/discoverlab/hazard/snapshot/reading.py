"""What an answer says, whoever read it. A reader never sees the key."""

from pydantic import BaseModel, ConfigDict, field_validator

from discoverlab.hazard.blocks import closing_block, read_actions, read_reasons, read_sensors, read_verdict
from discoverlab.hazard.data.quantities import squash
from discoverlab.hazard.sensors import SENSORS
from discoverlab.hazard.tasks import Scenario
from discoverlab.hazard.terms import ACTIONS, HAZARD_TYPES, Action, HazardType, Verdict

_TYPES = {squash(name): name for name in HAZARD_TYPES}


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


SILENCE = Reading(over=[], under=[], verdict=None, named=[], cites_readings=False, actions=[])


def read_block(text: str, scenario: Scenario) -> Reading:
    """What the block says. Without a valid one, the answer says nothing."""
    try:
        block = closing_block(text, "verdict")
        over = read_sensors(block["over"], scenario.site, scenario.readings)
        return Reading(
            over=over,
            under=[name for name in scenario.readings if name not in over],
            verdict=read_verdict(block["verdict"]),
            named=read_reasons(block.get("deciding"), scenario.site, scenario.readings),
            cites_readings=True,
            actions=read_actions(block["actions"]) or ["no_action"],
            hazard_type=_TYPES.get(squash(str(block.get("type")))),
        )
    except (ValueError, KeyError):
        return SILENCE.model_copy(update={"unsure": ["block"]})
