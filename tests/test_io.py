import base64
import json
import struct
import sys

import numpy as np
import pytest
import torch
import trimesh

from torch_geodesic.io import parse_shape, read_shape

SQUARE = "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n3 0 2 3\n"


def area(data):
    a, b, c = data.pos[data.face]
    return float(torch.linalg.cross(b - a, c - a).norm(dim=1).sum() / 2)


@pytest.mark.parametrize("suffix", ["off", "obj", "ply", "stl", "glb"])
def test_meshes_of_any_format(tmp_path, suffix):
    trimesh.creation.box([1, 2, 3]).export(tmp_path / f"box.{suffix}")
    data = read_shape(tmp_path / f"box.{suffix}")
    assert (data.face.shape, data.pos.dtype) == ((3, 12), torch.float32)
    assert (len(data.pos), area(data)) == (8, pytest.approx(22))
    assert "normal" not in data


def test_a_scene_is_one_shape_with_its_objects_in_place(tmp_path):
    scene = trimesh.Scene(trimesh.creation.box([1, 1, 1]))
    lifted = trimesh.transformations.translation_matrix([0, 0, 5])
    scene.add_geometry(trimesh.creation.box([2, 2, 2]), transform=lifted)
    scene.export(tmp_path / "scene.glb")
    data = read_shape(tmp_path / "scene.glb")
    assert (area(data), float(data.pos[:, 2].max())) == (30, 6)


def test_a_cloud_has_no_faces_and_can_keep_its_precision(tmp_path):
    (tmp_path / "scan.xyz").write_text("5000000.125 0 1\n5000000.25 2 3\n")
    data = read_shape(tmp_path / "scan.xyz", torch.float64)
    assert data.pos.tolist() == [[5000000.125, 0, 1], [5000000.25, 2, 3]]
    assert data.face is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.obj", ""),
        ("words.off", "not a mesh"),
        ("nan.off", SQUARE.replace("1 1 0", "1 nan 0")),
        ("range.off", SQUARE.replace("0 2 3", "0 2 4")),
        ("cut.off", SQUARE.removesuffix("3 0 2 3\n")),
        ("unknown.kind", SQUARE),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read_shape(tmp_path / name)


def test_obj_vertices_stay_as_stored(tmp_path):
    objects = [
        f"o part\nusemtl m{x}\nv {x} 0 0\nv {x + 1} 0 0\nv {x} 1 0\nvt 0 0\nf -3/1 -2/1 -1/1 # a\n"
        for x in (0, 5)
    ]
    (tmp_path / "two.obj").write_text("\ufeff" + "".join(objects) + "v 9 9 9", newline="\r\n")
    data = read_shape(tmp_path / "two.obj")
    assert data.pos[:, 0].tolist() == [0, 1, 0, 5, 6, 5, 9]
    assert data.face.t().tolist() == [[0, 1, 2], [3, 4, 5]]


def test_an_off_of_quads_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "cut.off").write_text(SQUARE.replace("3 0 1 2\n3 0 2 3", "4 0 1 2 3"))
    with pytest.raises(ValueError, match="ends after 5 of its 6 vertices and faces"):
        read_shape(tmp_path / "cut.off")


def lines(rows, start=""):
    return "".join(start + " ".join(map(str, row)) + "\n" for row in rows)


def ply(form, *elements):
    """Each element is its name, its properties as in the header, and its rows."""
    codes = {"uchar": "B", "int": "i", "uint32": "I", "float": "f", "double": "d"}
    header, body = f"ply\nformat {form} 1.0\ncomment Geh\xe4use\n", b""
    for name, properties, rows in elements:
        header += f"element {name} {len(rows)}\n" + lines(zip(properties), "property ")
        for row in rows:
            flat = [x for v in row for x in ([len(v), *v] if isinstance(v, list) else [v])]
            layout = ">" if "big" in form else "<"
            for words, value in zip(map(str.split, properties), row, strict=True):
                is_list = words[0] == "list"
                layout += codes[words[is_list]] + (codes[words[2]] * len(value) if is_list else "")
            body += lines([flat]).encode() if form == "ascii" else struct.pack(layout, *flat)
    return f"{header}end_header\n".encode("latin-1") + body


XYZ = ["double x", "double y", "double z"]
PLY_FORMS = ["ascii", "binary_little_endian", "binary_big_endian"]
FORMS = ["obj", "off", *PLY_FORMS]


