"""Registers the environments, for `gymnasium.make("discoverlab.envs:Discovery-v0")` and `make_vec`."""

import gymnasium

gymnasium.register(
    "Discovery-v0",
    entry_point="discoverlab:DiscoveryEnv",
    vector_entry_point="discoverlab:DiscoveryVectorEnv",
)
