"""Writes the page, holding one unpacked transcript at a time."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import chain
from pathlib import Path

import jinja2

from discoverlab.core.episode import Json
from discoverlab.core.views import View
from discoverlab.report.merge import Merged
from discoverlab.report.page.overview import overview
from discoverlab.report.page.story import story
from discoverlab.results.disk import replace_file

INLINE_BYTES = 16 * 2**20
"""With more than this, the transcripts go into files beside the page, which then opens at any size."""
_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("dom.js", "address.js", "table.js", "chart.js", "heatmap.js", "trials.js", "live.js", "app.js")


def page(parts: list[Json], stories: Sequence[tuple[str, str]] = (), side: str = "", live: str = "") -> str:
    """`side` is the folder of transcripts that are not among `stories`, and `live` a served version."""
    scripts = {
        "app": "\n".join((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS),
        "plotly": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    }
    template = jinja2.Template((_ASSETS / "page.html.j2").read_text("utf-8"), autoescape=True)
    return template.render(
        style=(_ASSETS / "page.css").read_text("utf-8"),
        scripts=scripts,
        hashes=[
            base64.b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in scripts.values()
        ],
        # With no "<" in it, no text can end its script element.
        overview=as_json(parts).replace("<", "\\u003c"),
        stories=stories,
        side=side,
        live=live,
    )


def write_page(parts: Sequence[tuple[Merged, list[View]]], path: Path) -> None:
    side = path.with_name(f"{path.stem}_files")
    inline, kept = _place(_stories([part for part, _ in parts]), side)
    overviews = [overview(part, views, {}) for part, views in parts]
    replace_file(path, page(overviews, inline, side.name).encode())
    # An earlier report's files may hold private transcripts.
    for stale in set(side.glob("trial-*.js")) - kept:
        stale.unlink(missing_ok=True)
    if side.is_dir() and not any(side.iterdir()):
        side.rmdir()


def as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _stories(parts: list[Merged]) -> Iterator[tuple[str, str]]:
    for part in parts:
        for row in part.trials:
            told = story(part.sources[row["trial_id"]], row, part.include_private)
            packed = base64.b64encode(zlib.compress(as_json(told).encode(), 1)).decode()
            yield row["trial_id"].encode().hex(), packed  # safe in a path, whatever a run folder says


def _place(stories: Iterator[tuple[str, str]], side: Path) -> tuple[list[tuple[str, str]], set[Path]]:
    """The stories if they all fit in the page, or else the files that they were written to."""
    held, size = [], 0
    for name, packed in stories:
        held.append((name, packed))
        size += len(packed)
        if size > INLINE_BYTES:
            break
    else:
        return held, set()
    side.mkdir(exist_ok=True)
    written = set()
    for name, packed in chain(held, stories):
        written.add(file := side / f"trial-{name}.js")
        file.write_text(f'document.currentScript.dataset.packed = "{packed}";\n')
    return [], written
