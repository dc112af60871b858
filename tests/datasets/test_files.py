import os
import shutil
import tarfile
import zipfile

import pytest
import trimesh

from torch_geodesic.datasets import ModelNet


def test_links_in_a_tar_are_shapes_too(tmp_path):
    folder = tmp_path / "ModelNet/box/train"
    folder.mkdir(parents=True)
    trimesh.creation.box().export(folder / "1.off")
    os.link(folder / "1.off", folder / "2.off")
    (folder / "3.off").symlink_to("1.off")
    assert len(ModelNet(shutil.make_archive(tmp_path / "all", "tar", tmp_path, "ModelNet"))) == 3


@pytest.mark.parametrize("suffix", ["zip", "tar"])
def test_an_archive_writes_nothing_but_the_cache(tmp_path, suffix):
    box = tmp_path / "box.off"
    trimesh.creation.box().export(box)
    path = tmp_path / f"in/all.{suffix}"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") if suffix == "zip" else tarfile.open(path, "w") as archive:
        for name in ("box/train/1.off", "../up.off", "box/train/../../../../up.off"):
            archive.write(box, name) if suffix == "zip" else archive.add(box, name)
    assert len(ModelNet(path, cache_dir=tmp_path / "in/cache")) == 1
    outside = {file for file in tmp_path.rglob("*") if "cache" not in file.parts}
    assert outside == {box, path, path.parent}
