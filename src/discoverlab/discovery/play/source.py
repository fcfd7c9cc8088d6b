"""Finds the source of a law in what a model wrote. Nothing is run."""

import ast
import html
import re
import symtable
import textwrap
import warnings

from discoverlab.core import loose_json

MAX_FENCES = 64

_FENCE = re.compile(r"^[ \t]*(?:`{3,}|~{3,})[ \t]*[\w+.-]*[ \t]*$|`{3,}(?:python3?|py)?", re.MULTILINE)
_DEFINING = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_UNPARSED = (SyntaxError, ValueError, RecursionError, MemoryError)


def unwrapped(text: str) -> str:
    """Without the markers of an XML CDATA section, which some models put round whatever is in a tag."""
    if text.lstrip().startswith("<![CDATA["):
        before, end, after = text.partition("<![CDATA[")[2].rpartition("]]>")
        return before + after if end else after
    return text


def law_in(text: str) -> str:
    """A law's source, out of any CDATA section, XML escapes and code fences."""
    return unescaped(unwrapped(_among_fences(unwrapped(text))).strip())


def unescaped(source: str) -> str:
    """With `<` for `&lt;` and so on, if only that makes it Python."""
    plain = html.unescape(source)
    if plain != source and not _statements(source) and _statements(plain):
        return plain
    return source


def _among_fences(body: str) -> str:
    """The source in a block that may also hold formulas, output, examples of use, notes or a stray fence."""
    whole = textwrap.dedent(body.replace("\r\n", "\n")).strip()
    if "```" not in whole and "~~~" not in whole:
        return loose_json.unfenced(body)
    if _statements(whole):  # the fences are inside its strings
        return whole
    pieces = [textwrap.dedent(piece).strip() for piece in _FENCE.split(whole)]
    parsed = [(piece, _statements(piece)) for piece in pieces[:MAX_FENCES]]
    nodes = [node for _, statements in parsed for node in statements]
    if not any(isinstance(node, ast.FunctionDef) and node.name == "discovered_law" for node in nodes):
        # The law's own mistake is what its author must hear of.
        return next((piece for piece in pieces if "def discovered_law" in piece), loose_json.unfenced(body))
    return "\n".join(_needed(parsed))


def _needed(parsed: list[tuple[str, list[ast.stmt]]]) -> list[str]:
    """The pieces that define or import something, and those that set a name which the others lack."""
    kept = {index for index, (_, nodes) in enumerate(parsed) if any(isinstance(n, _DEFINING) for n in nodes)}
    names = [_names(piece) if nodes else (set(), set()) for piece, nodes in parsed]
    while True:
        lacking = set().union(*(names[i][1] for i in kept)).difference(*(names[i][0] for i in kept))
        setters = [index for index, (given, _) in enumerate(names) if given & lacking]
        if not setters:
            return [parsed[index][0] for index in sorted(kept)]
        kept.add(setters[0])


def _names(source: str) -> tuple[set[str], set[str]]:
    """The global names that the source sets, and those that it reads."""
    try:
        with warnings.catch_warnings(action="ignore"):
            scopes = [top := symtable.symtable(source, "<law>", "exec")]
    except _UNPARSED:
        return set(), set()
    read: set[str] = set()
    for scope in scopes:
        scopes += scope.get_children()
        read |= {each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced()}
    return {each.get_name() for each in top.get_symbols() if each.is_assigned() or each.is_imported()}, read


def _statements(source: str) -> list[ast.stmt]:
    """Empty if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except _UNPARSED:
        return []
