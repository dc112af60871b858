"""PLY files, with NumPy, because the permissive libraries crash on or misread common ones."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from trimesh.util import triangle_strips_to_faces

from ._geometry import Geometry, triangulate

_HEADER = re.compile(rb"(?is)\W*ply\b.*?(format\s+(ascii|binary).*?)\send_header[ \t]*(\r\n?|\n)")
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}  # NumPy knows the other spellings, such as "uint8"
_SURFACES, _OTHERS = ("face", "tristrips"), ("vertex", "edge", "range_grid")


def parse_ply(content: bytes) -> Geometry:
    elements = defaultdict(list)
    for name, rows in _runs(content):
        if name not in _OTHERS and ("corners" in (rows.dtype.names or ())) != (name in _SURFACES):
            raise ValueError(f"its '{name}' rows are not faces or strips with vertex_indices")
        elements[name].append(rows)
    pos, normal, face = _vectors(elements["vertex"], ""), _vectors(elements["vertex"], "n"), None
    if pos is None:
        raise ValueError("it holds no points with x, y and z")
    if runs := [rows["corners"] for rows in elements["face"]]:
        sizes = np.repeat([run.shape[1] for run in runs], [len(run) for run in runs])
        face = triangulate(pos, np.concatenate(runs, axis=None), sizes)
    elif runs := [rows["corners"].astype(np.int64) for rows in elements["tristrips"]]:
        corners = np.concatenate([np.append(row, -1) for run in runs for row in run])
        strips = np.split(corners, np.flatnonzero(corners == -1) + 1)  # each ends with -1
        face = triangulate(pos, triangle_strips_to_faces([s[:-1] for s in strips if len(s) > 3]))
        face = face[(face != np.roll(face, 1, axis=1)).all(axis=1)]  # the rest stitch strips
    return pos, face, normal


def _vectors(runs: list[np.ndarray], prefix: str) -> np.ndarray | None:
    if not runs or f"{prefix}z" not in (runs[0].dtype.names or ()):
        return None
    columns = [np.concatenate([rows[prefix + axis] for rows in runs]) for axis in "xyz"]
    return np.stack(columns, axis=1, dtype=np.float64)


def _runs(content: bytes) -> Iterator[tuple[str, np.ndarray]]:
    """Each element's name and records, in runs whose lists have the same lengths."""
    if not (match := _HEADER.match(content)):
        raise ValueError("it does not start with a whole PLY header")
    header, body, start = match[1].decode(errors="replace"), content[match.end() :], 0
    if is_text := match[2].lower() == b"ascii":  # from here on, a binary file of doubles
        body = np.array(body.rstrip(b"\0").split(), dtype=np.float64).tobytes()
    order = ">" if "big" in header.split()[1].lower() else "<"

    def dtype(name: str) -> np.dtype:
        return np.dtype("f8" if is_text else order + np.dtype(_TYPES.get(name, name)).str[1:])

    for element in re.split(r"[\r\n]\s*element\s", re.sub(r"vertex_ind\w+", "corners", header))[1:]:
        name, left = element.split()[0], int(element.split()[1])
        found = re.findall(r"[\r\n]\s*property\s+(?:list\s+(\w+)\s+)?(\w+)\s+(\S+)", element)
        properties = [
            (key, dtype(kind), dtype(size) if size else None) for size, kind, key in found
        ]
        while left:
            try:
                rows = _run(body, start, min(left, 4096), properties)
            except (ValueError, ArithmeticError) as error:
                raise ValueError(f"it is cut short or damaged in its '{name}' rows") from error
            yield name, rows
            start, left = start + rows.nbytes, left - len(rows)
    if body[start:] if is_text else body[start:].strip(b"\0\x1a \t\r\n"):
        raise ValueError("it holds more data than its header declares")


def _run(body: bytes, start: int, most: int, properties: list[tuple]) -> np.ndarray:
    """The record at ``start``, and the following ones for as long as they have its layout."""
    fields: list[tuple] = []
    for key, kind, length in properties:
        shape = []
        if length is not None:
            shape = [int(np.frombuffer(body, length, 1, start + np.dtype(fields).itemsize)[0])]
            fields.append((f"{key} size", length))
        fields.append((key, kind, tuple(shape)))
    fit = (len(body) - start) // (record := np.dtype(fields)).itemsize
    rows = np.frombuffer(body, record, max(1, min(most, fit)), start)
    for sizes in [rows[key] for key, *_ in fields if key.endswith(" size")]:
        rows = rows[: (sizes != sizes[0]).argmax() or None]
    return rows
