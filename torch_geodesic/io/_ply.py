"""PLY files. The header gives the layout, and NumPy reads the values."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from ._geometry import Geometry, checked_corners, ranks, triangulate, unstrip

_HEADER = re.compile(
    rb"\W*ply\b.*?[\r\n][ \t]*format\s+(ascii|binary_little|binary_big)"
    rb"(.*?)[\r\n][ \t]*end_header[ \t]*(?:\r\n|\r|\n)",
    re.DOTALL | re.IGNORECASE,
)
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}  # NumPy knows the other spellings, such as "uint8"
_ALIASES = {"vertex_index": "vertex_indices", "normal_x": "nx", "normal_y": "ny", "normal_z": "nz"}
_WANTED = {"x", "y", "z", "nx", "ny", "nz", "vertex_indices"}
_NO_SURFACE = {"edge", "range_grid"}  # these list vertices too

# For each property, the file as seen in its type; for a list, first in the type of its length.
Properties = dict[str, list[np.ndarray]]


def parse_ply(content: bytes) -> Geometry:
    columns, sizes = _read_elements(content)
    vertex = columns.get("vertex", {})
    if not {"x", "y", "z"} <= vertex.keys():
        raise ValueError("it holds no points with x, y and z")
    pos, normal = np.stack([vertex[key] for key in "xyz"], axis=1, dtype=np.float64), None
    if {"nx", "ny", "nz"} <= vertex.keys():
        normal = np.stack([vertex[f"n{key}"] for key in "xyz"], axis=1, dtype=np.float64)
    faces = [np.empty((0, 3), np.int64)]
    for name in sorted(({"face", "tristrips"} & columns.keys()) or sizes.keys() - _NO_SURFACE):
        if name not in sizes or name not in ("face", "tristrips"):
            raise ValueError(f"its '{name}' rows are not a face or tristrips with vertex_indices")
        corners = columns[name]["vertex_indices"]
        if name == "face":
            faces.append(triangulate(pos, corners, sizes[name]))
        else:  # -1 ends a strip, and so does the end of a row
            corners = np.insert(corners.astype(np.float64), sizes[name].cumsum(), -1)
            lengths = np.diff(np.flatnonzero(corners == -1), prepend=-1) - 1
            faces.append(unstrip(checked_corners(corners[corners != -1], len(pos)), lengths))
    return Geometry(pos, np.concatenate(faces), normal)


def _read_elements(content: bytes) -> tuple[dict[str, dict], dict[str, np.ndarray]]:
    """Each element's wanted properties, and the lengths of its lists of vertices."""
    if not (header := _HEADER.match(content)):
        raise ValueError("it does not start with a whole PLY header")
    form, body = header[1].lower(), content[header.end() :]
    if form == b"ascii":  # from here on, the same as a binary file of doubles
        body = np.array(body.rstrip(b"\0").split(), dtype=np.float64).tobytes()

    def view(name: str) -> np.ndarray:
        """The value of this type that starts at each byte of the body."""
        if not re.fullmatch(r"u?int(8|16|32|64)|float(32|64)|" + "|".join(_TYPES), name):
            raise ValueError(f"its header has the unknown type '{name}'")
        kind = np.dtype(_TYPES.get(name, name)).newbyteorder(">" if b"big" in form else "<")
        kind = np.dtype(np.float64) if form == b"ascii" else kind
        return np.ndarray(max(len(body) - kind.itemsize + 1, 0), kind, body, strides=(1,))

    elements: list[tuple[str, int, Properties]] = []
    for line in header[2].lower().splitlines():
        match line.decode(errors="replace").split():
            case ["element", name, count]:
                elements.append((name, int(count), {}))
            case ["property", "list", *types, name] | ["property", *types, name] if (
                elements and types
            ):
                elements[-1][2][_ALIASES.get(name, name)] = [view(kind) for kind in types]

    columns: dict[str, dict] = {}
    sizes, end = {}, 0
    for name, count, properties in elements:
        if count == 0:
            continue
        try:
            places, end = _locate(properties, count, end, len(body))
        except (IndexError, OverflowError, ValueError):
            raise ValueError(f"it is cut short or damaged in its {count} '{name}' rows") from None
        columns[name] = {}
        for key, (start, size) in places.items():
            values = properties[key][-1]
            if key == "vertex_indices":
                sizes[name] = size = np.broadcast_to(size, count)
                start = np.repeat(start, size) + values.itemsize * ranks(size)
            columns[name][key] = values[start]
    if body[end:] if form == b"ascii" else body[end:].strip(b"\0\x1a \t\r\n"):
        raise ValueError("it holds more data than its header declares")
    return columns, sizes


def _locate(properties: Properties, count: int, start: int, limit: int) -> tuple[dict, int]:
    """:func:`_walk` of ``count`` rows. An ``IndexError`` if they do not end by ``limit``."""
    if not 0 < count <= limit - start:
        raise IndexError
    with suppress(IndexError, OverflowError):  # Usually all rows are as long as the first.
        rows = start + (_walk(properties, start)[1] - start) * np.arange(count + 1)
        places, ends = _walk(properties, rows[:-1])
        if (ends == rows[1:]).all() and start < rows[-1] <= limit:
            return places, rows[-1]
    starts = [start]
    for _ in range(count):
        starts.append(_walk(properties, starts[-1])[1])
    if not start < starts[-1] <= limit:
        raise IndexError
    return _walk(properties, np.array(starts[:-1]))[0], starts[-1]


def _walk(properties: Properties, at: Any) -> tuple[dict, Any]:
    """Each wanted property's start and size, and the end, of the row or rows that start ``at``."""
    places = {}
    for name, (*length, values) in properties.items():
        size: Any = 1
        if length:
            size, at = np.int64(length[0][at]), at + length[0].itemsize
        if name in _WANTED:
            places[name] = at, size
        at = at + size * values.itemsize
    return places, at
