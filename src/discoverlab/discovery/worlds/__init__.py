"""The worlds: their format, the ones that ship, and those that are generated. Imports no JAX."""

from discoverlab.discovery.worlds.catalogue import find_world, named_worlds, select_worlds
from discoverlab.discovery.worlds.world import World

__all__ = ["World", "find_world", "named_worlds", "select_worlds"]
