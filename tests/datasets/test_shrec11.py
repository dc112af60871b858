import shutil

import pytest
import torch
from data_files import write_classes
from torch_geometric.data import Batch

from torch_geodesic import Surface
from torch_geodesic.datasets import SHREC11


@pytest.fixture
def root(tmp_path):
    return write_classes(tmp_path / "shrec_16", ".obj", train=2)


def test_an_archive_and_its_cache_give_the_shapes_of_the_folder(root, tmp_path):
    archive = shutil.make_archive(tmp_path / "shrec", "gztar", tmp_path, root.name)
    folder = SHREC11(root)
    assert [int(shape.y) for shape in folder] == [0, 0, 1, 1, 2, 2]
    for _ in range(2):
        for ours, theirs in zip(folder, SHREC11(archive, cache_dir=tmp_path / "c"), strict=True):
            assert ours.name == theirs.name
            assert torch.equal(ours.face, theirs.face)
            assert torch.equal(Surface.from_data(ours).length, Surface.from_data(theirs).length)


def test_a_class_keeps_its_number_in_a_split_that_lacks_another(root):
    shutil.rmtree(root / "box/test")
    test = SHREC11(root, split="test")
    assert [test.class_names[shape.y] for shape in test] == ["cone", "sphere"]
    assert test.num_classes == 3


def test_meshes_share_a_batch_whatever_else_their_files_hold(root):
    rows = [f"v {x + 1000.1} {y} 0\nvn 0 0 1\n" for x, y in [(0, 0), (1, 0), (0, 1)]]
    (root / "cone/train/cone_train1.obj").write_text("".join(rows) + "f 1//1 2//2 3//3")
    batch = Batch.from_data_list(list(SHREC11(root)))
    assert batch.pos.dtype == torch.float32
    assert "normal" not in batch


def test_wrong_data_is_named(root):
    with pytest.raises(ValueError, match="box is not SHREC'11"):
        SHREC11(root / "box")
    (root / "cone/train/cone_train1.obj").write_text("not a mesh")
    with pytest.raises(ValueError, match=r"cannot read .*cone_train1\.obj"):
        SHREC11(root)
