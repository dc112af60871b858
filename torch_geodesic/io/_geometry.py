"""What the readers return, and how they turn polygons into triangles."""

import numpy as np
from mapbox_earcut import triangulate_float64

Geometry = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]  # pos, face [F, 3], normal


def first_copies(pos: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row that equals it."""
    rows = np.ascontiguousarray(pos + 0).view(f"V{3 * pos.itemsize}")  # -0 + 0 is 0
    _, first, group = np.unique(rows.ravel(), return_index=True, return_inverse=True)
    return first[group]


def triangulate(pos: np.ndarray, corners: np.ndarray, sizes: np.ndarray | int = 3) -> np.ndarray:
    """The triangles of polygons laid end to end in ``corners``, in their order and winding."""
    given, corners, sizes = corners, corners.astype(np.int64), np.asarray(sizes, np.int64)
    if not ((given >= 0) & (given < len(pos)) & (given == corners)).all():
        raise ValueError(f"a face names a vertex that is not among its {len(pos)}")
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts, counts = sizes.cumsum() - sizes, np.maximum(sizes - 2, 0)
    owner, slots = np.repeat(np.arange(len(sizes)), counts), counts.cumsum() - counts
    rank = np.arange(len(owner)) - slots[owner]
    face = corners[starts[owner, None] + np.column_stack([0 * rank, rank + 1, rank + 2])]

    # A fan covers its polygon exactly if all its triangles face the polygon's way.
    cross = np.cross(pos[face[:, 1]] - pos[face[:, 0]], pos[face[:, 2]] - pos[face[:, 0]])
    normal = np.column_stack([np.bincount(owner, axis, len(sizes)) for axis in cross.T])
    folded = ((cross * normal[owner]).sum(axis=1) <= 0) & normal[owner].any(axis=1)
    for i in np.unique(owner[folded]):
        ring, up = corners[starts[i] : starts[i] + sizes[i]], np.abs(normal[i]).argmax()
        plane = [up - 2, up - 1] if normal[i, up] > 0 else [up - 1, up - 2]  # anticlockwise in it
        flat = (pos[ring] - pos[ring[0]]).take(plane, axis=1)
        ears = ring[triangulate_float64(flat, np.array([len(ring)], np.uint32))].reshape(-1, 3)
        face[slots[i] : slots[i] + counts[i]] = -1  # repeated corners leave fewer triangles
        face[slots[i] : slots[i] + len(ears)] = ears
    return face[face[:, 0] >= 0]
