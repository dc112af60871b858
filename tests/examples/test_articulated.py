import re
from pathlib import Path

import numpy as np
import pytest
from data_files import write_classes, write_humans

from torch_geodesic.models import Network


def test_it_learns_the_parts_of_the_generated_figures(run):
    metrics = run("articulated", "--epochs 3 --width 8 --centres 64 16 4 --lr 0.02 --no-rotate")
    assert metrics["accuracy"] > 0.75


def test_the_euclidean_twin_differs_only_in_what_it_measures(run, tmp_path):
    write_humans(tmp_path / "humans")
    shared = "--data humans --epochs 1 --width 2 --normals"
    geodesic = run("articulated", shared)["network"]
    twin = run("articulated", f"{shared} --metric euclidean")["network"]
    assert {k for k in twin if twin[k] != geodesic[k]} == {
        "metric",
        "sampler",
        "propagation_metric",
    }
    assert not Network.load("out/checkpoint.pt").is_geodesic

    run("articulated", "--predict humans/test/test0.obj")
    assert np.loadtxt("out/predictions/test0.obj.txt").shape == (432, 4)
    Path("cloud.xyz").write_text("0 0 0\n1 0 0\n")
    with pytest.raises(SystemExit, match=r"cannot use cloud\.xyz: .*normals"):
        run("articulated", "--predict cloud.xyz")


def test_only_training_shapes_get_inflated_copies(run, tmp_path, capsys):
    write_humans(tmp_path / "humans")
    sizes = []
    for option in ("--inflated 0", ""):
        run("articulated", f"--data humans --epochs 1 --width 2 --validation 0.5 {option}")
        counts = re.search(r"(\d+) training, (\d+) validation and (\d+)", capsys.readouterr().out)
        sizes.append(tuple(map(int, counts.groups())))
    (train, val, test), inflated = sizes
    assert val > 0 and inflated == (3 * train, val, test)
    assert run("articulated", "--resume --epochs 2")["epochs"] == 2


def test_it_classifies_and_refuses_the_data_of_the_other_task(run, tmp_path):
    write_classes(tmp_path / "shrec", ".obj")
    metrics = run("articulated", "--data shrec --task classification --epochs 1 --width 2")
    assert list(metrics["category_accuracy"]) == ["box", "cone", "sphere"]
    with pytest.raises(SystemExit, match="shrec is not human segmentation"):
        run("articulated", "--data shrec")
