"""A sweep's W&B dashboard."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces
from wandb_workspaces.expr import And

from discoverlab.core.views import Table, Text
from discoverlab.report.tracking.records import Results

LIVE = {
    "Trials done": ["progress/done"],
    "Trials passed": ["progress/passed"],
    "Failures": ["progress/no_answer", "progress/error", "progress/judge_error"],
    "Spend of the whole sweep ($)": ["spend/sweep_usd"],
    "Spend by run ($)": ["spend/cost_usd"],
    "Tokens": ["spend/tokens"],
}


def dashboard(entity: str, project: str, group: str, results: Results) -> Any:
    sections: dict[str, list[Any]] = {
        "Progress": [
            panels.LinePlot(title=title, x="_timestamp", y=[*metrics]) for title, metrics in LIVE.items()
        ]
    }
    curves = {name: points for run in results.runs.values() for name, points in run.curves.items()}
    for name, points in curves.items():
        x, y, *_ = points[0]
        curve = panels.CustomChart(
            query={"summaryTable": {"tableKey": f"curves/{name}_table"}},
            chart_name="wandb/line/v0",
            chart_fields={"x": x, "y": y},
            chart_strings={"title": name},
        )
        sections.setdefault("Results", []).append(curve)
    for view in results.views:
        if isinstance(view, Table):
            panel: Any = panels.WeavePanelSummaryTable(table_name=f"tables/{view.key}")
        elif isinstance(view, Text):
            continue
        else:
            panel = panels.MediaBrowser(title=view.title, media_keys=[f"charts/{view.key}"], num_columns=1)
        sections.setdefault(view.section or "Results", []).append(panel)
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=group,
        sections=[workspaces.Section(name=name, panels=own, is_open=True) for name, own in sections.items()],
        runset_settings=workspaces.RunsetSettings(filters=And(workspaces.Metric("Group") == group)),
    )


def save_dashboard(folder: Path, entity: str, project: str, group: str, results: Results) -> str:
    """Its address. A resumed sweep updates the one that it saved before."""
    workspace = dashboard(entity, project, group, results)
    address = folder / "dashboard.url"
    if address.exists() and f"/{entity}/{project}?" in address.read_text():
        with suppress(ValueError, LookupError):  # it was deleted there
            saved = workspaces.Workspace.from_url(address.read_text())
            saved.sections = workspace.sections
            workspace = saved
    address.write_text(workspace.save().url)
    return workspace.url
