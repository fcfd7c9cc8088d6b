"""Shows that a world is a fair test: the right law passes, and laws that miss its point fail.

variants → candidates, cases (what the strict protocol holds out) → benches → checks
"""
