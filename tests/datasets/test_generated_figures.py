import torch

from torch_geodesic import Surface, geodesic_distance
from torch_geodesic.datasets import GeneratedFigures


def test_every_figure_is_one_piece_with_all_parts_of_its_category():
    dataset = GeneratedFigures(split="train", num_shapes=2)
    assert len(dataset) == 8
    for shape in dataset:
        assert Surface.from_data(shape).num_pieces == 1
        assert torch.equal(shape.y.unique(), dataset.y_mask[shape.category[0]].nonzero()[:, 0])


def test_a_pose_changes_straight_distances_far_more_than_geodesic_ones():
    foot = -1
    geodesic, straight = [], []
    for shape in GeneratedFigures("Biped", split="train", num_shapes=8):
        hand = (shape.y == 3).nonzero()[-1]
        geodesic.append(geodesic_distance(Surface.from_data(shape), hand)[0, foot])
        straight.append((shape.pos[hand] - shape.pos[foot]).norm())
    assert torch.stack(straight).std() > 3 * torch.stack(geodesic).std()
