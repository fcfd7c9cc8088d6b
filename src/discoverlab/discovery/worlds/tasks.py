"""A world as the runtime carries it."""

import json
from functools import lru_cache

from discoverlab.core.benchmark import Condition, Task
from discoverlab.discovery.worlds import World, levels

_parse_world = lru_cache(maxsize=1024)(World.model_validate_json)


def is_on_open_level(world: World) -> bool:
    """Whether nothing shows that worlds of its level can be solved."""
    return bool(world.ladder and world.level and is_open_level(world.level))


def is_open_level(number: int) -> bool:
    """On today's ladder. A user's file may name any level."""
    return number > levels.HIGHEST or levels.level(number).is_open


@lru_cache(maxsize=1024)
def as_task(world: World) -> Task:
    labels: Condition = {"suite": world.suite}
    if world.level:
        labels |= {"level": world.level, "reference_observations": world.reference_observations}
    if world.ladder:
        labels |= {"ladder": world.ladder, "open_level": is_on_open_level(world)}
    return Task(world.id, world.model_dump(mode="json"), labels, world.suite == "private")


def world_of(task: Task) -> World:
    return _parse_world(json.dumps(task.data))