def write(form, pos, polygons):
    """The content and type of a file, with the textures and colours that exporters add."""
    if form == "obj":
        faces = [[f"{i + 1}/{1 + k % 2}" for k, i in enumerate(p)] for p in polygons]
        return (lines(pos, "v ") + "vt 0 0\nvt 1 1\n" + lines(faces, "f ")).encode(), "obj"
    if form == "off":
        faces = [[len(p), *p, 255, 0, 0] for p in polygons]
        return (f"OFF{len(pos)} {len(faces)} 0\n" + lines(pos) + lines(faces)).encode(), "off"
    properties = ["uchar flag", "list uchar int vertex_indices", "list uchar float texcoord"]
    faces = [[7, p, [k / 16 for k in range(2 * len(p))]] for p in polygons]
    vertices = ("vertex", ["float s", *XYZ], [[0.5, *p] for p in pos])
    return ply(form, vertices, ("face", properties, faces), ("camera", ["int w"], [[3]])), "ply"


def crosses(data):
    a, b, c = data.pos.double()[data.face].numpy()
    return np.cross(b - a, c - a)


OUTLINES = {
    "triangle": [(0, 0), (1, 0), (0, 1)],
    "square": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "dart": [(0, 0), (2, 1), (4, 0), (2, 3)],
    "corner on a side": [(0, 0), (1, 0), (2, 0), (2, 1), (0, 1)],
    "U": [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("offset", [0, 5.4e6])
def test_polygons_in_any_plane_keep_their_vertices_area_and_winding(form, offset):
    rng = np.random.default_rng(0)
    pos, polygons, expected = [[offset + 9.0] * 3], [], []  # the first is in no face
    for outline in OUTLINES.values():
        x, y = np.array(outline).T
        shoelace = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
        for start in range(len(outline)):
            u, v = np.linalg.qr(rng.normal(size=(3, 3)))[0][:2]
            polygons.append((len(pos) + np.roll(np.arange(len(x)), start)).tolist())
            pos += (np.outer(x, u) + np.outer(y, v) + offset).tolist()
            expected.append((shoelace, np.cross(u, v)))
    data = parse_shape(*write(form, pos, polygons))
    assert data.pos.dtype == (torch.float64 if offset else torch.float32)
    assert torch.equal(data.pos, torch.tensor(pos, dtype=data.pos.dtype))
    for polygon, (shoelace, normal) in zip(polygons, expected, strict=True):
        own = np.isin(data.face[0], polygon)
        assert set(data.face[:, own].flatten().tolist()) == set(polygon)
        signed = crosses(data)[own] @ normal / 2
        assert (signed.sum(), np.abs(signed).sum()) == pytest.approx((shoelace,) * 2, abs=1e-4)


PLATE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0, 0], [2, 1, 0]]


@pytest.mark.parametrize("form", FORMS)
def test_triangles_stay_as_stored(form):
    faces = [[5, 2, 1], [0, 1, 2], [1, 1, 4]]
    assert parse_shape(*write(form, PLATE, faces)).face.t().tolist() == faces


@pytest.mark.parametrize("form", FORMS)
def test_sizes_that_average_to_the_first_are_not_taken_for_equal(form):
    data = parse_shape(*write(form, PLATE, [[0, 1, 2, 3], [1, 4, 5], [0, 1, 5, 2, 3]]))
    assert area(data) == 3


@pytest.mark.parametrize("form", FORMS)
def test_long_and_short_runs_of_polygons_keep_their_order(form):
    polygons = [[0, 1, 2]] * 5000 + [[1, 4, 5, 2], [0, 2, 3]] * 3
    expected = [[0, 1, 2]] * 5000 + [[1, 4, 5], [1, 5, 2], [0, 2, 3]] * 3
    assert parse_shape(*write(form, PLATE, polygons)).face.t().tolist() == expected


@pytest.mark.parametrize("form", ["obj", "off"])
def test_a_polygon_may_have_hundreds_of_corners(form):
    angle = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    pos = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle]).tolist()
    data = parse_shape(*write(form, pos, [list(range(300))]))
    assert area(data) == pytest.approx(150 * np.sin(angle[1]), rel=1e-5)


