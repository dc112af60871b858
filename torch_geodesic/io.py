"""Meshes and clouds from files, in any format that trimesh reads, and tables of numbers."""

import codecs
import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import trimesh
from torch_geometric.data import Data

__all__ = ["parse_shape", "parse_table", "read_shape"]

_COMMENT = re.compile(rb"#[^\r\n]*")


def read_shape(path: str | os.PathLike[str], dtype: torch.dtype = torch.float32) -> Data:
    """A file's ``pos [N, 3]`` and, unless it is a bare cloud, ``face [3, F]``.

    Polygons, which must be convex, become triangles, and a scene becomes one shape. A PLY cloud
    keeps its normals, as ``normal [N, 3]``. Nothing is welded or cleaned: :meth:`Surface.from_mesh`
    does that. A bad file raises a ``ValueError`` that names it.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist or is not a file")
    try:
        if path.suffix.lower() in (".obj", ".off", ".xyz") or path.stat().st_size == 0:
            return parse_shape(path.read_bytes(), path.suffix[1:].lower(), dtype)
        return _load(path, None, dtype)  # By path, since it may refer to files beside it.
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def parse_shape(content: bytes, file_type: str, dtype: torch.dtype = torch.float32) -> Data:
    """:func:`read_shape` of a file's content. ``file_type`` is its extension, such as ``"obj"``."""
    if not content:
        raise ValueError("it is empty")
    if file_type == "xyz":
        return Data(pos=torch.tensor(parse_table(content, dtype=np.float64, first=3), dtype=dtype))
    if file_type == "obj":
        return _load(io.BytesIO(_obj_geometry(content)), "obj", dtype, maintain_order=True)
    shape = _load(io.BytesIO(content), file_type, dtype)
    if file_type == "off":
        body = _COMMENT.sub(b"", content).partition(b"OFF")[2]
        header, *lines = filter(bytes.strip, body.splitlines())
        vertices, faces = map(int, header.split()[:2])
        _check_whole("faces", len(lines) - vertices, faces)
    return shape


def parse_table(
    content: bytes, columns: int | None = None, dtype: Any = np.float32, *, first: int | None = None
) -> np.ndarray:
    """Rows of finite numbers, separated by white space or commas, as ``[rows, columns]``.

    With ``first``, only that many are read from the start of each line.
    """
    lines = [line for line in content.decode("utf-8-sig").splitlines() if line.strip()]
    lines = [line for line in lines if line.split()[0] != "#"]  # a spreadsheet's #N/A is no comment
    if not lines:
        raise ValueError("it is empty")
    # Never both separators, or decimal commas would be read as more columns.
    delimiter = "," if "," in lines[0] else None
    table = np.loadtxt(
        lines,
        dtype=dtype,
        delimiter=delimiter,
        comments=None,
        quotechar='"',
        ndmin=2,
        usecols=first and range(first),
    )
    if columns not in (None, table.shape[1]):
        raise ValueError(f"expected {columns} numbers on a line, got {table.shape[1]}")
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise ValueError(f"row {finite.argmin() + 1} holds a value that is not finite")
    return table


def _obj_geometry(content: bytes) -> bytes:
    """Only the vertices and faces, with indices from the start of the file.

    Otherwise trimesh splits and renumbers vertices by texture and material, and counts relative
    indices from the end of the file, which loses all objects but the last.
    """
    vertices: list[bytes] = []
    faces: list[bytes] = []
    content = re.sub(rb"\\\r?\n", b" ", content.removeprefix(codecs.BOM_UTF8))
    for line in _COMMENT.sub(b"", content).splitlines():
        kind, *words = line.split() or [b""]
        if kind == b"v":
            vertices.append(b" ".join([kind, *words[:3]]))
        elif kind == b"f":
            corners = [int(word.partition(b"/")[0]) for word in words]
            corners = [len(vertices) + 1 + i if i < 0 else i for i in corners]
            if len(corners) < 3 or min(corners) < 1:
                raise ValueError(f"face {len(faces) + 1} does not name three vertices")
            faces.append(b" ".join([kind, *(b"%d" % i for i in corners)]))
    return b"\n".join([*vertices, *faces, b""])


def _check_whole(what: str, found: int, declared: int) -> None:
    # trimesh accepts a file that was cut short.
    if found < declared:
        raise ValueError(f"it ends after {found} of its {declared} {what}")


def _ply_columns(shape: Any) -> dict[str, Any]:
    """The properties of a PLY file's vertices, after checking that no element is cut short."""
    columns = {}
    for name, element in shape.metadata.get("_ply_raw", {}).items():
        rows = element.get("data", {})
        table = rows if isinstance(rows, dict) else {key: rows[key] for key in rows.dtype.names}
        found = min(map(len, table.values()), default=0)
        _check_whole(f"'{name}' rows", found, element["length"])
        columns[name] = table
    return columns.get("vertex", {})


def _load(source: Any, file_type: str | None, dtype: torch.dtype, **options: Any) -> Data:
    try:
        scene = trimesh.load_scene(source, file_type, process=False, skip_materials=True, **options)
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
    columns = _ply_columns(parts[0])
    if not meshes:
        if not {"nx", "ny", "nz"} <= columns.keys():
            return Data(pos=pos)
        normal = np.column_stack([columns[axis] for axis in ("nx", "ny", "nz")])
        # Scanners write NaN where they could not estimate one, and zero means unknown.
        return Data(pos=pos, normal=torch.tensor(normal, dtype=dtype).nan_to_num(0, 0, 0))
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    face = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    return Data(pos=pos, face=torch.tensor(face).t().contiguous())
