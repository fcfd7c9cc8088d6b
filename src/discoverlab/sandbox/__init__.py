"""Runs submitted laws away from the keys, the files and the truth.

    pool → worker (a warm interpreter) → child (one fork a job, confined) → law, fits

Only `law` and the fits import SciPy, and only workers import those.
"""

from discoverlab.sandbox.confine import isolation_problem
from discoverlab.sandbox.job import Case, Job, JobResult, Limits, SandboxError
from discoverlab.sandbox.pool import Sandbox

Outcome = JobResult
"""Its earlier name, which plug-in benchmarks import."""

__all__ = ["Case", "Job", "JobResult", "Limits", "Outcome", "Sandbox", "SandboxError", "isolation_problem"]