@pytest.mark.parametrize("form", PLY_FORMS)
@pytest.mark.parametrize(
    "strips",
    [
        [[3, 0, 2, 1, 5, 4]],
        [[3, 0, 2, -1, 2, 0, 1, -1, 2, 1, 5, 4, -1]],
        [[3, 0, 2], [2, 0, 1], [], [2, 1, 5, 4]],
        [[3, 0, 2, 1, 1, 2, 2, 1, 5, 4]],
    ],
    ids=["one", "restarted", "rows", "stitched"],
)
def test_ply_strips(form, strips):
    element = ("tristrips", ["list int int vertex_indices"], [[strip] for strip in strips])
    data = parse_shape(ply(form, ("vertex", XYZ, PLATE), element), "ply")
    assert crosses(data).tolist() == [[0, 0, 1]] * 4


@pytest.mark.parametrize("form", PLY_FORMS)
@pytest.mark.parametrize("faces", [[], [[[0, 1, 2]]]], ids=["cloud", "mesh"])
def test_ply_keeps_its_normals(form, faces):
    normal = [[0, 0, 1], [0, -1, 0], [float("nan")] * 3]
    rows = [p + n for p, n in zip(PLATE, normal, strict=False)]
    vertices = ("vertex", [*XYZ, "float nx", "float ny", "float nz"], rows)
    content = ply(form, vertices, ("face", ["list uchar uint32 vertex_index"], faces))
    data = parse_shape(content + b"\n", "PLY")
    assert data.normal.tolist() == [[0, 0, 1], [0, -1, 0], [0, 0, 0]]
    assert ("face" in data) == bool(faces)


@pytest.mark.parametrize(
    ("kind", "text", "last"),
    [
        ("obj", "vn 1 0 0\nvn 0 0 1\nf 1//2 2/1/-1 3//1", [1, 0, 0]),
        (
            "obj",
            "vn 0 0 1\nvn 0 1 0\nvn 0 -1 0\nf 1//1 2//1 3//2\nf 3//1 1 2",
            [0, *[0.5**0.5] * 2],
        ),
        ("obj", "vn 0 0 1\nvn -1.#IND -1.#IND -1.#IND\nf 1//1 2//1 3//2", [0, 0, 0]),
        ("obj", "vn 0 0 1\nvn 0 0 1\nvn 1 0 0", [1, 0, 0]),
        ("off", "NOFF\n3 1 0\n0 0 0 0 0 1\n1 0 0 0 0 1\n1 1 0 1 0 0\n3 0 1 2", [1, 0, 0]),
    ],
    ids=["by corner", "crease", "unknown", "cloud", "off"],
)
def test_text_files_keep_their_normals(kind, text, last):
    data = parse_shape(((lines(PLATE[:3], "v ") if kind == "obj" else "") + text).encode(), kind)
    assert np.allclose(data.normal, [[0, 0, 1], [0, 0, 1], last])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_obj_as_people_save_it(encoding, newline):
    text = "# in C:\\Geh\xe4use\\\n" + lines(PLATE, " v\t") + "f 1 2 \\\n 3 4\n"
    data = parse_shape(text.replace("\n", newline).encode(encoding), "obj")
    assert (data.pos.tolist(), area(data)) == (PLATE, 1)


FACETS = [[PLATE[i] for i in face] for face in ([2, 3, 0], [0, 1, 2])]
FACETS[1][0] = [-0.0, 0, 0]
BINARY_STL = struct.pack("<80sI", b"solid", 2) + b"".join(
    struct.pack("<12fH", 0, 0, 1, *np.ravel(facet), 0) for facet in FACETS
)
LOOPS = [
    f"facet normal 0 0 1\nouter loop\n{lines(f, 'vertex ')}endloop\nendfacet\n" for f in FACETS
]


@pytest.mark.parametrize(
    "content",
    [
        BINARY_STL,
        BINARY_STL + bytes(100),
        ("solid\n" + "".join(LOOPS)).replace("\n", "\r").encode(),
        "".join(f"solid \xe4\n{loop}endsolid \xe4\n" for loop in LOOPS).encode("latin-1"),
    ],
    ids=["binary", "padded", "no endsolid", "two solids"],
)
def test_stl_corners_are_merged_in_order_of_first_use(content):
    data = parse_shape(content, "stl")
    assert data.pos.tolist() == [PLATE[i] for i in (2, 3, 0, 1)]
    assert data.face.t().tolist() == [[0, 1, 2], [2, 3, 0]]


