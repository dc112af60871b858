"""Tables of numbers, and the clouds that they hold."""

import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ._geometry import Geometry

_COMMENT = re.compile(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))")  # a spreadsheet's #N/A is no comment
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_AXES = ("x", "y", "z"), ("easting", "northing", "elevation"), ("nx", "ny", "nz")


def decode(content: bytes) -> str:
    """UTF-8, 16 or 32. Other encodings differ only in names and comments, which are not read."""
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace")
    return text.read().rstrip("\0\x1a")


def without_comments(content: bytes) -> str:
    return re.sub("#.*", "", decode(content).replace("1.#", "nan"))  # as in Windows' 1.#IND


def numbers(
    rows: list[str], columns: Sequence[int] | None, dtype: Any = np.float64, sep: str | None = None
) -> np.ndarray:
    if not rows:
        return np.empty((0, len(columns or ())), dtype)
    return np.loadtxt(rows, dtype, None, sep, usecols=columns, ndmin=2, quotechar='"')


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
    if (width := len(rows[0].split(sep))) < 3:
        raise ValueError(f"expected x, y and z on each line, got '{rows[0][:80]}'")
    if not header and rows[0] == ",".join(map(str, range(width))) and "." in "".join(rows[1:2]):
        raise ValueError(
            f"its first line '{rows[0]}' may be a point or the columns' numbers; "
            "put the header x,y,z above it or in its place"
        )
    columns = _named_columns(header, width) or _unnamed_columns(rows[:100], width, sep)
    table = numbers(rows, columns, sep=sep)
    return table[:, :3], None, table[:, 3:] if len(columns) > 3 else None


def _split(content: bytes) -> tuple[list[str], list[str], str | None]:
    """The lines above the numbers, the rows of numbers, and what separates their columns."""
    lines = [kept for line in decode(content).splitlines() if (kept := line.rstrip(",; \t"))]
    if (start := next((i for i, line in enumerate(lines) if _is_row(line)), None)) is None:
        raise ValueError("it has no rows of numbers" if lines else "it is empty")
    rows = [row for row in lines[start:] if row[0].isdigit() or not _COMMENT.match(row)]
    # In a PTS file, each scan starts with its number of points.
    if rows[0].strip().isdecimal() and rows[1:] and len(re.split(r"[\s,;]+", rows[1].strip())) > 2:
        count = sum(int(row) for row in rows if row.strip().isdecimal())
        if len(rows := [row for row in rows if not row.strip().isdecimal()]) != count:
            raise ValueError(f"it declares {count} points, but has {len(rows)}")
    # Never several separators at once, or decimal commas would be read as more columns.
    sep = ";" if ";" in rows[0] else "," if "," in rows[0] else None
    if sep == ";" and not any("." in row for row in rows):
        rows = [row.replace(",", ".") for row in rows]
    return lines[:start], rows, sep


def _is_row(line: str) -> bool:
    """Generous, so that a damaged first row is an error and does not pass for a header."""
    numeric = [bool(_NUMBER.fullmatch(field)) for field in re.findall(r'[^\s,;"]+', line)]
    return (any(numeric[:1]) or 2 * sum(numeric) > len(numeric)) and not _COMMENT.match(line)


def _named_columns(header: list[str], width: int) -> list[int]:
    """The columns of x, y and z, and of any normal, if a line of the header names them."""
    unclear = False
    for line in reversed(header):
        bare = re.sub(
            r"^\s*(#|//)+(.*:\s)?|\[.*?\]|\(.*?\)", "", line.lower().replace("normal", "n")
        )
        sep = next((sep for sep in ";,\t" if sep in bare), None)
        names = [re.sub(r"[\W_]", "", name) for name in bare.split(sep)]
        xyz, survey, normal = ([*map(names.index, a)] if {*a} <= {*names} else [] for a in _AXES)
        if len(names) == width and (xyz or survey):
            return (xyz or survey) + normal
        # Any other line is a title, unless it casts doubt on the first three columns.
        if not _COMMENT.match(line) and (xyz != [0, 1, 2] or len(names) < width):
            unclear |= {"x", "y"} <= {*names} or len(names) == width > 3
    if unclear:
        raise ValueError(
            f"its header does not say which of {width} columns are x, y and z; "
            "name every column, or remove the header if they are the first three"
        )
    return []


def _unnamed_columns(rows: list[str], width: int, sep: str | None) -> list[int]:
    """Normals, next to the point or last, are told from colours by their length or their signs."""
    for columns in (range(3, 6), range(width - 3, width)) if width >= 6 else ():
        with suppress(ValueError):
            length = np.linalg.norm(part := numbers(rows, columns, sep=sep), axis=1)
            signed = width == 6 and (part < 0).any(axis=0).sum() >= 2  # MeshLab's have any length
            if signed or (length.any() and np.allclose(length[length > 0], 1, atol=0.02)):
                return [0, 1, 2, *columns]
    return [0, 1, 2]
