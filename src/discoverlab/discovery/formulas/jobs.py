"""Does for a law in formulas what the sandbox does for one in Python: the same jobs and results."""

from dataclasses import dataclass, replace

import numpy as np

from discoverlab.core.lab import Lab
from discoverlab.discovery.formulas.fitting import fit
from discoverlab.discovery.formulas.laws import Written, experiment_of, trouble
from discoverlab.discovery.formulas.reading import is_formulas, read_formulas
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.worlds.apparatus import Apparatus
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.mechanisms import Distortion
from discoverlab.physics.forks import safe_in_forks
from discoverlab.physics.methods import EXACT
from discoverlab.sandbox import FitJob, Job, JobResult
from discoverlab.sandbox.job import MAX_ERROR_CHARS


@dataclass(frozen=True)
class Formulas:
    """What the simulator is given in place of a world. So each law has its own queue there."""

    text: str
    apparatus: Apparatus
    distortion: Distortion | None = None
    """It stands in for one that the law lacks."""


async def run_law(
    lab: Lab, apparatus: Apparatus, protocol: Protocol, job: Job, distortion: Distortion | None = None
) -> JobResult:
    """Python goes to the sandbox. Formulas go to the simulator, and are not even read here."""
    if not is_formulas(job.source):
        return await lab.run_law(job)
    if not protocol.offers_formulas(apparatus):
        return JobResult(
            error="a law cannot be written as formulas with this apparatus and protocol; "
            "write Python that defines discovered_law"
        )
    [result] = await lab.simulate(Formulas(job.source, apparatus, distortion), [job])
    return result


@safe_in_forks
def run_job(formulas: Formulas, job: Job) -> JobResult:
    try:
        with np.errstate(all="ignore"):
            written = read_formulas(formulas.text, formulas.apparatus, job.limits.parameters)
            if not isinstance(job, FitJob):
                return _predict(written, job)
            return fit(replace(written, distortion=written.distortion or formulas.distortion), job)
    except ValueError as error:
        cause = " ".join(str(error).split())
    except RecursionError:
        cause = "they are nested too deeply; simplify them"
    printable = "".join(char if char.isprintable() else "?" for char in cause[:MAX_ERROR_CHARS])
    return JobResult(error=f"the formulas cannot be used: {printable}")


def _predict(written: Written, job: Job) -> JobResult:
    if not job.cases:
        return JobResult(positions=[])
    law = written.law
    bench = Bench(law, [experiment_of(case) for case in job.cases], written.within_effort(EXACT))
    values = written.values(job.params or {})
    paths = law.positions(bench.bodies([values])[0])
    positions = [
        path[is_read].tolist() if np.isfinite(path).all() else None
        for path, is_read in zip(paths, bench.is_read, strict=True)
    ]
    if (failed := positions.count(None)) > job.spared:
        cause = trouble(bench, values)
        return JobResult(error=f"the law fails in {failed} of {len(positions)} cases, as {cause}")
    return JobResult(positions=positions)
