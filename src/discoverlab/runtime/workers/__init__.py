"""The workers of a sweep: plain async classes, which a backend runs as Ray actors or in process."""
