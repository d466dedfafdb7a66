"""Text for a terminal. File names and model files come from anywhere, so nothing in them is ever interpreted."""

import sys
from collections.abc import Iterable, Sequence

FAILED, WRONG_CALL = 1, 2


def printable(text: str) -> str:
    """The text with escapes for line breaks, control characters and the bytes of a name that is not UTF-8."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(*lines: str) -> None:
    print("".join(f"{printable(line)}\n" for line in lines), end="", flush=True)


def warn(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Aligned columns. No cell is wrapped or cut, so an id can be copied and a row found with grep."""
    table = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    say(*(indent + "  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in table))
