"""Jointed figures in random poses, each one connected mesh with a part for every vertex."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .solids import TUBE_SIDES, Mesh, join, tube

# The trunk's radius at even steps from its lower end to the top of the head.
_TRUNK = np.array(
    [0.03, 0.12, 0.15, 0.15, 0.14, 0.15, 0.16, 0.14, 0.05, 0.05, 0.1, 0.11, 0.08, 0.02]
)
_HEAD_ROW = 9
_RINGS_PER_BONE = 5
_HEAD, _TORSO = 0, 1


class Limb(NamedTuple):
    """Two bones on a ball joint and a hinge, at one vertex of the trunk."""

    row: int
    side: int
    length: float
    radius: float
    parts: tuple[int, int]


def _limbs(row: int, sides: range, length: float, radius: float, *parts: int) -> list[Limb]:
    return [Limb(row, side, length, radius, (parts[0], parts[-1])) for side in sides]


_PAIR, _LOW_PAIR, _BACK = range(0, 8, 4), range(1, 4, 2), range(6, 7)
FIGURES = {
    "Biped": _limbs(7, _PAIR, 0.7, 0.04, 2, 3) + _limbs(1, _PAIR, 0.95, 0.06, 4, 5),
    "Insect": [limb for row in (2, 4, 6) for limb in _limbs(row, _PAIR, 0.75, 0.025, 2, 3)],
    "Octopus": _limbs(1, range(8), 0.85, 0.035, 2, 3),
    "Quadruped": [
        *(limb for row in (2, 6) for limb in _limbs(row, _LOW_PAIR, 0.55, 0.05, 2, 3)),
        *_limbs(0, _BACK, 0.7, 0.025, 4),
    ],
}
NUM_PARTS = {name: 1 + max(max(limb.parts) for limb in limbs) for name, limbs in FIGURES.items()}


def pose(limbs: list[Limb], rng: Generator) -> tuple[Mesh, np.ndarray]:
    """A figure with these limbs, and the part of each vertex."""
    height = np.linspace(-0.5, 0.5, len(_TRUNK)) * rng.uniform(0.9, 1.1)
    spine = np.column_stack([rng.uniform(0.05, 0.5) * height**2, height, 0 * height])
    meshes = [tube(spine, _TRUNK * rng.uniform(0.85, 1.15))]
    ring_parts = [_HEAD if row >= _HEAD_ROW else _TORSO for row in range(len(_TRUNK))]
    joints = []
    for limb in limbs:
        anchor = limb.row * TUBE_SIDES + limb.side
        root = meshes[0][0][anchor]
        upper = _unit(_unit(root - spine[limb.row]) + 0.8 * _unit(rng.normal(size=3)))
        bend = rng.uniform(0.1, 2.0)
        lower = np.cos(bend) * upper + np.sin(bend) * _unit(np.cross(upper, rng.normal(size=3)))
        step = limb.length * rng.uniform(0.9, 1.1) / (2 * _RINGS_PER_BONE)
        path = root + step * np.repeat([upper, lower], _RINGS_PER_BONE, axis=0).cumsum(axis=0)
        meshes.append(tube(path, limb.radius * np.linspace(1.2, 0.7, len(path))))
        # A fan of triangles from the anchor to the limb's first ring.
        ring = len(ring_parts) * TUBE_SIDES + np.arange(TUBE_SIDES)
        joints.append(np.column_stack([np.full(TUBE_SIDES, anchor), ring, np.roll(ring, -1)]))
        ring_parts += np.repeat(limb.parts, _RINGS_PER_BONE).tolist()
    pos, face = join(meshes)
    return (pos, np.concatenate([face, *joints])), np.repeat(ring_parts, TUBE_SIDES)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
