import os
import shutil

import trimesh

from torch_geodesic.datasets import ModelNet


def test_links_in_a_tar_are_shapes_too(tmp_path):
    folder = tmp_path / "ModelNet/box/train"
    folder.mkdir(parents=True)
    trimesh.creation.box().export(folder / "1.off")
    os.link(folder / "1.off", folder / "2.off")
    (folder / "3.off").symlink_to("1.off")
    assert len(ModelNet(shutil.make_archive(tmp_path / "all", "tar", tmp_path, "ModelNet"))) == 3
