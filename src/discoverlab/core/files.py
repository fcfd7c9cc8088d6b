"""Reads the files that users write, as their editors save them."""

import math
import os
import re
from pathlib import Path
from typing import Any

import yaml

from discoverlab.core.errors import UserError

MAX_FILE_BYTES = 64 * 2**20
MAX_YAML_VALUES = 2_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FILE_NAME = re.compile(r"\S*[/\\]\S*|\S+\.[A-Za-z]\w{0,7}|(?:\S+ ){1,3}\S+\.(?:txt|md|j2|prompt)")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text with Unix line ends, from UTF-8, UTF-16 or Windows-1252."""
    try:
        if path.stat().st_size > max_bytes:
            raise UserError(f"{path} is larger than the limit of {max_bytes >> 20} MB; split it.")
        raw = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}); check the path.") from None
    return decode(raw, path)


def decode(raw: bytes, path: Path) -> str:
    """The same, for bytes that came from this file."""
    from charset_normalizer import from_bytes  # workers import this module, and read no user's file

    # Guessing by how natural the text looks goes wrong on tables and short files. With a sample of one
    # character nothing is guessed: the first of these encodings that fits the whole file is taken.
    text = from_bytes(
        raw, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if text is None:
        raise UserError(f"{path} is not a text file; save it as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def read_text_or_file(setting: str, key: str) -> str:
    """The value of a config key that is a text, or else the name of a file that holds the text."""
    path = os.path.expanduser(setting)  # noqa: PTH111 (Path raises on a text that is no possible path)
    if os.path.exists(path):  # noqa: PTH110
        text = read_text(Path(path))
    elif _FILE_NAME.fullmatch(setting):
        # Taken as the text, a mistyped path would be paid for in every trial.
        raise UserError(f"'{key}' looks like a file, but there is none at {setting}; check the path.")
    else:
        text = setting
    if not text.strip():
        raise UserError(f"'{key}' is empty; give a text or a file that holds one, or leave the key out.")
    return text.strip()


class _Loader(yaml.SafeLoader):
    max_values = MAX_YAML_VALUES

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would silently keep the last of two equal keys.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        if _count(node, {}) > self.max_values:
            raise yaml.MarkedYAMLError(problem=f"it expands to more than {self.max_values:,} values")
        return super().construct_document(node)


def _count(node: yaml.Node, known: dict[int, int]) -> int:
    """Its values, with those of each alias counted again."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        inner = [value for _, value in node.value] if isinstance(node, yaml.MappingNode) else node.value
        known[id(node)] = 1 + sum(_count(each, known) for each in inner)
    return known[id(node)]


# Numbers as people mean them. YAML 1.1 reads 1e-3 as text, 045 as 37 and 1:30 as 90.
_INT, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
_NUMBERS = {
    _INT: r"[-+]?\d[\d_]*",
    _FLOAT: r"[-+]?((\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?|\.(inf|Inf|INF|nan|NaN|NAN))",
}
_Loader.yaml_implicit_resolvers = {
    first: [resolver for resolver in resolvers if resolver[0] not in _NUMBERS]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
for _tag, _pattern in _NUMBERS.items():
    _Loader.add_implicit_resolver(_tag, re.compile(f"^{_pattern}$"), list("-+.0123456789"))
_Loader.add_constructor(_INT, lambda _, node: int(node.value.replace("_", "")))


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, title: str, max_values: int = MAX_YAML_VALUES) -> Any:
    """The text's data. It builds no objects and runs no code. An error begins with the `title`."""
    try:
        loader = _Loader(text.replace("\u00a0", " "))  # as pasted from a web page
        loader.max_values = max_values
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{title} is not valid YAML: {error.problem}; mend line {line}.") from None
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError):  # from a wrong tag
        raise UserError(f"{title} is not valid YAML; save it as plain text.") from None
