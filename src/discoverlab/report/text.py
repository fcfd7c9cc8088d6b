"""Keeps text from models and users from acting on whatever displays it."""

import re

from rich.cells import cell_len

# Controls, marks that reorder text, and halves of surrogate pairs, which no encoding can hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with each unsafe character replaced by a visible mark. Line breaks and tabs stay."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return re.sub("[\n\t]", " ", printable(text))


def halves(name: str) -> tuple[str, str]:
    """A header in two lines, as narrow as they can be."""
    words = name.split()
    splits = [(" ".join(words[:n]) or " ", " ".join(words[n:])) for n in range(len(words) + 1)]
    return min(splits, key=lambda lines: max(map(cell_len, lines)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
