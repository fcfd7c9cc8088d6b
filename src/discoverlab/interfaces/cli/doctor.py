"""`discoverlab doctor`"""

from collections.abc import Iterable
from pathlib import Path

from discoverlab.core.errors import UserError


def doctor() -> None:
    """Say what this machine can do, and how to get what it lacks."""
    sections = {"Devices": devices, "Isolation": isolation, "Coding agents": coding_agents}
    for title, section in sections.items():
        print(title)
        for line in section():
            print(f"  {line}", flush=True)


def devices() -> Iterable[str]:
    """The first time, this compiles for some seconds."""
    from discoverlab.physics import check
    from discoverlab.physics.devices import gpu_problem

    if problem := gpu_problem():
        yield f"JAX can use no GPU ({problem:.200}). For one, install discoverlab[cuda] and NVIDIA's driver."
    yield from map(check.describe, check.check_devices(1024))


def isolation() -> Iterable[str]:
    from discoverlab.runtime.outside.program import find_mechanism
    from discoverlab.sandbox import isolation_problem, kernel

    if problem := isolation_problem():
        laws = f"Laws cannot be isolated, as {problem}."
    else:
        laws = f"Laws are isolated by {'Landlock' if kernel.landlock_version() else 'a user namespace'}."
    mechanism, problem = find_mechanism()
    if problem:
        return [laws, f"Commands cannot be confined, as {problem}."]
    return [laws, f"Commands are confined by {mechanism}."]


def coding_agents() -> Iterable[str]:
    import asyncio

    from discoverlab.config.entries import command_agents
    from discoverlab.config.folders import config_folders
    from discoverlab.runtime.outside.program import Program, find_mechanism

    lines = []
    for agent in command_agents(config_folders()):
        try:
            program = Program(agent, Path("runs"), find_mechanism()[0])
            asyncio.run(program.require_version())
            lines.append(" ".join(filter(None, [agent.name, agent.version, "is installed."])))
        except UserError as problem:
            lines.append(str(problem))
    return lines
