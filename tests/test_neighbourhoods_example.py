import re
import runpy
import sys
from pathlib import Path

import matplotlib.image
import pytest
import trimesh
from clouds import sphere

EXAMPLE = Path(__file__).parents[1] / "examples" / "neighbourhoods.py"


@pytest.fixture
def ball_sizes(monkeypatch, tmp_path, capsys):
    """Runs the example, checks its picture, and gives the sizes of its two balls."""

    def run(*arguments):
        out = tmp_path / "new" / "picture.png"
        monkeypatch.setattr(sys, "argv", ["", "--points", "1500", "--out", str(out), *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        assert matplotlib.image.imread(out)[..., :3].std() > 0.05
        return [int(size) for size in re.findall(r"(\d+) points", capsys.readouterr().out)]

    return run


def test_the_built_in_shape_shows_the_difference(ball_sizes):
    straight, along = ball_sizes()
    assert straight > 2 * along > 0


@pytest.mark.parametrize(
    "shape", [trimesh.creation.icosphere(2), trimesh.PointCloud(sphere(2000).numpy())]
)
def test_the_balls_agree_on_a_sphere_from_a_file(ball_sizes, tmp_path, shape):
    shape.export(tmp_path / "shape.ply")
    straight, along = ball_sizes(str(tmp_path / "shape.ply"))
    assert 0.5 * straight < along <= straight


def test_a_missing_file_is_an_error(ball_sizes):
    with pytest.raises(SystemExit, match=r"nowhere\.obj does not exist"):
        ball_sizes("nowhere.obj")
