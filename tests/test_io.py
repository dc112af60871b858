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
