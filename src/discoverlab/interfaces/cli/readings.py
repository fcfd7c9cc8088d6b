"""`discoverlab readings` and `discoverlab exceedances`"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from discoverlab.interfaces.cli.options import AsJson
from discoverlab.report.terminal import say, show

LogFile = Annotated[Path, typer.Argument(help="A logger's export: CSV, gzipped CSV or .xlsx.")]
SensorsFile = Annotated[Path | None, typer.Option(help="A file of your own sensors, columns and limits.")]


def readings(file: LogFile, as_json: AsJson = False, sensors: SensorsFile = None) -> None:
    """Show how a log is read."""
    from discoverlab.hazard.data.logs.log import read_logs
    from discoverlab.hazard.data.logs.overview import readings_table
    from discoverlab.hazard.data.site import read_site

    site = read_site(sensors)
    logs, note = read_logs(file, site)
    if note:
        say(f"Note: {note}")
    if as_json:
        _print_list(row for log in logs for row in log.rows())
    else:
        show(readings_table(log, site) for log in logs)


def exceedances(file: LogFile, as_json: AsJson = False, sensors: SensorsFile = None) -> None:
    """Show each stretch of a log in which a limit is passed."""
    from discoverlab.hazard.data.logs.exceedances import find_exceedances
    from discoverlab.hazard.data.logs.log import read_logs
    from discoverlab.hazard.data.logs.overview import exceedances_table
    from discoverlab.hazard.data.site import read_site

    site = read_site(sensors)
    logs, note = read_logs(file, site)
    if note:
        say(f"Note: {note}")
    found = [each for log in logs for each in find_exceedances(log, site)]
    if as_json:
        _print_list(found)
    elif found:
        show([exceedances_table(found)])
    else:
        print(
            f"No limit is passed by {', '.join(dict.fromkeys(name for log in logs for name in log.levels))}."
        )


def _print_list(entries: Iterable[object]) -> None:
    print("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]")