def gltf(kind, indices=(0, 1, 2, 0, 2, 3), mode=4, node=(), change=lambda tree: None):
    """A unit square whose normals lean towards x."""
    arrays = [np.float32(PLATE[:4]), np.float32([[0.6, 0, 0.8]] * 4), np.uint32(indices)]
    buffer = b"".join(array.tobytes() for array in arrays)
    part = {"attributes": {"POSITION": 0, "NORMAL": 1}, "indices": 2, "mode": mode}
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, **dict(node)}],
        "meshes": [{"primitives": [part]}],
        "accessors": [
            {"bufferView": i, "count": len(a), "componentType": 5126, "type": "VEC3"}
            | ({"componentType": 5125, "type": "SCALAR"} if i == 2 else {})
            for i, a in enumerate(arrays)
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": 48 * i, "byteLength": a.nbytes}
            for i, a in enumerate(arrays)
        ],
        "buffers": [{"byteLength": len(buffer)}],
    }
    if kind == "gltf":
        uri = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
        tree["buffers"][0]["uri"] = uri
    change(tree)
    text = json.dumps(tree).encode()
    if kind == "gltf":
        return text
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4s3I4s", b"glTF", 2, 28 + len(text + buffer), len(text), b"JSON")
    return header + text + struct.pack("<I4s", len(buffer), b"BIN") + buffer


@pytest.mark.parametrize("kind", ["gltf", "glb"])
@pytest.mark.parametrize(
    ("mode", "indices"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [1, 2, 3, 0])]
)
def test_gltf_triangles_strips_and_fans(kind, mode, indices):
    data = parse_shape(gltf(kind, indices, mode), kind)
    assert (data.pos.tolist(), crosses(data).tolist()) == (PLATE[:4], [[0, 0, 1]] * 2)
    assert data.face.unique().tolist() == [0, 1, 2, 3]
    assert np.allclose(data.normal, [0.6, 0, 0.8])


def test_a_gltf_fan_without_indices_takes_its_vertices_in_order():
    def drop_indices(tree):
        del tree["meshes"][0]["primitives"][0]["indices"]

    data = parse_shape(gltf("glb", mode=6, change=drop_indices), "glb")
    assert data.face.t().tolist() == [[0, 1, 2], [0, 2, 3]]


def test_gltf_faces_and_normals_follow_a_mirrored_and_stretched_node():
    data = parse_shape(gltf("glb", node={"scale": [-2, 1, 1]}), "glb")
    assert crosses(data).tolist() == [[0, 0, 2]] * 2
    assert np.allclose(data.normal, np.array([-0.3, 0, 0.8]) / np.hypot(0.3, 0.8))


def test_gltf_finds_its_buffer_beside_it(tmp_path):
    tree = json.loads(gltf("gltf"))
    (tmp_path / "a.bin").write_bytes(base64.b64decode(tree["buffers"][0]["uri"].split(",")[1]))
    tree["buffers"][0]["uri"] = "a.bin"
    (tmp_path / "a.gltf").write_text(json.dumps(tree))
    assert area(read_shape(tmp_path / "a.gltf")) == 1


def with_draco(tree):
    extension = {
        "bufferView": tree["accessors"][0].pop("bufferView"),
        "attributes": {"POSITION": 0},
    }
    tree["meshes"][0]["primitives"][0]["extensions"] = {"KHR_draco_mesh_compression": extension}


@pytest.mark.parametrize("kind", ["gltf", "glb"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_draco, "Draco.*DracoPy"),
        (lambda tree: tree.update(extensionsRequired=["EXT_meshopt_compression"]), "meshopt"),
        (lambda tree: tree.update(extensionsUsed=["EXT_mesh_gpu_instancing"]), "instancing"),
        (lambda tree: tree["accessors"][0].update(sparse={}), "sparse"),
        (lambda tree: tree["accessors"][0].update(normalized=True), "quantized"),
    ],
)
def test_gltf_that_would_be_misread_is_refused(monkeypatch, kind, change, cause):
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    with pytest.raises(ValueError, match=cause):
        parse_shape(gltf(kind, [0, 1, 2], change=change), kind)


CLOUD = np.random.default_rng(0).random((2000, 3))


