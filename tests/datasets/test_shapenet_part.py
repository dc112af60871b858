import json
import shutil

import h5py
import numpy as np
import pytest
import torch

from torch_geodesic.datasets import ShapeNetPart, shapenet_part

# A category's number, folder and first part id, as published.
BAG, CAR, TABLE = (1, "02773838", 4), (3, "02958343", 8), (15, "04379243", 47)
POINTS = 6
# A shape's category, and its labels counted from 0. The table skips a part, as real shapes do.
SPLITS = {
    "train": {"c": (CAR, [0, 1, 2, 3, 3, 3]), "a": (BAG, [1, 0, 0, 1, 1, 1])},
    "val": {"d": (CAR, [3, 2, 1, 0, 0, 0])},
    "test": {"b": (TABLE, [0, 2, 2, 0, 0, 2]), "e": (CAR, [1, 1, 1, 1, 1, 1])},
}
LAYOUTS = ["two_files", "seven_columns", "hdf5"]


def points_and_normals(name):
    """Multiples of 1/8, which text holds exactly."""
    return np.random.default_rng(ord(name)).integers(-8, 8, (POINTS, 6)) / 8


def write(root, layout):
    root.mkdir(parents=True)
    for split, shapes in SPLITS.items():
        if layout == "hdf5":
            with h5py.File(root / f"ply_data_{split}0.h5", "w") as file:
                file["data"] = np.float32([points_and_normals(name)[:, :3] for name in shapes])
                file["label"] = np.uint8([[category[0]] for category, _ in shapes.values()])
                file["pid"] = np.uint8([np.add(y, category[2]) for category, y in shapes.values()])
            continue
        listed = [f"shape_data/{category[1]}/{name}" for name, (category, _) in shapes.items()]
        split_list = root / f"train_test_split/shuffled_{split}_file_list.json"
        split_list.parent.mkdir(exist_ok=True)
        split_list.write_text(json.dumps(listed))
        for name, ((_, synset, first), y) in shapes.items():
            table = points_and_normals(name)
            if layout == "two_files":
                save(root / synset / f"points/{name}.pts", table[:, :3], "%.5f")
                save(root / synset / f"points_label/{name}.seg", np.add(y, 1), "%d")
            else:
                save(root / synset / f"{name}.txt", np.c_[table, np.add(y, first)], "%.6f")
    return root


def save(path, table, fmt):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, table, fmt)


def assert_holds(dataset, names):
    shapes = {name: shape for split in SPLITS.values() for name, shape in split.items()}
    assert len(dataset) == len(names)
    for data, name in zip(dataset, names, strict=True):
        (category, _, first), y = shapes[name]
        assert (data.pos.dtype, data.y.dtype) == (torch.float32, torch.int64)
        assert data.pos.tolist() == points_and_normals(name)[:, :3].tolist()
        assert data.y.tolist() == [first + part for part in y]
        assert data.category.tolist() == [category]
        assert dataset.y_mask[category, data.y].all()


