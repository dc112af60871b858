"""OBJ files, through tinyobjloader. Its ``numpy_*`` methods are wrong under NumPy 2."""

import re

import numpy as np
import tinyobjloader

from ._geometry import Geometry, triangulate
from ._table import numbers, without_comments


def parse_obj(content: bytes) -> Geometry:
    text = "\n" + re.sub(r"\\[ \t]*\n", " ", without_comments(content))  # \ continues a line
    reader, config = tinyobjloader.ObjReader(), tinyobjloader.ObjReaderConfig()
    config.triangulate = False  # it cuts concave quads wrongly
    if not reader.ParseFromString(text[1:], "", config):
        raise ValueError(reader.Error().strip())
    meshes = [shape.mesh for shape in reader.GetShapes()]
    sizes = np.array([size for mesh in meshes for size in mesh.num_face_vertices])
    # It skips what it cannot read, and takes a damaged coordinate for zero.
    if len(sizes) != len(re.findall(r"\n[ \t]*f\b" if len(sizes) else r"\n[ \t]*(f|surf)\b", text)):
        raise ValueError("a face does not name three vertices, or is a free-form surface")
    pos = numbers(re.findall(r"\n[ \t]*(v\b.*)", text), range(1, 4))
    normal = np.reshape(reader.GetAttrib().normals, (-1, 3))
    vertex = np.array([i for mesh in meshes for i in mesh.vertex_indices()], np.int64)
    own = np.array([i for mesh in meshes for i in mesh.normal_indices()], np.int64)
    face = triangulate(pos, vertex, sizes)
    if not (given := (own >= 0) & (own < len(normal))).any():
        return pos, face, normal if len(normal) == len(pos) else None
    total = np.zeros_like(pos)  # along a crease, a vertex has another normal in each face
    np.add.at(total, vertex[given], normal[own[given]])
    return pos, face, total / np.linalg.norm(total, axis=1, keepdims=True)
