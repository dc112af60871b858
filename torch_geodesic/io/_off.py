"""OFF files, as two NumPy tables, because mesh libraries refuse or misread their polygons."""

import re

import numpy as np

from ._geometry import Geometry, triangulate
from ._table import numbers, without_comments


def parse_off(content: bytes) -> Geometry:
    if not (header := re.search(r"(N?)OFF\s*(\d+)\s+(\d+).*", text := without_comments(content))):
        raise ValueError("it does not start with OFF and its counts of vertices and faces, as text")
    lines = list(filter(str.strip, text[header.end() :].splitlines()))
    split, end = int(header[2]), int(header[2]) + int(header[3])
    if len(lines) < end:
        raise ValueError(f"it ends after {len(lines)} of its {end} vertices and faces")
    table, faces = numbers(lines[:split], range(6 if header[1] else 3)), lines[split:end]
    sizes = numbers(faces, range(1), np.int64)[:, 0]
    if (sizes == 3).all():  # faster, and all that ModelNet has
        corners = numbers(faces, range(1, 4), np.int64).ravel()
    else:  # a colour may follow the corners
        rows = zip(map(str.split, faces), sizes.tolist(), strict=True)
        corners = np.array([word for row, size in rows for word in row[1 : size + 1]], np.float64)
    if len(corners) != sizes.sum():
        raise ValueError("a face has fewer corners than it declares")
    pos = table[:, :3]
    return pos, triangulate(pos, corners, sizes), table[:, 3:] if header[1] else None
