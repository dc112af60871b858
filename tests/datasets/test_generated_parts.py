import numpy as np
import pytest
import torch

from torch_geodesic import Surface
from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.datasets._generated.solids import extrude, lathe, tube
from torch_geodesic.datasets.generated_parts import _assemble, _sample


def area(mesh):
    pos, face = mesh
    a, b, c = pos[face].transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def test_every_shape_has_all_parts_of_its_category_and_fills_the_unit_sphere():
    dataset = GeneratedParts(split="train", num_shapes=3)
    assert [int(shape.category) for shape in dataset] == sorted([0, 1, 2, 3] * 3)
    for shape in dataset:
        assert shape.pos.shape == (2048, 3)
        assert 0.9 < shape.pos.norm(dim=1).max() <= 1
        assert torch.equal(shape.y.unique(), dataset.y_mask[shape.category[0]].nonzero()[:, 0])


def test_a_shape_does_not_depend_on_which_others_are_made():
    everything = GeneratedParts(split="test", num_shapes=3, num_points=50)
    lamps = GeneratedParts("lamp", split="test", num_shapes=2, num_points=50)
    assert lamps.category_names[lamps[1].category] == "Lamp"
    assert torch.equal(lamps[1].pos, everything[7].pos)
    assert torch.equal(lamps[1].y, everything[7].y)


def test_splits_and_seeds_share_no_shape():
    firsts = [
        tuple(shape.pos[0].tolist())
        for split in ("trainval", "test")
        for seed in (0, 1)
        for shape in GeneratedParts(split=split, seed=seed, num_shapes=2, num_points=5)
    ]
    assert len(set(firsts)) == len(firsts) == 48


def test_solids_have_the_areas_of_what_they_stand_for():
    assert area(extrude([(0, 0, 0), (3, 4, 0)], (0, 0, 1))) == pytest.approx(10)
    assert area(lathe([(0, 4), (3, 0)], (1, 2, 3))) == pytest.approx(np.pi * 3 * 5, rel=0.03)
    assert area(tube([(0, 0, 0), (1, 2, 2)], 0.1)) == pytest.approx(0.2 * np.pi * 3, rel=0.03)


def test_points_fall_evenly_on_the_part_they_are_labelled_with():
    small = extrude([(0, -1, 0), (1, -1, 0)], (0, 0, 1))
    large = extrude([(0, 1, 0), (3, 1, 0)], (0, 0, 1))
    (vertices, face), part_of_face = _assemble([[small], [large]])
    pos, normal, drawn = _sample(vertices[face], 20_000, np.random.default_rng(0))
    part = part_of_face[drawn]
    assert np.allclose(abs(normal), [0, 1, 0])
    assert np.array_equal(pos[:, 1] > 0, part == 1)
    assert part.mean() == pytest.approx(0.75, abs=0.01)
    along = pos[part == 1, 0]
    counts, _ = np.histogram(along, bins=4)
    assert counts / len(along) == pytest.approx([0.25] * 4, abs=0.015)


def test_on_its_own_mesh_a_mudguard_is_not_next_to_its_wheel():
    def edges_between_them(**options):
        (bicycle,) = GeneratedParts(
            "Bicycle", split="test", num_shapes=1, num_points=400, **options
        )
        surface = Surface.from_data(bicycle)
        start, end = bicycle.y[surface.edge_index]
        return ((start == 0) & (end == 2) & (surface.length < 0.12)).sum()

    assert edges_between_them(mesh_options={}) < edges_between_them() / 4


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match=r"among Bicycle, Chair, Lamp, Mug; got \['Car'\]"):
        GeneratedParts(["Mug", "Car"])
    with pytest.raises(ValueError, match="num_points"):
        GeneratedParts(num_points=0)
