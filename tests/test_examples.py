import json
import runpy
import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.models import SetAbstractionNet

EXAMPLE = Path(__file__).parents[1] / "examples" / "shapenet_seg.py"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs the example from ``tmp_path``, in this process so as not to import torch again."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--out", "out", *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return json.loads(Path("out/metrics.json").read_text())

    return run


@pytest.fixture
def shapenet(tmp_path):
    """Chairs and a lamp in ShapeNetPart's layout, far from the unit sphere, with no validation."""
    root = tmp_path / "shapenet"
    shapes = GeneratedParts(["Chair", "Lamp"], split="train", num_shapes=3, num_points=300)
    names = [f"{synset}/{i}" for synset in ("03001627", "03636649") for i in range(3)]
    for name, shape in zip(names, shapes, strict=True):
        path = root / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        labels = shape.y % 4 + (12 if shape.category == 1 else 24)
        np.savetxt(path, np.c_[40 * shape.pos.numpy() + 100, np.ones((300, 3)), labels.numpy()])
    (root / "train_test_split").mkdir()
    for split, listed in {"train": names[:1], "val": [], "test": names[1:4]}.items():
        (root / f"train_test_split/shuffled_{split}_file_list.json").write_text(json.dumps(listed))
    return root


def test_it_learns_the_generated_shapes_and_writes_its_results(run, capsys):
    metrics = run("--categories", "Lamp", "--epochs", "5", "--width", "8", "--lr", "0.01")

    assert 0.6 < metrics["instance_miou"] <= 1
    printed = capsys.readouterr().out
    assert "No --data given" in printed
    assert "variant of the thesis" in printed
    assert "Epoch 4: 100%" in printed
    assert f"Lamp {100 * metrics['class_miou']:.1f}" in " ".join(printed.split())
    assert matplotlib.image.imread("out/segmentation.png")[..., :3].std() > 0.05
    lamp = GeneratedParts("Lamp", split="test", num_shapes=1)[0]
    scores = SetAbstractionNet.load("out/checkpoint.pt")(lamp)
    assert (8 + scores[:, 8:12].argmax(dim=1) == lamp.y).float().mean() > 0.8


def test_it_scores_the_test_split_of_the_given_data(run, shapenet, capsys):
    metrics = run("--data", str(shapenet), "--epochs", "1", "--width", "2")

    assert "No --data given" not in capsys.readouterr().out
    chair, lamp = (metrics["category_miou"][name] for name in ("Chair", "Lamp"))
    assert metrics["instance_miou"] == pytest.approx((2 * chair + lamp) / 3)
    assert metrics["class_miou"] == pytest.approx((chair + lamp) / 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "nowhere"], "nowhere does not exist"),
        (["--data", "shapenet/03001627"], "is not ShapeNetPart"),
        (["--data", "shapenet", "--categories", "Car"], "no shapes of Car"),
        (["--data", "shapenet", "--categories", "Lamp"], "the train split .* has no shapes"),
        (["--categories", "Car"], "among Bicycle"),
    ],
)
def test_wrong_data_is_an_error_and_nothing_is_trained(run, shapenet, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(*arguments)
    assert not Path("out").exists()
