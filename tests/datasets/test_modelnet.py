import shutil
import sys

import h5py
import meshes
import numpy as np
import pytest
import torch
from meshes import all_pairs, straight
from torch_geometric.loader import DataLoader

from torch_geodesic import Surface
from torch_geodesic.datasets import ModelNet, modelnet

# The class "bed" has no test shape, and must still take its number there.
MESHES = {
    "bed/train/bed_0001.off": meshes.box(40, 20, 10).soup(),
    "plate/train/plate_0001.off": meshes.box(2, 2, 0.01).moved(500, 0, 0),
    "plate/train/plate_0002.off": meshes.box(3, 2, 0.01),
    "plate/test/plate_0003.off": meshes.ball(1),
}


def off(shape, header="OFF\n"):
    rows = [" ".join(map(str, row)) for row in shape.pos.tolist()]
    rows += [f"3 {a} {b} {c}" for a, b, c in shape.face.t().tolist()]
    return f"{header}{len(shape.pos)} {shape.face.size(1)} 0\n" + "\n".join(rows) + "\n"


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "download" / "ModelNet2"
    for name, shape in MESHES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(off(shape))
    return root


@pytest.fixture
def clouds(tmp_path):
    (tmp_path / "shape_names.txt").write_text("bed\nplate\nsofa\n")
    for name, labels in {"train0": [2, 0], "train1": [1], "test0": [1]}.items():
        with h5py.File(tmp_path / f"ply_data_{name}.h5", "w") as file:
            file["data"] = np.arange(24.0 * len(labels), dtype=np.float16).reshape(-1, 8, 3)
            file["normal"] = -file["data"][:]
            file["label"] = np.uint8(labels)[:, None]
    return tmp_path


def load(path, **options):
    return ModelNet(path, **{"num_points": 200, "num_workers": 0, **options})


def assert_same(a, b):
    torch.testing.assert_close([s.to_dict() for s in a], [s.to_dict() for s in b], rtol=0, atol=0)


def test_meshes_become_normalised_points_with_their_surface(tree):
    train, test = load(tree, include_normals=True), load(tree, split="test")
    assert (train.class_names, test.num_classes, train.up) == (["bed", "plate"], 2, "z")
    assert [int(s.y) for s in train] == [0, 1, 1]
    assert [int(s.y) for s in test] == [1]
    plate = train[1]
    assert plate.pos.dtype == torch.float32
    assert plate.pos.mean(dim=0).abs().max() < 1e-6
    assert plate.pos.norm(dim=1).max() == pytest.approx(1)
    assert torch.equal(plate.x, plate.normal)

    found = all_pairs(Surface.from_data(plate))
    top, bottom = plate.normal[:, 2] > 0.5, plate.normal[:, 2] < -0.5
    assert meshes.excess(found[top][:, top], straight(plate.pos[top])).mean() < 0.03
    middle = plate.pos.norm(dim=1) < 0.3
    assert found[top & middle][:, bottom & middle].min() > 0.6
    (batch,) = DataLoader(train, batch_size=3)
    assert Surface.from_data(batch).num_pieces == 3


def test_workers_and_archives_give_the_same_shapes(tree, tmp_path, capsys, monkeypatch):
    expected = load(tree)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert_same(load(tree), expected)
    assert "3/3" in capsys.readouterr().err
    assert_same(load(tree, num_workers=2), expected)
    for kind in ("zip", "gztar"):
        assert_same(load(shutil.make_archive(tmp_path / "copy", kind, tree.parent)), expected)
    assert not torch.equal(load(tree, seed=1)[0].pos, expected[0].pos)


def test_files_as_people_have_them_give_the_same_shapes(tree):
    expected = load(tree)
    bed, first, second, _ = MESHES
    (tree / bed).write_text(off(MESHES[bed], header="OFF"))
    (tree / first).write_bytes(off(MESHES[first]).replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    (tree / second).write_text(off(MESHES[second]).replace(" ", "\t").rstrip())
    (tree / "bed/train/._bed_0001.off").write_bytes(b"\0\5")
    assert_same(load(tree), expected)


def test_the_cache_serves_only_the_same_files_and_settings(tree, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    settings = [{}, {"num_points": 9}, {"seed": 1}, {"include_normals": True}, {"split": "test"}]
    settings.append({"mesh_options": {"tolerance": 0.05}})
    built = [load(tree, cache_dir=cache, **each) for each in settings]
    assert len(list(cache.glob("*.pt"))) == len(settings)
    assert len(built[-1][0].surface_graph["ends"]) > len(built[0][0].surface_graph["ends"])
    with monkeypatch.context() as patch:
        patch.setattr(modelnet, "read_in_parallel", None)
        for each, expected in zip(settings, built, strict=True):
            assert_same(load(tree, cache_dir=cache, **each), expected)
    (tree / "bed/train/bed_0001.off").write_text(off(meshes.ball(0)))
    assert_same(load(tree, cache_dir=cache), load(tree))


def test_transforms_apply_and_cannot_change_what_is_held(tree):
    def double(shape):
        shape.pos *= 2
        return shape

    dataset = load(tree, pre_transform=double, transform=double)
    for _ in range(2):
        assert torch.equal(dataset[0].pos, 4 * load(tree)[0].pos)


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize("content", ["", "OFF\n3 1 0\n0 0 0\n", "OFF\n1 0 0\n0 0 0\n"])
def test_a_bad_mesh_is_named_and_nothing_is_cached(tree, tmp_path, content, num_workers):
    (tree / "plate/train/plate_0001.off").write_text(content)
    with pytest.raises(ValueError, match=r"cannot read .*plate_0001\.off"):
        load(tree, num_workers=num_workers, cache_dir=tmp_path / "cache")
    assert not list(tmp_path.glob("cache/*.pt"))


def test_hdf5_clouds_are_as_stored(clouds):
    train = ModelNet(clouds, num_points=5, include_normals=True)
    assert ([int(s.y) for s in train], train.num_classes, train.up) == ([2, 0, 1], 3, "y")
    assert torch.equal(train[1].pos, torch.arange(24.0, 39).view(5, 3))
    assert torch.equal(train[1].normal, -train[1].pos)
    assert sorted(ModelNet(clouds, split="test", num_points=8)[0].keys()) == ["pos", "y"]


def test_requests_that_the_clouds_cannot_meet_raise(clouds):
    with pytest.raises(ValueError, match=r"train0\.h5: its clouds have 8 points"):
        ModelNet(clouds)
    with pytest.raises(ValueError, match="leave out mesh_options"):
        ModelNet(clouds, mesh_options={"tolerance": 0.1})
    (clouds / "shape_names.txt").write_text("bed\nplate\n")
    with pytest.raises(ValueError, match="label must be a class"):
        ModelNet(clouds, num_points=8)
    (clouds / "ply_data_test0.h5").unlink()
    with pytest.raises(FileNotFoundError, match="no test split"):
        ModelNet(clouds, split="test")


def test_wrong_paths_and_options_raise(tree):
    with pytest.raises(ValueError, match="is not ModelNet"):
        load(tree / "bed/train")
    with pytest.raises(ValueError, match="'split' must be one of"):
        load(tree, split="val")
    with pytest.raises(ValueError, match=r"^'tolerance' must be"):
        load(tree, mesh_options={"tolerance": 7})
    shutil.copytree(tree, tree.with_name("ModelNet40"))
    with pytest.raises(ValueError, match=r"several data sets \(ModelNet2, ModelNet40\)"):
        load(tree.parent)