def snapshot(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


@pytest.fixture(params=LAYOUTS)
def root(request, tmp_path):
    return write(tmp_path / "mine" / "shapenet", request.param)


@pytest.fixture
def text_root(tmp_path):
    return write(tmp_path / "shapenet", "two_files")


def test_each_split_of_each_layout(root):
    for split, names in {"train": "ca", "val": "d", "trainval": "cad", "test": "be"}.items():
        assert_holds(ShapeNetPart(root, split=split), names)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_with_extra_folders_and_macos_litter(root, tmp_path, kind):
    shutil.copytree(root, root.parent / "__MACOSX" / root.name)
    (root / "._ply_data_train0.h5").write_bytes(b"\0\5\26\7")
    archive = shutil.make_archive(str(tmp_path / "archive"), kind, tmp_path, "mine")
    assert_holds(ShapeNetPart(archive), "cad")


def test_the_users_files_are_left_alone(root, tmp_path):
    archive = shutil.make_archive(str(root.parent / "archive"), "zip", root)
    before = snapshot(root.parent)
    for path in (root, archive):
        for cache_dir in (None, tmp_path / "cache"):
            assert_holds(ShapeNetPart(path, cache_dir=cache_dir), "cad")
    assert snapshot(root.parent) == before


def test_a_subset_keeps_the_numbering_of_the_whole(root):
    assert_holds(ShapeNetPart(root, "car"), "cd")
    assert_holds(ShapeNetPart(root, ["Table", "Bag"], split="test"), "b")
    assert_holds(ShapeNetPart(root, "Table", split="train"), "")
    with pytest.raises(ValueError, match="no shapes of Mug; it holds Bag, Car, Table"):
        ShapeNetPart(root, ["Car", "Mug"])


def test_the_parts_are_those_of_the_benchmark(text_root):
    dataset = ShapeNetPart(text_root)
    first_parts = [0, 4, 6, 8, 12, 16, 19, 22, 24, 28, 30, 36, 38, 41, 44, 47]
    assert dataset.y_mask.int().argmax(dim=1).tolist() == first_parts
    assert dataset.y_mask.sum(dim=0).tolist() == [1] * 50 == [1] * dataset.num_classes


def test_names_and_folders_are_those_that_pyg_has():
    from torch_geometric.datasets import ShapeNet

    ours = [(name, synset) for name, (synset, _) in shapenet_part._CATEGORIES.items()]
    assert ours == list(ShapeNet.category_ids.items())


def test_listed_categories_whose_folders_were_removed_are_skipped(text_root):
    shutil.rmtree(text_root / CAR[1])
    assert_holds(ShapeNetPart(text_root), "a")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_normals(tmp_path, layout):
    root = write(tmp_path / "shapenet", layout)
    assert ShapeNetPart(root)[0].x is None
    if layout == "seven_columns":
        data = ShapeNetPart(root, include_normals=True)[0]
        assert data.x.tolist() == data.normal.tolist() == points_and_normals("c")[:, 3:].tolist()
    else:
        with pytest.raises(ValueError, match="has no normals"):
            ShapeNetPart(root, include_normals=True)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.rstrip("\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ","),
    ],
    ids=["no final newline", "windows", "blank lines", "tabs", "commas"],
)
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_text_as_people_save_it(tmp_path, layout, rewrite):
    root = write(tmp_path / "shapenet", layout)
    for path in root.glob("0*/**/*.*"):
        path.write_bytes(rewrite(path.read_text()).encode())
    assert_holds(ShapeNetPart(root), "cad")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("02958343/points/c.pts", "", "it is empty"),
        ("02958343/points/c.pts", "0 0\n" * 6, "expected 3 numbers on a line, got 2"),
        ("02958343/points/c.pts", "0 0 0\n0 nan 0\n", "row 2 holds a value that is not finite"),
        ("02958343/points/c.pts", "x 0 0\n0 0 0\n", "could not convert string 'x'"),
        ("02958343/points_label/c.seg", "1\n" * 5, "it has 5 labels for 6 points"),
        ("02958343/points_label/c.seg", "1\n" * 5 + "0", "point 6 has the label 0, .* 1 to 4"),
        ("02958343/points_label/c.seg", "1.5\n" * 6, "point 1 has the label 1.5"),
        ("train_test_split/shuffled_val_file_list.json", "[", "Expecting value"),
        ("train_test_split/shuffled_val_file_list.json", "{}", "expected a JSON list"),
        ("train_test_split/shuffled_val_file_list.json", '["d"]', "'d' does not end in"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(text_root, name, content, cause):
    (text_root / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name.split('/')[-1]}: {cause}"):
        ShapeNetPart(text_root)


def test_a_missing_file_is_named(text_root):
    (text_root / "02958343/points_label/d.seg").unlink()
    with pytest.raises(FileNotFoundError, match=r"d\.seg is missing"):
        ShapeNetPart(text_root)


def test_bad_hdf5_files_are_named(tmp_path):
    root = write(tmp_path / "shapenet", "hdf5")
    with h5py.File(root / "ply_data_train0.h5", "a") as file:
        del file["pid"]  # as in ModelNet40, whose files have the same names
    (root / "ply_data_val0.h5").write_text("<html>")
    (root / "ply_data_test0.h5").unlink()
    with pytest.raises(ValueError, match=r"train0\.h5: expected the arrays data, label and pid"):
        ShapeNetPart(root, split="train")
    with pytest.raises(ValueError, match=r"cannot read .*val0\.h5"):
        ShapeNetPart(root, split="val")
    with pytest.raises(FileNotFoundError, match="no ply_data_test"):
        ShapeNetPart(root, split="test")


def test_a_wrong_path_or_argument_is_an_error(text_root, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        ShapeNetPart(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="is not ShapeNetPart"):
        ShapeNetPart(text_root / CAR[1])
    for name in ("cut.zip", "cut.tar.gz"):
        (tmp_path / name).write_text("half a download")
        with pytest.raises(ValueError, match=f"{name} is not a folder"):
            ShapeNetPart(tmp_path / name)
    with pytest.raises(ValueError, match=r"among Airplane, .* got \['Boat'\]"):
        ShapeNetPart(text_root, "Boat")
    with pytest.raises(ValueError, match="split must be"):
        ShapeNetPart(text_root, split="validation")
    write(tmp_path / "other", "hdf5")
    with pytest.raises(ValueError, match=r"several data sets \(other, shapenet\)"):
        ShapeNetPart(tmp_path)


def test_transforms_that_work_in_place_do_not_pile_up(text_root):
    def double(data):
        data.pos *= 2
        return data

    dataset = ShapeNetPart(text_root, pre_transform=double, transform=double)
    for _ in range(2):
        assert dataset[0].pos.tolist() == (4 * points_and_normals("c")[:, :3]).tolist()


def test_the_cache_is_used_and_keeps_settings_apart(root, tmp_path, monkeypatch):
    for _ in range(2):
        assert_holds(ShapeNetPart(root, cache_dir=tmp_path / "cache"), "cad")
        assert_holds(ShapeNetPart(root, "Car", cache_dir=tmp_path / "cache"), "cd")
        assert_holds(ShapeNetPart(root, split="test", cache_dir=tmp_path / "cache"), "be")
        monkeypatch.setattr(shapenet_part, "_make_shape", None)  # parsing again would fail


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar"])
def test_the_cache_follows_a_changed_file(text_root, tmp_path, kind):
    def first_labels():
        path = text_root
        if kind != "folder":
            path = shutil.make_archive(str(tmp_path / "archive"), kind, text_root)
        return ShapeNetPart(path, cache_dir=tmp_path / "cache")[0].y.tolist()

    assert first_labels() == [8, 9, 10, 11, 11, 11]
    (text_root / "02958343/points_label/c.seg").write_text("2\n" * POINTS)
    assert first_labels() == [9] * POINTS


def test_an_interrupted_write_leaves_no_cache(text_root, tmp_path, monkeypatch):
    def save_half(value, file):
        file.write(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(torch, "save", save_half)
    with pytest.raises(KeyboardInterrupt):
        ShapeNetPart(text_root, cache_dir=tmp_path / "cache")
    assert {file.suffix for file in (tmp_path / "cache").iterdir()} <= {".lock"}
