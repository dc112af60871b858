"""STL, glTF and the other formats that trimesh reads."""

import io
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from ._geometry import Geometry, checked_corners, first_copies
from ._table import decode

_DRACO = "KHR_draco_mesh_compression"
_STRIP, _FAN = 5, 6


def parse_stl(content: bytes) -> Geometry:
    """STL repeats a vertex in each of its faces. Here it appears once, where it first does."""
    count = int.from_bytes(content[80:84], "little")
    size = 84 + 50 * count
    extra = content[size:]
    if size <= len(content) and (len(extra) < 50 or not any(extra)):
        content = content[:size]  # trimesh takes a padded file for text
    else:
        *facets, tail = (text := decode(content).lower().replace("\r", "\n")).split("endfacet")
        if not facets or (tail.strip() and "endsolid" not in tail):
            raise ValueError("it is cut short, or is not an STL file of the size that it declares")
        count, content = len(facets), (text if tail.strip() else f"{text}\nendsolid").encode()
    pos, face, _ = parse_scene(content, "stl", None)
    if len(corners := pos[face].reshape(-1, 3)) != 3 * count:
        raise ValueError(f"its {count} triangles have {len(corners)} corners")
    first, face = np.unique(first_copies(corners), return_inverse=True)
    return Geometry(corners[first], face.reshape(-1, 3))


def parse_scene(content: bytes, file_type: str, path: Path | None) -> Geometry:
    """All meshes in their places, or else all clouds. ``path`` finds the files it refers to."""
    source: Any = path or io.BytesIO(content)
    compressed = False
    try:
        if file_type in ("gltf", "glb"):
            source, compressed = _annotate_gltf(content, binary=file_type == "glb")
        resolver = trimesh.resolvers.FilePathResolver(str(path)) if path else None
        kind = None if source is path else file_type
        scene = trimesh.load_scene(source, kind, resolver, process=False, skip_materials=True)
        order = {name: i for i, name in enumerate(scene.geometry)}
        nodes = sorted(map(scene.graph.get, scene.graph.nodes_geometry), key=lambda n: order[n[1]])
        parts = [_place(scene.geometry[name], matrix) for matrix, name in nodes]
    except ValueError:
        raise
    except Exception as error:  # trimesh's parsers fail on a bad file with errors of every type
        raise ValueError(f"trimesh failed with {type(error).__name__}: {error}") from error
    if compressed and not all(shape.vertices.any() for shape in scene.geometry.values()):
        # trimesh gives zeros for what it cannot decode.
        raise ValueError(f"its {_DRACO} was not decoded; install DracoPy and the latest trimesh")
    if not (parts := [part for part in parts if len(part[1])] or parts):
        raise ValueError("it holds no points")
    pos, faces, normal = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, pos)])
    faces = tuple(face + start for face, start in zip(faces, starts, strict=False))
    return Geometry(*map(np.concatenate, (pos, faces, normal)))


def _place(shape: Any, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pos, extra = np.asarray(shape.vertices), getattr(shape, "vertex_attributes", {})
    if pos.shape[1:] != (3,):
        raise ValueError("not every vertex is three numbers")
    face = np.reshape(getattr(shape, "faces", []), (-1, 3))
    if "_FAN" in extra:  # its indices, or its vertices if it has none
        fan = np.arange(len(pos)) if extra["_FAN"].shape[1:] == (3,) else extra["_FAN"].ravel()
        face = np.column_stack([np.full(len(fan) - 2, fan[0]), fan[1:-1], fan[2:]])
    face = checked_corners(face, len(pos))
    linear = matrix[:3, :3]
    normal = extra.get("_NORMAL", 0 * pos) @ np.linalg.pinv(linear)
    return (
        pos @ linear.T + matrix[:3, 3],
        face[:, ::-1] if np.linalg.det(linear) < 0 else face,  # a mirror turns faces inside out
        normal / np.linalg.norm(normal, axis=1, keepdims=True),
    )


def _annotate_gltf(content: bytes, binary: bool) -> tuple[io.BytesIO, bool]:
    """The file as trimesh should see it, and whether it uses Draco. Refuses what it would misread.

    trimesh skips fans and does not tell a file's normals from its own, but it hands over any
    attribute whose name starts with an underscore.
    """
    end = 20 + int.from_bytes(content[12:16], "little")
    try:
        tree = json.loads(content[20:end] if binary else content)
    except ValueError as error:
        raise ValueError(f"it is cut short, or is not glTF 2 ({error})") from error
    used, required = (tree.get(key, []) for key in ("extensionsUsed", "extensionsRequired"))
    for name in used + required:
        if name.endswith("gpu_instancing") or ("meshopt" in name and name in required):
            raise ValueError(f"it uses {name}; export it without that")
    for part in (part for mesh in tree.get("meshes", ()) for part in mesh["primitives"]):
        attributes = part["attributes"]
        corners = part.get("indices", attributes["POSITION"])
        for values in (tree["accessors"][i] for i in (attributes["POSITION"], corners)):
            stored = "bufferView" in values or _DRACO in part.get("extensions", ())
            if not stored or "sparse" in values or values.get("normalized"):
                raise ValueError("its vertices are sparse or quantized; export it without that")
        if "NORMAL" in attributes:
            attributes["_NORMAL"] = attributes["NORMAL"]
        if part.get("mode") == _FAN:
            part["mode"], attributes["_FAN"] = _STRIP, corners
    text = json.dumps(tree).encode()
    compressed = _DRACO.encode() in text
    if binary:
        sizes = struct.pack("<II", 20 + len(text) + len(content[end:]), len(text))
        text = content[:8] + sizes + b"JSON" + text + content[end:]
    return io.BytesIO(text), compressed
