"""The CPU time for an agent's own computing: what a benchmark tells a command, and the runtime enforces."""

ALLOWANCE = "cpu_allowance"
"""Its key in a condition, in seconds. A condition has it only where it is enforced."""
RESERVE = 0.1
"""The share of it that a command has left for answering, when its analysis is stopped."""
BRIEF_SECONDS = 1.0
"""What a process may use from then on, so that a shell can still send the answer."""
