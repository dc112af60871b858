"""OBJ and OFF files, which list a vertex or a polygon on each line."""

import re
from collections import defaultdict

import numpy as np

from ._geometry import Geometry, triangulate
from ._table import decode, numbers

_COMMENT = re.compile(r"#(?<!\.#)[^\r\n]*")  # 1.#IND is how Windows programs print NaN
_OFF_HEADER = re.compile(r"^\s*([STCN]*)OFF\s*(\d+)\s+(\d+)[^\r\n]*", re.MULTILINE)


def parse_obj(content: bytes) -> Geometry:
    text = re.sub(r"\\[ \t]*(\r\n|\r|\n)", " ", _COMMENT.sub("", decode(content)))
    rows = defaultdict(list)
    defined: list[int] = []  # for each face, how many vertices and normals precede it
    for line in text.splitlines():
        kind, _, rest = line.replace("\t", " ").strip().partition(" ")
        rows[kind].append(rest)
        if kind == "f":
            defined += len(rows["v"]), len(rows["vn"])
    if rows["surf"] and not rows["f"]:
        raise ValueError("it holds free-form surfaces; export them as polygons")
    pos = numbers(rows["v"], range(3))
    normal = numbers(["0 0 0" if "#" in row else row for row in rows["vn"]], range(3))
    in_order = normal if len(normal) == len(pos) else None
    if not rows["f"]:
        return Geometry(pos, None, in_order)

    sizes = np.array([len(row.split()) for row in rows["f"]])
    if sizes.min() < 3:
        raise ValueError(f"face {sizes.argmin() + 1} does not name three vertices")
    # A corner is v, v/vt, v//vn or v/vt/vn. Indices count from 1, or back from the face's line.
    corners, before = " ".join(rows["f"]), np.repeat(np.reshape(defined, (-1, 2)), sizes, axis=0)

    def indices(words: str, count: np.ndarray) -> np.ndarray:
        index = _integers(words)
        return np.where(index < 0, index + count, index - 1)

    vertex = indices(re.sub(r"/(?<=\d/)\S*", "", corners), before[:, 0])
    face = triangulate(pos, vertex, sizes)
    if not len(normal):
        return Geometry(pos, face)
    third = re.findall(r"[^\s/]+(?:/[^\s/]*/?(\S*))?", corners)
    own = indices(" ".join([word or "0" for word in third]), before[:, 1])
    if not (given := (own >= 0) & (own < len(normal))).any():
        return Geometry(pos, face, in_order)
    # Along a crease, a vertex has another normal in each face.
    shares = np.nan_to_num(normal[own[given]], posinf=0, neginf=0)
    total = np.column_stack([np.bincount(vertex[given], axis, len(pos)) for axis in shares.T])
    return Geometry(pos, face, total / np.linalg.norm(total, axis=1, keepdims=True))


def parse_off(content: bytes) -> Geometry:
    if not (header := _OFF_HEADER.search(text := _COMMENT.sub("", decode(content)))):
        raise ValueError("it does not start with OFF and its counts of vertices and faces, as text")
    lines = list(filter(str.strip, text[header.end() :].splitlines()))
    num_vertices, num_faces = int(header[2]), int(header[3])
    vertices, faces = lines[:num_vertices], lines[num_vertices : num_vertices + num_faces]
    for what, found, count in ("vertices", vertices, num_vertices), ("faces", faces, num_faces):
        if len(found) < count:
            raise ValueError(f"it ends after {len(found)} of its {count} {what}")
    pos = numbers(vertices, range(3))
    sizes = numbers(faces, range(1), np.int64)[:, 0]
    if (sizes == 3).all():
        corners = numbers(faces, range(1, 4), np.int64).ravel()
    else:  # a colour may follow the corners
        rows = zip(faces, sizes.tolist(), strict=True)
        words = [word for line, size in rows for word in line.split()[1 : size + 1]]
        corners = _integers(" ".join(words))
        if len(corners) != sizes.sum() or sizes.min() < 0:
            raise ValueError("a face has fewer corners than it declares")
    normal = numbers(vertices, range(3, 6)) if header[1].endswith("N") else None
    return Geometry(pos, triangulate(pos, corners, sizes), normal)


def _integers(words: str) -> np.ndarray:
    try:
        return numbers([words] if words else [], None, np.int64).ravel()
    except ValueError as error:
        raise ValueError("a face has a corner that is not a whole number") from error
