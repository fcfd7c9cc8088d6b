"""The DiscoverPhysics benchmark: find the hidden law of a simulated world by experiment."""
