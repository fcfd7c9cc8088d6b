"""`discoverlab audit`"""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from discoverlab.discovery.audit.checks import Check


def audit(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORLD]...", help="Suites, ids or files. By default, all that ship."),
    ] = None,
    protocol: Annotated[str, typer.Option(help="strict or published.")] = "strict",
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    reveal: Annotated[bool, typer.Option(help="Name the parts of private worlds too.")] = False,
) -> None:
    """Check that each world can be passed and that wrong laws fail. Exits with 1 if not."""
    import asyncio
    from dataclasses import replace

    from discoverlab.discovery.audit import checks as auditor
    from discoverlab.discovery.protocols import find_protocol
    from discoverlab.discovery.worlds import select_worlds
    from discoverlab.runtime.local_lab import LocalLab

    rules = find_protocol(protocol)
    worlds = select_worlds(names or "all")
    results: dict[str, list[Check]] = {}

    async def run(lab: LocalLab) -> None:
        for world in worlds:
            checks = await auditor.audit(world, rules, lab)
            if world.suite == "private" and not reveal:
                checks = [replace(check, name=f"{check.kind} (name withheld)") for check in checks]
            results[world.id] = checks
            if not as_json:
                print(_describe(world.id, checks), flush=True)

    # The laws are written by us from installed terms, so they may run where isolation is missing.
    with LocalLab("discoverlab.discovery.simulator", allow_unisolated=True) as lab:
        asyncio.run(run(lab))
    failed = [name for name, checks in results.items() if not all(check.passes() for check in checks)]
    if as_json:
        rows = [
            {
                "id": name,
                "protocol": rules.name,
                "passed": name not in failed,
                "checks": list(map(_json, checks)),
            }
            for name, checks in results.items()
        ]
        print(json.dumps(rows, indent=2))
    else:
        summary = (
            f"{len(worlds) - len(failed)} of {len(worlds)} worlds pass under {rules.name} {rules.version}."
        )
        print(summary + (f" Faults in: {', '.join(failed)}." if failed else ""))
    if failed:
        raise typer.Exit(1)


def _describe(name: str, checks: "list[Check]") -> str:
    faults = {
        "right": "a right law fails",
        "step": "the result depends on the step",
        "wrong": "a wrong law scores too well",
        "signal": "lost in the noise",
    }
    lines = [f"{name}: {'passes' if all(check.passes() for check in checks) else 'FAILS'}"]
    for check in checks:
        unit = "σ of noise" if check.kind == "signal" else "norm_mse"
        rule = f"{'<' if check.upper else '≥'} {check.limit:g}"
        fault = "" if check.passes() else f"FAULT: {check.error or faults[check.kind]}"
        lines.append(f"  {check.name:<30} {check.value:>9.3g} {unit:<10}  needs {rule:<8} {fault}".rstrip())
    return "\n".join(lines) + "\n"


def _json(check: "Check") -> dict[str, object]:
    value = check.value if math.isfinite(check.value) else None
    return asdict(check) | {"value": value, "passed": check.passes()}
