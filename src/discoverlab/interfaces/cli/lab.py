"""discoverlab lab"""

import json
import sys
import uuid
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from discoverlab.core.errors import UserError
from discoverlab.core.files import read_text


def lab(
    tool: Annotated[str, typer.Argument(help="A tool's name, or task.")] = "task",
    arguments: Annotated[str, typer.Argument(help="Its arguments as JSON, @FILE, or - to read them.")] = "-",
    url: Annotated[str, typer.Option(envvar="DISCOVERLAB_URL", help="As the launch printed it.")] = "",
    token: Annotated[str, typer.Option(envvar="DISCOVERLAB_TOKEN", help="Likewise.")] = "",
    again: Annotated[
        bool, typer.Option("--again", help="Run it even if it equals the last request.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, with the result and the lab's messages.")
    ] = False,
) -> None:
    """Play an external trial: read its task, or call one of its tools."""

    import httpx2

    if not (url and token):
        raise UserError("Set DISCOVERLAB_URL and DISCOVERLAB_TOKEN, as the launch printed them.")
    headers = {"Authorization": f"Bearer {token}"} | ({"Idempotency-Key": uuid.uuid4().hex} if again else {})
    if tool != "task":
        arguments = sys.stdin.read() if arguments == "-" else arguments
        arguments = read_text(Path(arguments[1:])) if arguments.startswith("@") else arguments
    method, path, body = (
        ("GET", "task", None) if tool == "task" else ("POST", f"tools/{quote(tool)}", arguments)
    )
    try:
        answer = httpx2.request(
            method, f"{url.rstrip('/')}/{path}", content=body, headers=headers, timeout=None
        ).json()
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise UserError(
            f"No lab answers at {url} ({error}); check the address, and that the sweep runs."
        ) from None
    if "error" in answer:
        raise UserError(answer["error"]["message"])
    if as_json:
        print(json.dumps(answer))
    elif tool == "task":
        print(answer["task"], "\n# Tools", *(json.dumps(each) for each in answer["tools"]), sep="\n")
    else:
        print(json.dumps(answer["result"]), *answer["messages"], sep="\n\n")
    if answer.get("failed"):
        raise typer.Exit(1)
