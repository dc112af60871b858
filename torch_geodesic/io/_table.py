"""Tables of numbers, and the clouds that they hold."""

import json
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ._geometry import Geometry

_COMMENT = re.compile(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))")  # a spreadsheet's #N/A is no comment
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# What x, y, z, nx, ny and nz are called, in lower case without units or punctuation, best first.
_NAMES = [
    [rf"(pos|position|point|coord)?{axis}(coord|coordinate|m|mm)?|points{i}", survey]
    for i, (axis, survey) in enumerate(
        {"x": "east(ing)?", "y": "north(ing)?", "z": "elev(ation)?|height|alt(itude)?"}.items()
    )
] + [[rf"(n|normal){axis}|normals{i}"] for i, axis in enumerate("xyz")]


def decode(content: bytes) -> str:
    """UTF-8, 16 or 32. Other encodings differ only in names and comments, which are not read."""
    return content.decode(json.detect_encoding(content), errors="replace").rstrip("\0\x1a")


def numbers(
    rows: list[str], columns: Sequence[int] | None, dtype: Any = np.float64, sep: str | None = None
) -> np.ndarray:
    """``[len(rows), len(columns)]``, or a ``ValueError`` that shows the faulty row."""
    if not rows:
        return np.empty((0, len(columns or ())), dtype)
    if not all(rows):  # NumPy would skip it
        raise ValueError("a number is missing")
    left = iter(rows)
    try:
        return np.loadtxt(left, dtype, None, sep, usecols=columns, ndmin=2, quotechar='"')
    except ValueError as error:
        row = len(rows) - operator.length_hint(left)
        cause = str(error).partition(" at row")[0]
        cause = "too few numbers" if cause.startswith("invalid column") else cause
        raise ValueError(f"{cause} in row {row}, {rows[row - 1][:80]!r}") from error


def parse_table(
    content: bytes, columns: int | None = None, dtype: Any = np.float32, *, first: int | None = None
) -> np.ndarray:
    """Finite numbers, separated by white space, commas or semicolons, as ``[rows, columns]``.

    A header and comments are skipped. With ``first``, only that many are read from each line.
    """
    _, rows, sep = _split(content)
    table = numbers(rows, range(first) if first else None, dtype, sep)
    if columns not in (None, table.shape[1]):
        raise ValueError(f"expected {columns} numbers on a line, got {table.shape[1]}")
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise ValueError(f"row {finite.argmin() + 1} holds a value that is not finite")
    return table


def parse_cloud(content: bytes) -> Geometry:
    header, rows, sep = _split(content)
    width = len(rows[0].split(sep))
    if width < 3:
        raise ValueError(f"expected x, y and z on each line, got '{rows[0][:80]}'")
    columns = _named_columns(header, width) or [0, 1, 2, *_unit_columns(rows[:100], width, sep)]
    table = numbers(rows, columns, sep=sep)
    return Geometry(table[:, :3], None, table[:, 3:] if len(columns) > 3 else None)


def _split(content: bytes) -> tuple[list[str], list[str], str | None]:
    """The lines above the numbers, the rows of numbers, and what separates their columns."""
    text = decode(content)
    lines = [kept for line in text.splitlines() if (kept := line.rstrip(",; \t"))]
    start = next((i for i, line in enumerate(lines) if _is_row(line)), None)
    if start is None:
        raise ValueError("it has no rows of numbers" if lines else "it is empty")
    header, rows = lines[:start], lines[start:]
    if "#" in text or "/" in text:
        rows = [row for row in rows if not _COMMENT.match(row)]
    # In a PTS file, each scan starts with its number of points.
    if rows[0].strip().isdecimal() and rows[1:] and len(_fields(rows[1])) >= 3:
        count = sum(int(row) for row in rows if row.strip().isdecimal())
        rows = [row for row in rows if not row.strip().isdecimal()]
        if rows and not _is_row(rows[0]):
            header.append(rows.pop(0))
        if len(rows) != count or not rows:
            raise ValueError(f"it declares {count} points, but has {len(rows)}")
    sep = _separator(rows[0])
    if sep == ";" and not any("." in row for row in rows):
        rows = [row.replace(",", ".") for row in rows]
    return header, rows, sep


def _separator(line: str) -> str | None:
    # Never several at once, or decimal commas would be read as more columns.
    return ";" if ";" in line else "," if "," in line else None


def _fields(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line)


def _is_row(line: str) -> bool:
    """Generous, so that a damaged first row is an error and does not pass for a header."""
    numeric = [bool(_NUMBER.fullmatch(field)) for field in _fields(line)]
    return (
        any(numeric)
        and (numeric[0] or 2 * sum(numeric) > len(numeric))
        and not _COMMENT.match(line)
    )


def _named_columns(header: list[str], width: int) -> list[int]:
    """The columns of x, y and z, and of any normal, if a line of the header names them."""
    unclear = None
    for line in reversed(header):
        bare = re.sub(r"^\s*(#|//)+(.*:\s)?|\[.*?\]|\(.*?\)", "", line.lower())
        sep = _separator(bare) or ("\t" if "\t" in bare else None)
        names = [re.sub(r"[\W_]", "", name) for name in bare.split(sep)]
        found = [_find(patterns, names) for patterns in _NAMES]
        pos, normal = ([i for i in part if i is not None] for part in (found[:3], found[3:]))
        if len(names) == width and len(pos) == 3:
            return pos + normal if len(normal) == 3 else pos
        # Any other line is a title, unless it casts doubt on the first three columns.
        misplaced = any(i not in (None, axis) for axis, i in enumerate(found[:3]))
        if len(names) == width:
            doubt = misplaced or width > 3
        else:
            doubt = len(pos) == 3 and (misplaced or len(names) < width)
        if doubt and not _COMMENT.match(line):
            unclear = line
    if unclear:
        raise ValueError(
            f"its header '{unclear[:80]}' does not say which of {width} columns are x, y and z; "
            "name every column, or remove the header if they are the first three"
        )
    return []


def _find(patterns: list[str], names: list[str]) -> int | None:
    matches = (i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, name))
    return next(matches, None)


def _unit_columns(rows: list[str], width: int, sep: str | None) -> range:
    """Unnamed normals, next to the point or last, are told from colours by their length."""
    for columns in (range(3, 6), range(width - 3, width)) if width >= 6 else ():
        with suppress(ValueError):
            length = np.linalg.norm(numbers(rows, columns, sep=sep), axis=1)
            if (length > 0).any() and np.allclose(length[length > 0], 1, atol=0.02):
                return columns
    return range(0)
