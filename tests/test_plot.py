import numpy as np
import pytest
import torch
from matplotlib.colors import to_rgba

from torch_geodesic.plot import draw_ball, draw_cloud, panels, plot_segmentation


@pytest.fixture
def ax():
    return panels(1, 1)[1][0, 0]


@pytest.mark.parametrize(
    ("up", "expected"), [("y", [1, 2]), ("z", [2, 3]), ("x", [3, 1])], ids=["y", "z", "x"]
)
def test_the_chosen_axis_points_up_without_mirroring(ax, up, expected):
    draw_cloud(ax, torch.tensor([[1.0, 2, 3]]), up=up, azimuth=0, elevation=0)
    assert ax.collections[0].get_offsets().tolist() == [expected]


def test_near_points_are_drawn_over_far_ones(ax):
    pos = torch.tensor([[0.0, 0, 1], [0, 0, -1]], requires_grad=True)
    draw_cloud(ax, pos, ["red", "blue"], azimuth=0, elevation=0)
    assert tuple(ax.collections[0].get_facecolors()[-1]) == to_rgba("red")


def test_a_ball_colours_its_members_and_marks_its_centre(ax):
    pos = torch.arange(5.0)[:, None] * torch.tensor([1.0, 0, 0])
    draw_ball(ax, pos, 3, torch.tensor([2, 3]), azimuth=0, elevation=0)
    cloud, centre = ax.collections
    red = (cloud.get_facecolors() == to_rgba("tab:red")).all(axis=1)
    assert sorted(cloud.get_offsets()[red, 0]) == [2, 3]
    assert centre.get_offsets().tolist() == [[3, 0]]


def test_truth_and_prediction_differ_in_colour_only_where_they_disagree():
    truth, prediction = torch.tensor([28, 29, 30, 31]), torch.tensor([28, 29, 31, 31])
    figure = plot_segmentation([torch.rand(4, 3)] * 3, [truth] * 3, [prediction] * 3, "abc")
    titles = [ax.get_title() for ax in figure.axes if ax.collections]
    assert titles == [f"{shape}: {kind}" for shape in "abc" for kind in ("truth", "prediction")]
    left, right = (ax.collections[0].get_facecolors() for ax in figure.axes[:2])
    assert len(np.unique(left, axis=0)) == 4
    assert (left != right).any(axis=1).sum() == 1


def test_bad_input_is_refused(ax):
    with pytest.raises(ValueError, match=r"\[N, 3\]"):
        draw_cloud(ax, torch.rand(5, 2))
    with pytest.raises(ValueError, match="up must be"):
        draw_cloud(ax, torch.rand(5, 3), up="w")
    with pytest.raises(ValueError, match="one entry per shape"):
        plot_segmentation([torch.rand(5, 3)], [], [], ["a"])