@pytest.mark.parametrize(
    ("pos", "dtype"),
    [
        (CLOUD, torch.float32),
        (CLOUD * 1e-9, torch.float32),
        (np.vstack([CLOUD, CLOUD + 1e-15]), torch.float32),
        (np.vstack([CLOUD, CLOUD[:9] + 1e-8]), torch.float32),
        (CLOUD[:3] * 100 + [5e5, 5.4e6, 0], torch.float64),
        (np.vstack([CLOUD + 5.4e6, [0, 0, 0]]), torch.float64),
        (np.vstack([CLOUD + 50, CLOUD[:9] + 50 + 1e-6]), torch.float64),
        (CLOUD * 1e50, torch.float64),
    ],
    ids=["unit", "tiny", "noise", "seam", "survey", "stray origin", "close pairs", "huge"],
)
def test_float32_is_the_default_unless_it_spoils_the_shape(pos, dtype):
    data = parse_shape(*write("binary_little_endian", pos.tolist(), []))
    assert data.pos.dtype == dtype
    assert torch.equal(data.pos, torch.tensor(pos, dtype=dtype))


def test_a_dtype_that_is_asked_for_is_given():
    assert (
        parse_shape(b"5400000.1 0 0\n5400000.2 0 0", "xyz", torch.float32).pos.tolist()
        == [[5400000, 0, 0]] * 2
    )


MIXED = [[0, 1, 2, 3], [1, 4, 5], [1, 5, 2]]
WHOLE = {form: write(form, PLATE, MIXED) for form in FORMS}
WHOLE |= {"stl": (BINARY_STL, "stl"), "glb": (gltf("glb"), "glb")}
WHOLE |= {"ascii stl": (f"solid\n{''.join(LOOPS)}endsolid".encode(), "stl")}
WHOLE |= {"pts": (f"x y z\n6\n{lines(PLATE)}".encode(), "pts")}


@pytest.mark.parametrize("form", [*PLY_FORMS, "stl", "glb", "pts"])
def test_a_file_that_declares_its_size_is_refused_wherever_it_is_cut(form):
    content, kind = WHOLE[form]
    for end in range(len(content.rstrip(b"\n"))):
        with pytest.raises(ValueError):
            parse_shape(content[:end], kind)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", WHOLE)
def test_a_damaged_file_is_refused_or_gives_a_valid_shape(form):
    content, kind = WHOLE[form]
    rng, refused = np.random.default_rng(0), 0
    junk = [b"", b"\n", b" ", b"-", b"9" * 20, b"nan", b"1e300", b"/", b"\0", b"\xff\xff\xff\x7f"]
    for _ in range(300):
        at, size = rng.integers(len(content)), rng.integers(5)
        try:
            data = parse_shape(content[:at] + junk[rng.integers(10)] + content[at + size :], kind)
        except ValueError:
            refused += 1
            continue
        assert data.pos.isfinite().all()
        assert "face" not in data or 0 <= data.face.min() <= data.face.max() < len(data.pos)
    assert 0 < refused < 300


@pytest.mark.parametrize(
    ("form", "old", "new", "cause"),
    [
        ("obj", b"v 2 1 0", b"v 2 l 0", "convert string 'l'"),
        ("obj", b"v 2 1 0", b"v 2 1", "row 6 with 3 columns"),
        ("obj", b"v 2 1 0", b"v 2 1 1.#QNAN", "QNAN"),
        ("obj", b"f 1/1", b"f 0/1", "Line 9"),
        ("obj", b"f 1/1", b"f -7/1", "Line 9"),
        ("obj", b"f 1/1", b"f 7/1", "not among its 6"),
        ("obj", b" 3/1 4/2", b"", "three vertices"),
        ("obj", b"f 1/1 2/2 3/1 4/2", b"f", "three vertices"),
        ("obj", b"f ", b"surf 0 1 0 1 ", "free-form"),
        ("off", b"4 0 1 2 3 255 0 0", b"4 0 1 2", "fewer corners"),
        ("ascii", b"7 4 0 1 2 3", b"7 4 0 1 2 6", "not among its 6"),
        ("ascii", b"7 4 0 1 2 3", b"7 4 0 1 2 2.5", "not among its 6"),
        ("ascii", b"element face", b"element fans", "'fans' rows"),
        ("binary_big_endian", b"face 3", b"face 2", "more data than"),
        ("binary_big_endian", b"face 3", b"face 99999999999", "cut short"),
        ("stl", b"\2\0\0\0", b"\1\0\0\0", "size that it declares"),
        ("ascii stl", b"vertex", b"verte", "no points"),
    ],
)
def test_damage_is_named(form, old, new, cause):
    content, kind = WHOLE[form]
    with pytest.raises(ValueError, match=cause):
        parse_shape(content.replace(old, new), kind)
