"""What the readers return, and how they turn polygons and strips into triangles."""

from typing import NamedTuple

import numpy as np
from mapbox_earcut import triangulate_float64


class Geometry(NamedTuple):
    pos: np.ndarray  # [N, 3] float64
    face: np.ndarray | None = None  # [F, 3]
    normal: np.ndarray | None = None  # [N, 3]


def first_copies(pos: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row that equals it."""
    rows = np.ascontiguousarray(pos + 0).view(f"V{3 * pos.itemsize}")  # -0 + 0 is 0
    _, first, group = np.unique(rows.ravel(), return_index=True, return_inverse=True)
    return first[group]


def ranks(sizes: np.ndarray) -> np.ndarray:
    """Each item's place in its list, for lists of these sizes laid end to end."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def checked_corners(corners: np.ndarray, num_vertices: int) -> np.ndarray:
    if not ((corners >= 0) & (corners < num_vertices) & (corners == corners.round())).all():
        raise ValueError(f"a face names a vertex that is not among its {num_vertices}")
    return corners.astype(np.int64)


def triangulate(pos: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The triangles of polygons laid end to end in ``corners``, in their order and winding."""
    corners = checked_corners(corners, len(pos))
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts, counts = sizes.cumsum() - sizes, np.maximum(sizes - 2, 0)
    owner, rank = np.repeat(np.arange(len(sizes)), counts), ranks(counts)
    face = corners[starts[owner, None] + np.column_stack([0 * rank, rank + 1, rank + 2])]

    # A fan covers its polygon exactly if all its triangles face the polygon's way.
    cross = np.cross(pos[face[:, 1]] - pos[face[:, 0]], pos[face[:, 2]] - pos[face[:, 0]])
    normal = np.column_stack([np.bincount(owner, axis, len(sizes)) for axis in cross.T])
    folded = ((cross * normal[owner]).sum(axis=1) <= 0) & normal[owner].any(axis=1)
    slots = counts.cumsum() - counts
    for i in np.unique(owner[folded]):
        ring, up = corners[starts[i] : starts[i] + sizes[i]], np.abs(normal[i]).argmax()
        plane = [up - 2, up - 1] if normal[i, up] > 0 else [up - 1, up - 2]  # anticlockwise in it
        flat = (pos[ring] - pos[ring[0]]).take(plane, axis=1)
        ears = ring[triangulate_float64(flat, np.array([len(ring)], np.uint32))].reshape(-1, 3)
        face[slots[i] : slots[i] + counts[i]] = -1  # repeated corners leave fewer triangles
        face[slots[i] : slots[i] + len(ears)] = ears
    return face[face[:, 0] >= 0]


def unstrip(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The triangles of strips laid end to end, less the empty ones that stitch strips together."""
    rank = ranks(sizes)
    last = np.flatnonzero(rank >= 2)
    odd = rank[last] % 2
    face = corners[np.column_stack([last - 2 + odd, last - 1 - odd, last])]
    return face[(face != np.roll(face, 1, axis=1)).all(axis=1)]
