import shutil
from functools import partial

import pytest
import torch
from data_files import write_hairpins

from torch_geodesic import Surface, geodesic_distance
from torch_geodesic.datasets import ShapeNetPart


def end_to_end(shape):
    return geodesic_distance(Surface.from_data(shape), torch.tensor([0]))[0, 1].item()


@pytest.mark.parametrize("threads", [1, 2], ids=["alone", "in workers"])
def test_each_cloud_is_measured_on_its_own_mesh(tmp_path, request, threads):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    points, meshes = write_hairpins(tmp_path)
    assert end_to_end(ShapeNetPart(points, cache_dir=tmp_path / "cache")[0]) < 0.1
    for _ in range(2):
        dataset = ShapeNetPart(points, meshes=meshes, cache_dir=tmp_path / "cache")
        assert list(map(end_to_end, dataset)) == pytest.approx([2.02, 4.04], rel=0.05)


def test_a_mesh_that_is_ambiguous_in_another_frame_or_missing_is_an_error(tmp_path):
    points, meshes = write_hairpins(tmp_path)
    shutil.copy(meshes / "02773838/a/model.obj", meshes / "b.obj")
    with pytest.raises(ValueError, match=r"one mesh of the shape b.*found b\.obj, b\.off"):
        ShapeNetPart(points, meshes=meshes)
    (meshes / "b.off").unlink()
    with pytest.raises(ValueError, match=r"b\.obj: .*do not lie on the mesh"):
        ShapeNetPart(points, meshes=meshes)
    (meshes / "b.obj").unlink()
    with pytest.raises(ValueError, match=r"one mesh of the shape b.*found none"):
        ShapeNetPart(points, meshes=meshes)
