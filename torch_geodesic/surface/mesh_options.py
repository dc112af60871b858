"""The options of :meth:`Surface.from_mesh`."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from .. import _arguments
from .._native import mesh

#: ``Surface.from_mesh(pos, face, points=points, **THESIS_MESH_OPTIONS)`` is magNet's preprocessing.
THESIS_MESH_OPTIONS: Mapping[str, Any] = MappingProxyType(
    {
        "tolerance": None,
        "join": "all",
        "bridge": "all",
        "max_gap": 0.1,
        "max_edge_length": 0.05,
        "snap": True,
    }
)


def mesh_settings(
    tolerance: float | None,
    join: str,
    bridge: str,
    max_gap: float,
    max_edge_length: float | None,
    snap: bool,
) -> mesh.MeshSettings:
    if tolerance is not None and not 0.001 <= tolerance <= 1:
        raise ValueError(
            f"'tolerance' must be from 0.001 to 1, or None for the edges alone, got {tolerance!r}"
        )
    if max_edge_length is not None and not max_edge_length >= 0.001:
        raise ValueError(
            "'max_edge_length' is a share of the mesh's radius and must be at least 0.001, or "
            f"None to split no edge, got {max_edge_length!r}"
        )
    return mesh.MeshSettings(
        math.inf if tolerance is None else float(tolerance),
        _arguments.choice(join, "join", mesh.JOIN),
        _arguments.choice(bridge, "bridge", mesh.BRIDGE),
        _arguments.length(max_gap, "max_gap"),
        _arguments.length(max_edge_length, "max_edge_length"),
        bool(snap),
    )
