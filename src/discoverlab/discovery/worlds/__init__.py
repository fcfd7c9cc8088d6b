"""Worlds as data. They know nothing of protocols, audits or scoring, and import no JAX."""

from discoverlab.discovery.worlds.world import World

__all__ = ["World"]
