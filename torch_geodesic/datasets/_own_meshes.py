"""Gives clouds the surfaces of the meshes that they were drawn from."""

from collections import defaultdict
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from ..surface import Surface, stored
from ._files import Files
from ._meshes import parse_mesh, to_arrays, to_tensors
from ._parallel import read_in_parallel

_SUFFIXES = (".obj", ".off", ".ply", ".stl", ".glb")


def find_meshes(files: Files, shapes: list[tuple[str, str]]) -> list[PurePosixPath]:
    """For each shape's category folder and name, the one mesh that is, or lies under, that name."""
    named = defaultdict(list)
    for file in files:
        if file.suffix.lower() in _SUFFIXES:
            for name in {file.stem, *file.parent.parts}:
                named[name].append(file)
    meshes = []
    for synset, name in shapes:
        found = named[name]
        if len(found) > 1:  # ShapeNet files some models under several categories
            found = [file for file in found if synset in file.parts] or found
        if len(found) != 1:
            listed = ", ".join(map(str, found)) or "none"
            raise ValueError(
                f"{files.path} must hold one mesh of the shape {name}, such as "
                f"{name}.obj or {name}/model.obj; found {listed}"
            )
        meshes.append(found[0])
    return meshes


def with_surfaces(
    files: Files, meshes: list[PurePosixPath], shapes: list[Data], options: dict[str, Any]
) -> list[Data]:
    """``shapes``, each with the surface of its mesh stored on it."""
    clouds: dict[PurePosixPath, list[np.ndarray]] = defaultdict(list)
    for mesh, shape in zip(meshes, shapes, strict=True):
        clouds[mesh].append(shape.pos.numpy())
    builds = {mesh: partial(_build, options, own) for mesh, own in clouds.items()}
    surfaces = read_in_parallel(files, builds)
    for mesh, shape in zip(meshes, shapes, strict=True):
        shape.update(to_tensors(surfaces[mesh].pop(0)))
    return shapes


def _build(
    options: dict[str, Any], clouds: list[np.ndarray], name: PurePosixPath, content: bytes
) -> list[dict[str, np.ndarray]]:
    mesh, surfaces = parse_mesh(name, content), []
    options = {"bridge": "objects", **options}  # Each file is one object, however it is modelled.
    for points in map(torch.from_numpy, clouds):
        surface = Surface.from_mesh(mesh.pos, mesh.face, points=points, **options)
        arrays = to_arrays(surface.store(Data(pos=points)))
        surfaces.append({key: arrays[key] for key in stored.KEYS})
    return surfaces
