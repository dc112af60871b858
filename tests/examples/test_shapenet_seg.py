from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from data_files import write_chairs_and_lamps, write_hairpins

from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.models import Network
from training.augment import into_unit_sphere

TINY = "--epochs 1 --width 2 --centres 32 8 4"


@pytest.fixture
def shapenet(tmp_path):
    return write_chairs_and_lamps(tmp_path / "shapenet")


def test_it_learns_the_generated_shapes_and_then_labels_a_file(run, capsys):
    small = "--width 8 --points 512 --centres 128 32 8"
    metrics = run("shapenet_seg", f"--categories Lamp --epochs 6 --lr 0.01 {small}")

    assert 0.6 < metrics["instance_miou"] <= 1
    printed = capsys.readouterr().out
    assert "No --data given" in printed
    assert "variant of the thesis" in printed
    assert "epoch 6: loss" in printed
    assert f"Lamp {100 * metrics['class_miou']:.1f}" in " ".join(printed.split())
    assert [row["epoch"] for row in metrics["history"]] == [1, 2, 3, 4, 5, 6]
    for picture in ("segmentation.png", "curves.png"):
        assert matplotlib.image.imread(f"out/{picture}")[..., :3].std() > 0.05

    # With z up and in survey coordinates, where float32 would lose the shape.
    lamps = GeneratedParts("Lamp", split="test", num_shapes=1, num_points=512)
    lamp = lamps[0]
    pos = lamp.pos.double().roll(1, dims=1).numpy() + 5e6
    np.savetxt("lamp.csv", pos[:, ::-1], delimiter=";", header="z;y;x", comments="")
    run("shapenet_seg", "--predict lamp.csv --up z")
    rows = np.loadtxt("out/predictions/lamp.csv.txt")
    assert np.array_equal(rows[:, :3], pos)
    scores = Network.load("out/checkpoint.pt")(into_unit_sphere(lamp))
    expected = scores.masked_fill(~lamps.y_mask[lamp.category], -np.inf).argmax(dim=1)
    assert len(expected.unique()) > 1
    assert (rows[:, 3] == expected.numpy()).mean() > 0.98


def test_it_scores_the_test_split_of_the_given_data(run, shapenet, capsys):
    metrics = run("shapenet_seg", f"--data shapenet {TINY} --model magnet --normals")

    assert "No --data given" not in capsys.readouterr().out
    chair, lamp = (metrics["category_miou"][name] for name in ("Chair", "Lamp"))
    assert metrics["instance_miou"] == pytest.approx((2 * chair + lamp) / 3)
    assert metrics["class_miou"] == pytest.approx((chair + lamp) / 2)
    assert metrics["network"]["use_normals"]


def test_meshes_change_what_is_learned_even_when_training_takes_a_subset(run, tmp_path):
    write_hairpins(tmp_path)
    shared = f"--data points {TINY} --points 100 --recipe thesis"
    bare, meshed = run("shapenet_seg", shared), run("shapenet_seg", f"{shared} --meshes meshes")
    assert "each shape's mesh; the argmax is over the parts of all" in meshed["variant"]
    assert meshed["history"][0]["loss"] != bare["history"][0]["loss"]
    ignored = run("shapenet_seg", f"{shared} --meshes meshes --surface estimated")
    assert ignored["history"][0]["loss"] == bare["history"][0]["loss"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data nowhere", "nowhere does not exist"),
        ("--data shapenet/03001627", "is not ShapeNetPart"),
        ("--data shapenet --categories Car", "no shapes of Car"),
        ("--data shapenet --categories Lamp", "the train split .* has no shapes"),
        ("--data shapenet --meshes shapenet", "one mesh of the shape 0"),
        ("--data shapenet --surface mesh", "needs meshes"),
        ("--data shapenet --centres 8", "one count per level, 3"),
        ("--data shapenet --model pointnet --sampler fps", "--sampler does not apply"),
        ("--meshes shapenet", "--meshes goes with --data"),
        ("--categories Car", "among Bicycle"),
        ("--resume", "no checkpoint at out"),
    ],
)
def test_wrong_data_is_an_error_and_nothing_is_trained(run, shapenet, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run("shapenet_seg", arguments)
    assert not Path("out").exists()
