import pytest
import torch
import trimesh

from torch_geodesic.io import read_shape

SQUARE = "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n3 0 2 3\n"


def area(data):
    a, b, c = data.pos[data.face]
    return float(torch.linalg.cross(b - a, c - a).norm(dim=1).sum() / 2)


@pytest.mark.parametrize("suffix", ["off", "obj", "ply", "stl", "glb"])
def test_meshes_of_any_format(tmp_path, suffix):
    trimesh.creation.box([1, 2, 3]).export(tmp_path / f"box.{suffix}")
    data = read_shape(tmp_path / f"box.{suffix}")
    assert (data.face.shape, data.pos.dtype) == ((3, 12), torch.float32)
    assert area(data) == pytest.approx(22)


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
    "text",
    [
        "1 2 3\r4 5 6\r",
        "\ufeff1,2,3\r\n\r\n4,5,6",
        "1\t2\t3\tnan\n4\t5\t6\t9\n",
        '"1","2","3"\n"4","5","6"\n',
    ],
)
def test_xyz_as_people_save_it(tmp_path, text):
    (tmp_path / "scan.xyz").write_bytes(text.encode())
    assert read_shape(tmp_path / "scan.xyz").pos.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_quads_become_triangles(tmp_path):
    quad = SQUARE.replace("4 2 0", "4 1 0").replace("3 0 1 2\n3 0 2 3", "4 0 1 2 3")
    (tmp_path / "quad.off").write_text(quad)
    assert area(read_shape(tmp_path / "quad.off")) == 1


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


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
@pytest.mark.parametrize("share", [0.2, 0.85])
def test_a_ply_that_was_cut_short_is_refused(tmp_path, encoding, share):
    content = trimesh.creation.icosphere(2).export(file_type="ply", encoding=encoding)
    (tmp_path / "cut.ply").write_bytes(
        content[: content.rindex(b"\n", 0, int(len(content) * share))]
    )
    with pytest.raises(ValueError, match=r"cannot read .*cut\.ply"):
        read_shape(tmp_path / "cut.ply")


def test_an_off_of_quads_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "cut.off").write_text(SQUARE.replace("3 0 1 2\n3 0 2 3", "4 0 1 2 3"))
    with pytest.raises(ValueError, match="ends after 1 of its 2 faces"):
        read_shape(tmp_path / "cut.off")


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
def test_a_ply_cloud_keeps_its_normals(tmp_path, form):
    fields = "".join(f"property float {name}\n" for name in ["x", "y", "z", "nx", "ny", "nz"])
    header = f"ply\nformat {form} 1.0\nelement vertex 2\n{fields}end_header\n".encode()
    rows = torch.tensor([[0.0, 0, 0, 0, 0, 1], [1, 2, 3, 0, -1, 0]])
    body = b"0 0 0 0 0 1\n1 2 3 0 -1 0\n" if form == "ascii" else rows.numpy().tobytes()
    (tmp_path / "cloud.ply").write_bytes(header + body)
    data = read_shape(tmp_path / "cloud.ply")
    assert torch.equal(torch.cat([data.pos, data.normal], dim=1), rows)
