"""The actor that keeps a node's warm sandbox workers."""

from discoverlab.sandbox import Job, JobResult, Sandbox


class SandboxActor:
    def __init__(self, workers: int, allow_unisolated: bool) -> None:
        self._sandbox = Sandbox(workers, allow_unisolated)

    async def run(self, job: Job) -> JobResult:
        return await self._sandbox.run(job)
