"""A world as the runtime carries it."""

import json
from functools import lru_cache

from discoverlab.core.benchmark import Task
from discoverlab.discovery.worlds import World

_parse_world = lru_cache(maxsize=1024)(World.model_validate_json)


def as_task(world: World) -> Task:
    return Task(world.id, world.model_dump(mode="json"), {"suite": world.suite}, world.suite == "private")


def world_of(task: Task) -> World:
    return _parse_world(json.dumps(task.data))
