"""Finds where in a Python file a kernel's text was written, so that messages can name its lines."""

import linecache
import os
import re
import sys
from collections.abc import Iterator
from itertools import islice
from types import ModuleType
from typing import NamedTuple

from ._report import user_frames

# How many calls above the build are searched.
_CALLERS = 4

# A line of a literal with an escape or a placeholder may differ from the line of the string.
_MAY_DIFFER = re.compile(r"\\|\{\{|\}\}|\{[\w.\[\]!:()]+\}|%[(sd]|\$")


class PlacedText(NamedTuple):
    """A file's name, and text whose lines have the numbers that they have in that file."""

    path: str
    text: str


def place(text: str) -> PlacedText:
    """Looks for `text` in the callers' files. If it is not there, its lines count from 1, under the call's name."""
    for path, near_line in _candidates():
        linecache.checkcache(path)
        lines = linecache.getlines(path)
        start = _find_exactly(text, lines, near_line) or _find_by_lines(text, lines, near_line)
        if start is not None:
            row, column = start
            return PlacedText(path, "\n" * row + " " * column + text)

    caller = next(user_frames())
    return PlacedText(f"{caller.f_code.co_filename} (text given at line {caller.f_lineno})", text)


def _candidates() -> Iterator[tuple[str, int]]:
    """The callers' files with the line of each call, and then the imported files beside the nearest caller."""
    frames = list(islice(user_frames(), _CALLERS))
    for frame in frames:
        yield frame.f_code.co_filename, frame.f_lineno

    folder = os.path.dirname(frames[0].f_code.co_filename)
    for module in list(sys.modules.values()):
        # A subclass may be a lazy module, which any attribute would import.
        if type(module) is not ModuleType:
            continue
        path = vars(module).get("__file__")
        if isinstance(path, str) and path.endswith(".py") and path.rpartition(os.sep)[0] == folder:
            yield path, 0


def _find_exactly(text: str, lines: list[str], near_line: int) -> tuple[int, int] | None:
    """The row and column, from 0, of a literal that holds `text` as it is."""
    source = "".join(lines)
    starts = []
    position = source.find(text)
    while position >= 0 and text:
        row = source.count("\n", 0, position)
        column = position - (source.rfind("\n", 0, position) + 1)
        starts.append((row, column))
        position = source.find(text, position + 1)
    return min(starts, key=lambda start: _distance(start[0], near_line), default=None)


def _find_by_lines(text: str, lines: list[str], near_line: int) -> tuple[int, int] | None:
    """The row of a literal that became `text` through escapes, formatting or `textwrap.dedent`."""
    wanted = [line.strip() for line in text.rstrip().split("\n")]
    rows_by_line: dict[str, list[int]] = {}
    for row, line in enumerate(lines):
        rows_by_line.setdefault(line.strip(), []).append(row)

    starts: set[int] = set()
    for index, line in enumerate(wanted):
        # Lone braces are everywhere.
        if len(line) > 2:
            starts.update(row - index for row in rows_by_line.get(line, ()))

    scores = {start: _agreement(wanted, lines, start) for start in starts}
    best = max(scores, key=lambda start: (scores[start], -_distance(start, near_line)), default=None)
    if best is None or scores[best] == 0:
        return None
    return best, 0


def _agreement(wanted: list[str], lines: list[str], start: int) -> int:
    """How many of the wanted lines stand in `lines` from `start` on. It is 0 if any of them cannot be there."""
    if start < 0 or start + len(wanted) > len(lines):
        return 0
    count = 0
    for line, written in zip(wanted, lines[start:], strict=False):
        if line in written:
            count += 1
        elif not _MAY_DIFFER.search(written):
            return 0
    return count


def _distance(row: int, near_line: int) -> int:
    return abs(row + 1 - near_line)
