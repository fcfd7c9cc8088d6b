"""Lets the launch of a finished run print its results again without reading a transcript.

The receipt holds what the last launch printed, and a fingerprint of all that this was made from.
"""

import contextlib
import inspect
from dataclasses import asdict, replace
from pathlib import Path

from discoverlab.config.schema import HOW_IT_RUNS
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.views import Column, Table, View
from discoverlab.results.disk import replace_file, stamp
from discoverlab.results.encoding import decode, encode
from discoverlab.results.run import Run

RECEIPT = ".receipt.json"
_OUTPUTS = ("trials.parquet", "scores.parquet", "summary.json", "report.html")


def write_receipt(run: Run, views: list[View], remarks: list[str]) -> None:
    tables = [
        asdict(replace(view, trials=None, behind=None))
        for view in views
        if isinstance(view, Table) and view.headline
    ]
    receipt = {"made_from": _fingerprint(run), "wandb": run.config.wandb.model_dump(mode="json")}
    with contextlib.suppress(TypeError):  # a plug-in's table may hold what JSON cannot
        replace_file(run.path / RECEIPT, encode(receipt | {"tables": tables, "remarks": remarks}).encode())


def read_receipt(run: Run) -> tuple[list[View], list[str]] | None:
    """The tables and remarks, unless anything has changed."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        receipt = decode((run.path / RECEIPT).read_bytes())
        wandb = run.config.wandb
        tracked = wandb.mode == "disabled" or wandb.model_dump(mode="json") == receipt["wandb"]
        if tracked and receipt["made_from"] == _fingerprint(run):
            return [_table(table) for table in receipt["tables"]], receipt["remarks"]
    return None


def _table(stored: Json) -> Table:
    return replace(Table(**stored), columns=[Column(**column) for column in stored["columns"]])


def _fingerprint(run: Run) -> str:
    plan = run.plan.to_json()
    plan["config"] = {key: value for key, value in plan["config"].items() if key not in HOW_IT_RUNS}
    files = [f"{run.path}/{name}" for name in (*_OUTPUTS, *map(run.transcript_name, run.trials))]
    code = [*map(str, sorted(Path(__file__).parents[1].rglob("*.py"))), inspect.getfile(type(run.benchmark))]
    return digest([plan, list(map(stamp, [*files, *code])), sorted(run.attempts)])
