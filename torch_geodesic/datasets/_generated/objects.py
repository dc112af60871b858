"""Random everyday objects, each a list of parts and each part a list of meshes.

Each has thin parts, and parts that pass close to one another without touching there.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .solids import Mesh, arc, extrude, lathe, tube

Parts = list[list[Mesh]]


def bicycle(rng: Generator) -> Parts:
    """Wheels, frame, mudguards and saddle. The mudguards follow the wheels at a small gap."""
    radius, gap = rng.uniform(0.3, 0.42), rng.uniform(0.07, 0.11)
    reach = radius + rng.uniform(0.2, 0.32)
    rear, front, crank = np.array([(-reach, 0, 0), (reach, 0, 0), (-0.05, -0.05, 0)])
    post = np.array([-0.2, radius + rng.uniform(0.2, 0.35), 0])
    head = np.array([reach - 0.25, radius + rng.uniform(0.25, 0.4), 0])
    grip = np.array([0, 0, rng.uniform(0.18, 0.3)])
    bars = [(rear, crank), (rear, post), (crank, post), (crank, head), (post, head), (head, front)]
    guard = [arc(hub, radius + gap, rng.uniform(20, 50), 170) for hub in (rear, front)]
    return [
        [tube(arc(hub, radius, 0, 360), 0.025) for hub in (rear, front)],
        [tube(bar, 0.018) for bar in [*bars, (head - grip, head + grip)]],
        [extrude(path, (0, 0, 0.07)) for path in guard],
        [lathe([(0, 0), (0.12, 0.03), (0.12, 0.06), (0, 0.08)], post)],
    ]


def chair(rng: Generator) -> Parts:
    """Seat, back, legs and shelf. The shelf hangs just under the seat."""
    x, z = rng.uniform(0.35, 0.5, size=2)
    floor, top, lean = -rng.uniform(0.6, 0.9), rng.uniform(0.6, 1.0), rng.uniform(0, 0.25)
    gap, splay = rng.uniform(0.14, 0.22), rng.uniform(1.0, 1.25)
    corners = [(i * x, j * z) for i in (-1, 1) for j in (-1, 1)]
    rails = [tube([(i, 0, -z), (i, top, -z - lean)], 0.025) for i in (-x, x)]
    panel = [(0, t * top, -z - t * lean) for t in (rng.uniform(0.2, 0.5), 1)]
    shelf = [(0, -gap, j * z * (1 + (splay - 1) * gap / -floor)) for j in (-1, 1)]
    return [
        [extrude([(0, 0, -z), (0, 0, z)], (x, 0, 0))],
        [*rails, extrude(panel, (x, 0, 0))],
        [tube([(i, 0, j), (i, floor, splay * j)], 0.03) for i, j in corners],
        [extrude(shelf, (x, 0, 0))],
    ]


def lamp(rng: Generator) -> Parts:
    """Base, arm, shade and bulb. The bulb hangs inside the shade."""
    foot, height, bend = rng.uniform(0.22, 0.35), rng.uniform(0.7, 1.2), rng.uniform(0.2, 0.32)
    rim, depth, glass = rng.uniform(0.26, 0.34), rng.uniform(0.3, 0.42), rng.uniform(0.09, 0.12)
    socket = (2 * bend, height, 0)
    bulb = [(0.02, 0), (0.03, -0.12), (glass, -0.24), (glass, -0.32), (0, -0.4)]
    return [
        [lathe([(foot, 0), (foot, 0.04), (0, 0.1)], (0, 0, 0))],
        [tube([(0, 0.1, 0), *arc((bend, height, 0), bend, 180, 0)], 0.025)],
        [lathe([(0.02, 0), (0.14, -0.03), (rim, -depth)], socket)],
        [lathe(bulb, socket)],
    ]


def mug(rng: Generator) -> Parts:
    """Cup, handle, spoon and saucer. The spoon leans on the wall, and the saucer curls up to it."""
    radius, height = rng.uniform(0.3, 0.4), rng.uniform(0.65, 0.95)
    saucer, loop = radius + rng.uniform(0.15, 0.3), height * rng.uniform(0.22, 0.3)
    turn, length = rng.uniform(0, 2 * np.pi), rng.uniform(1.4, 1.7)
    rim = np.array([(radius - 0.04) * np.cos(turn), height, (radius - 0.04) * np.sin(turn)])
    return [
        [lathe([(0, 0), (0.6 * radius, 0), (radius, 0.25), (radius, height)], (0, 0, 0))],
        [tube(arc((radius, 0.62 * height, 0), loop, -90, 90), 0.04)],
        [tube([(0, 0, 0), length * rim], 0.035)],
        [lathe([(0.6 * radius, 0), (saucer, rng.uniform(0.04, 0.12))], (0, 0, 0))],
    ]


# Each category's maker and number of parts.
OBJECTS: dict[str, tuple[Callable[[Generator], Parts], int]] = {
    "Bicycle": (bicycle, 4),
    "Chair": (chair, 4),
    "Lamp": (lamp, 4),
    "Mug": (mug, 4),
}
