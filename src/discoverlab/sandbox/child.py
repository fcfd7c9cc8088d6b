"""The life of one fork: take the job, give up everything else, run the law, exit."""

import json
import math
import os
import pickle
import resource
import socket
import sys
from typing import Any, NoReturn

from discoverlab.sandbox.analysis import Printed, analyse
from discoverlab.sandbox.confine import Confinement
from discoverlab.sandbox.fit import fit
from discoverlab.sandbox.instrument import Instrument
from discoverlab.sandbox.job import GRACE_SECONDS, Case, FitJob, Job, Limits, ScriptJob
from discoverlab.sandbox.law import TICK_MARGIN, Law, LawError, OutOfTime, reseed

_OWN_CLASSES = {kind.__name__: kind for kind in (Job, FitJob, ScriptJob, Case, Limits, Instrument)}


class _JobReader(pickle.Unpickler):
    """A worker has forgotten how to import this package."""

    def find_class(self, module: str, name: str) -> Any:
        return _OWN_CLASSES[name] if module.startswith("discoverlab.") else super().find_class(module, name)


def run_child(
    control: socket.socket, job_file: int, result_file: int, confinement: Confinement | None
) -> NoReturn:
    try:
        with os.fdopen(job_file, "rb") as file:
            job = _JobReader(file).load()  # written by the parent; nothing pickled ever goes back
        _limit(job.limits)
        os.dup2(1, 2)  # whatever the law prints is dropped
        if confinement:
            confinement.apply()
        # The law never holds this socket, so it cannot pass its own fault off as the sandbox's.
        os.write(control.fileno(), json.dumps({"pid": os.getpid()}).encode() + b"\n")
        control.close()
        _run(job, result_file)
    except BaseException as error:  # only a fault before the law runs finds the socket open
        os.write(control.fileno(), json.dumps({"fault": repr(error)}).encode() + b"\n")
    finally:
        os._exit(0)


def _limit(limits: Limits) -> None:
    seconds = math.ceil(TICK_MARGIN * limits.cpu_seconds + 3 * GRACE_SECONDS)  # the parent stops it sooner
    wanted = {
        resource.RLIMIT_CPU: seconds,
        resource.RLIMIT_FSIZE: limits.output_mb << 20,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NOFILE: 64,
    }
    if sys.platform == "linux":  # elsewhere the parent watches the memory
        wanted[resource.RLIMIT_AS] = limits.memory_mb << 20
    for kind, value in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        if ceiling != resource.RLIM_INFINITY:
            value = min(value, ceiling)
        resource.setrlimit(kind, (value, value))


def _run(job: Job, result_file: int) -> None:
    """Writes one line of JSON for each advance, so that a fit that is killed keeps its best point."""
    reseed()
    state: dict[str, Any] = {}

    def report(**news: Any) -> None:
        state.update(news)
        result.write(json.dumps(state).encode() + b"\n")
        result.flush()

    with os.fdopen(result_file, "wb") as result:
        law = Law(job)
        try:
            if isinstance(job, ScriptJob):
                try:
                    analyse(law, job, printed := Printed())
                finally:
                    state["printed"] = str(printed)
            elif isinstance(job, FitJob):
                law.load()
                fit(law, job, report)
            else:
                law.load()
                state.update(_predict(law, job))
            report(done=True, calls=law.calls)
        except LawError as error:
            report(done=True, calls=law.calls, error=str(error))


def _predict(law: Law, job: Job) -> dict[str, Any]:
    params = job.params
    if params is None:
        params = {name: spec.init for name, spec in law.parameters().items()}
    numbers = len(job.readings) or 2
    positions: list[Any] = []
    errors = []
    for case in job.cases:
        try:
            positions.append(law.states(case, params)[..., :numbers].tolist())
        except LawError as error:
            errors.append(str(error))
            if len(errors) > job.spared or isinstance(error, OutOfTime):
                raise
            positions.append(None)
    return {"positions": positions, "warning": errors[0] if errors else None}
