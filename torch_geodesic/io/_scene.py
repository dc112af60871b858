"""STL, glTF and the other formats that trimesh reads."""

import io
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from ._geometry import Geometry, first_copies, triangulate
from ._table import decode

_STRIP, _FAN = 5, 6  # glTF's modes


def parse_stl(content: bytes) -> Geometry:
    """STL repeats a vertex in each of its faces. Here it appears once, where it first does."""
    count = int.from_bytes(content[80:84], "little")
    extra = content[(size := 84 + 50 * count) :]
    if size <= len(content) and (len(extra) < 50 or not any(extra)):
        content = content[:size]  # trimesh takes a padded file for text
    else:  # and it skips a solid that has no end
        *facets, tail = (text := decode(content).lower()).split("endfacet")
        if not facets or (tail.strip() and "endsolid" not in tail):
            raise ValueError("it is cut short, or is not an STL file of the size that it declares")
        count, content = len(facets), (text if tail.strip() else f"{text}\nendsolid").encode()
    pos, face, _ = parse_scene(content, "stl", None)
    if len(corners := pos[face].reshape(-1, 3)) != 3 * count:
        raise ValueError(f"its {count} triangles have {len(corners)} corners")
    first, face = np.unique(first_copies(corners), return_inverse=True)
    return corners[first], face.reshape(-1, 3), None


def parse_scene(content: bytes, file_type: str, path: Path | None) -> Geometry:
    """All meshes in their places, or else all clouds. ``path`` finds the files it refers to."""
    source: Any = (path, None) if path else (io.BytesIO(content), file_type)
    accessors, has_normals = list[dict](), False
    if file_type in ("gltf", "glb"):
        content, accessors, has_normals = _prepare_gltf(content)
        beside = trimesh.resolvers.FilePathResolver(str(path)) if path else None
        source = (io.BytesIO(content), file_type, beside)
    scene = trimesh.load_scene(*source, process=False, skip_materials=True)
    zeros = not all(shape.vertices.any() for shape in scene.geometry.values())
    if zeros and any("bufferView" not in points for points in accessors):  # not decoded
        raise ValueError("its Draco compression needs DracoPy and the latest trimesh")
    order = {name: i for i, name in enumerate(scene.geometry)}
    nodes = sorted(map(scene.graph.get, scene.graph.nodes_geometry), key=lambda n: order[n[1]])
    parts = [_place(scene.geometry[name], matrix, has_normals) for matrix, name in nodes]
    if not (parts := [part for part in parts if len(part[1])] or parts):
        raise ValueError("it holds no points")
    pos, faces, normal = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, pos)])
    face = np.concatenate([face + start for face, start in zip(faces, starts, strict=False)])
    return np.concatenate(pos), face, np.concatenate(normal) if has_normals else None


def _place(shape: Any, matrix: np.ndarray, has_normals: bool) -> tuple[np.ndarray, ...]:
    pos, linear = np.asarray(shape.vertices), matrix[:3, :3]
    corners = getattr(shape, "faces", [])
    if (fan := getattr(shape, "vertex_attributes", {}).get("_FAN")) is not None:
        fan = np.arange(len(pos)) if fan.shape[1:] == (3,) else fan.ravel()  # positions or indices
        corners = np.column_stack(np.broadcast_arrays(fan[:1], fan[1:-1], fan[2:]))
    face = triangulate(pos, np.ravel(corners))
    normal = getattr(shape, "vertex_normals", 0 * pos) if has_normals else pos[:0]
    normal = normal @ np.linalg.pinv(linear)
    return (
        pos @ linear.T + matrix[:3, 3],
        face[:, ::-1] if np.linalg.det(linear) < 0 else face,  # a mirror turns faces inside out
        normal / np.linalg.norm(normal, axis=1, keepdims=True),
    )


def _prepare_gltf(content: bytes) -> tuple[bytes, list[dict], bool]:
    """The file as trimesh should see it, the points' accessors, and whether there are normals."""
    end = 20 + int.from_bytes(content[12:16], "little")
    tree = json.loads(content[20:end] if (binary := content.startswith(b"glTF")) else content)
    primitives = [part for mesh in tree.get("meshes", ()) for part in mesh["primitives"]]
    points = [tree["accessors"][part["attributes"]["POSITION"]] for part in primitives]
    for feature, used in {
        "sparse or quantized vertices": any("sparse" in p or p.get("normalized") for p in points),
        "meshopt compression": "meshopt" in str(tree.get("extensionsRequired")),
        "GPU instancing": "EXT_mesh_gpu_instancing" in tree.get("extensionsUsed", ()),
    }.items():
        if used:
            raise ValueError(f"it uses {feature}; export it without that")
    # trimesh skips fans, but it takes strips and hands over attributes that start with "_".
    for part in (part for part in primitives if part.get("mode") == _FAN):
        corners = part.get("indices", part["attributes"]["POSITION"])
        part["mode"], part["attributes"]["_FAN"] = _STRIP, corners
    text = json.dumps(tree).encode()
    if binary:
        length = int.from_bytes(content[8:12], "little") + 20 + len(text) - end
        text = content[:8] + struct.pack("<II", length, len(text)) + b"JSON" + text + content[end:]
    return text, points, any("NORMAL" in part["attributes"] for part in primitives)
