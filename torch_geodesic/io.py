"""Meshes and clouds from files, in any format that trimesh reads, and tables of numbers."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import trimesh
from torch_geometric.data import Data

__all__ = ["parse_off", "parse_shape", "parse_table", "read_shape"]

_OFF_FACE_COUNT = re.compile(rb"OFF\s*(?:#.*\n\s*)*\d+\s+(\d+)")


def read_shape(path: str | os.PathLike[str], dtype: torch.dtype = torch.float32) -> Data:
    """A file's ``pos [N, 3]`` and, unless it is a bare cloud, ``face [3, F]``.

    Polygons become triangles and a scene becomes one shape. Nothing is welded or cleaned:
    :meth:`Surface.from_mesh` does that. A bad file raises a ``ValueError`` that names it.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist or is not a file")
    try:
        if path.suffix.lower() == ".off" or path.stat().st_size == 0:
            return parse_off(path.read_bytes(), dtype)
        return _load(path, None, dtype)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def parse_off(content: bytes, dtype: torch.dtype = torch.float32) -> Data:
    """:func:`read_shape` of an OFF file's content."""
    if not content:
        raise ValueError("it is empty")
    shape = _load(io.BytesIO(content), "off", dtype)
    # trimesh accepts a file that was cut short among its faces.
    found = shape.face.size(1) if "face" in shape else 0
    if (header := _OFF_FACE_COUNT.search(content)) and found < int(header[1]):
        raise ValueError(f"it ends after {found} of its {int(header[1])} faces")
    return shape


def parse_shape(content: bytes, file_type: str, dtype: torch.dtype = torch.float32) -> Data:
    """:func:`read_shape` of a file's content. ``file_type`` is its extension, such as ``"obj"``."""
    if file_type == "off":
        return parse_off(content, dtype)
    return _load(io.BytesIO(content), file_type, dtype)


def parse_table(content: bytes, columns: int | None = None, dtype: Any = np.float32) -> np.ndarray:
    """Rows of finite numbers, separated by white space or commas, as ``[rows, columns]``."""
    lines = [line for line in content.decode("utf-8-sig").splitlines() if line.strip()]
    lines = [line for line in lines if line.split()[0] != "#"]  # a spreadsheet's #N/A is no comment
    if not lines:
        raise ValueError("it is empty")
    # Never both separators, or decimal commas would be read as more columns.
    delimiter = "," if "," in lines[0] else None
    table = np.loadtxt(lines, dtype=dtype, delimiter=delimiter, comments=None, ndmin=2)
    if columns not in (None, table.shape[1]):
        raise ValueError(f"expected {columns} numbers on a line, got {table.shape[1]}")
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise ValueError(f"row {finite.argmin() + 1} holds a value that is not finite")
    return table


def _load(source: Any, file_type: str | None, dtype: torch.dtype) -> Data:
    try:
        scene = trimesh.load_scene(source, file_type, process=False, skip_materials=True)
        shapes: list[Any] = scene.dump()
    except Exception as error:  # trimesh's parsers fail on a bad file with errors of every type
        raise ValueError(f"trimesh failed with {type(error).__name__}: {error}") from error
    meshes = [shape for shape in shapes if len(getattr(shape, "faces", ()))]
    parts = meshes or [shape for shape in shapes if len(getattr(shape, "vertices", ()))]
    if not parts:
        raise ValueError("it holds no points")
    pos = torch.tensor(np.concatenate([part.vertices for part in parts]), dtype=dtype)
    if pos.shape[1:] != (3,) or not pos.isfinite().all():
        raise ValueError("not every vertex is three finite numbers")
    if not meshes:
        return Data(pos=pos)
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    face = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    return Data(pos=pos, face=torch.tensor(face).t().contiguous())
