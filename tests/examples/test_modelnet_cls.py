import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from data_files import write_classes


def test_it_learns_the_generated_shapes(run):
    metrics = run("modelnet_cls", "--epochs 3 --width 8 --points 256 --centres 64 16 --lr 0.01")
    assert metrics["accuracy"] > 0.8
    assert metrics["history"][-1]["val_accuracy"] > 0.7
    assert Path("out/confusion.png").exists()


def test_the_thesis_recipe_scores_as_well_as_it_trains(run):
    small = "--width 8 --points 256 --centres 64 16"
    metrics = run("modelnet_cls", f"--recipe thesis --epochs 12 --lr 0.005 --batch-size 16 {small}")
    assert metrics["accuracy"] > max(0.5, metrics["history"][-1]["train_accuracy"] - 0.15)


def test_it_learns_from_meshes_and_then_classifies_a_mesh_and_a_cloud(run, tmp_path, capsys):
    write_classes(tmp_path / "solids", ".off", train=16)
    small = "--width 8 --points 128 --centres 32 8 --radius-scale 2 --batch-size 12"
    metrics = run("modelnet_cls", f"--data solids --epochs 12 --lr 0.01 {small}")
    assert "42 training, 6 validation and 3 test shapes" in capsys.readouterr().out
    assert "each shape's mesh" in metrics["variant"]

    cone = trimesh.creation.cone(5, 20)
    cone.export("mine.stl")
    np.savetxt("mine.xyz", trimesh.sample.sample_surface(cone, 1000, seed=0)[0])
    run("modelnet_cls", "--predict mine.stl mine.xyz")
    assert "mine.xyz has no faces" in capsys.readouterr().out
    for name in ("mine.stl", "mine.xyz"):
        result = json.loads(Path(f"out/predictions/{name}.json").read_text())
        assert result["class"] == "cone"
        assert sum(result["probabilities"].values()) == pytest.approx(1)


def test_a_wrong_data_path_is_an_error(run, tmp_path):
    write_classes(tmp_path / "shrec", ".obj")
    with pytest.raises(SystemExit, match="shrec is not ModelNet"):
        run("modelnet_cls", "--data shrec")
