"""Reading a data set's meshes and building their surfaces, in worker processes."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.data.storage import recursive_apply

from ..io import parse_shape
from ..surface import Surface
from ._files import Files
from ._parallel import read_in_parallel
from .shape_dataset import narrowed

SPLITS = ("train", "test")


def checked_options(mesh_options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Tried on no mesh, so that a bad option is not blamed on the first file."""
    options = dict(sorted((mesh_options or {}).items()))
    Surface.from_mesh(torch.empty(0, 3), torch.empty(3, 0), **options)
    return options


def is_split_obj(name: PurePosixPath) -> bool:
    return name.suffix.lower() == ".obj" and name.parent.name in SPLITS


def parse_mesh(name: PurePosixPath, content: bytes) -> Data:
    """Only ``pos`` and ``face``, and in one precision, so that any meshes can share a batch."""
    mesh = parse_shape(content, name.suffix[1:], torch.float32)
    if "face" not in mesh:
        raise ValueError("it has no faces")
    return Data(pos=mesh.pos, face=mesh.face)


def read_meshes(files: Files, names: list[PurePosixPath], options: dict[str, Any]) -> list[Data]:
    """Each mesh as stored, with its file's stem as ``name`` and its surface on its vertices."""
    arrays = read_in_parallel(files, dict.fromkeys(names, partial(_with_surface, options)))
    return [Data(name=name.stem, **to_tensors(arrays[name])) for name in names]


def to_arrays(shape: Data) -> dict[str, Any]:
    """A worker would send each tensor through a shared-memory file of its own."""
    return recursive_apply(narrowed(shape).to_dict(), torch.Tensor.numpy)


def to_tensors(arrays: dict[str, Any]) -> dict[str, Any]:
    return recursive_apply(arrays, torch.from_numpy)


def _with_surface(
    options: dict[str, Any], name: PurePosixPath, content: bytes
) -> dict[str, np.ndarray]:
    mesh = parse_mesh(name, content)
    return to_arrays(Surface.from_mesh(mesh.pos, mesh.face, **options).store(mesh))
