"""Triangle meshes of simple solids, as ``(pos [V, 3], face [F, 3])``. The y axis points up."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Mesh = tuple[np.ndarray, np.ndarray]

_SIDES = 32
TUBE_SIDES = 8


def sheet(grid: np.ndarray, closed: bool = False) -> Mesh:
    """The mesh on ``[rows, columns, 3]`` points; ``closed`` joins the last column to the first."""
    index = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])
    if closed:
        index = np.hstack([index, index[:, :1]])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return grid.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def extrude(path: ArrayLike, offset: ArrayLike) -> Mesh:
    """The sheet that the points ``path`` sweep from ``-offset`` to ``offset``."""
    return sheet(np.stack([np.subtract(path, offset), np.add(path, offset)]))


def lathe(profile: Sequence[tuple[float, float]], centre: ArrayLike) -> Mesh:
    """The surface that ``(radius, height)`` pairs sweep around the vertical through ``centre``."""
    radius, height = np.array(profile).T[:, :, None]
    angle = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    grid = np.stack(np.broadcast_arrays(radius * np.cos(angle), height, radius * np.sin(angle)), -1)
    return sheet(np.add(grid, centre), closed=True)


def tube(path: ArrayLike, radius: ArrayLike) -> Mesh:
    """A tube of one ``radius``, or one per point, along a ``path`` that lies in a plane."""
    points = np.array(path, dtype=float)
    tangent = np.gradient(points, axis=0)
    tangent /= np.linalg.norm(tangent, axis=1, keepdims=True)
    across = np.linalg.svd(tangent)[2][-1]  # the plane's normal, so that the tube does not twist
    angle = np.linspace(0, 2 * np.pi, TUBE_SIDES, endpoint=False)[:, None]
    ring = np.cos(angle) * across + np.sin(angle) * np.cross(tangent, across)[:, None]
    return sheet(points[:, None] + np.reshape(radius, (-1, 1, 1)) * ring, closed=True)


def join(meshes: Sequence[Mesh]) -> Mesh:
    """The meshes as one, with their vertices and faces in the order given."""
    starts = np.cumsum([0, *(len(pos) for pos, _ in meshes)])
    faces = [face + start for (_, face), start in zip(meshes, starts, strict=False)]
    return np.concatenate([pos for pos, _ in meshes]), np.concatenate(faces)


def arc(centre: ArrayLike, radius: float, start: float, stop: float) -> np.ndarray:
    """Points on a circle parallel to the x-y plane, between two angles in degrees."""
    angle = np.radians(np.linspace(start, stop, _SIDES))
    return np.add(centre, radius * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle]))
