"""A stack of layers measures on its first layer's surface.

The features say which sheet a point is on and the networks do nothing, so a ball or an
interpolation that reaches the other sheet shows in the output.
"""

import pytest
import torch
from torch.nn import Identity

from torch_geodesic.nn import FPModule, GeodesicSAModule
from torch_geodesic.surface import Surface


def abstraction(r, **options):
    return GeodesicSAModule(0.25, r, Identity(), None, **options)


def mixes_sheets(x, pos, batch):
    on_lower_sheet = pos[:, 2] < 2
    return bool((x[on_lower_sheet, 1] > 0).any() or (x[~on_lower_sheet, 0] > 0).any())


def descend(level, **options):
    levels = [level]
    for r in (5.0, 8.0, 16.0):
        levels.append(abstraction(r, **options)(*levels[-1]))
    return levels


def one_piece(pos):
    """A surface on which the sheets are joined."""
    return Surface.from_edges(pos, (torch.cdist(pos, pos) < 4.5).nonzero().t())


@pytest.mark.parametrize("sampler", ["fps", "geodesic_fps", "geodesic_kmeans++"])
def test_close_sheets_never_mix_on_the_way_down_or_up(sheets, sampler):
    *skips, level = descend(sheets, sampler=sampler)
    assert not any(mixes_sheets(*each) for each in [*skips, level])
    for _, pos, batch in reversed(skips):
        level = FPModule(3, Identity())(*level, None, pos, batch)
        assert not mixes_sheets(*level)


def test_they_do_mix_in_euclidean_balls_and_on_a_surface_rebuilt_from_a_subsample(sheets):
    assert mixes_sheets(*descend(sheets, metric="euclidean")[1])
    x, pos, batch = descend(sheets)[2]
    assert mixes_sheets(*abstraction(16.0)(x, pos.clone(), batch))


def test_euclidean_layers_pass_on_the_full_cloud(sheets):
    level = sheets
    for _ in range(2):
        level = abstraction(1.0, metric="euclidean")(*level)
    assert not mixes_sheets(*abstraction(16.0)(*level))


@pytest.mark.parametrize(("metric", "builds"), [("geodesic", 1), ("euclidean", 0)])
def test_the_surface_is_built_at_most_once(sheets, monkeypatch, metric, builds):
    calls, from_points = [], Surface.from_points
    monkeypatch.setattr(Surface, "from_points", lambda *a: calls.append(a) or from_points(*a))
    *skips, level = descend(sheets, metric=metric)
    for skip in reversed(skips):
        level = FPModule(3, Identity(), metric=metric)(*level, *skip)
    abstraction(5.0, metric=metric)(*level)
    assert len(calls) == builds


def test_an_explicit_surface_wins_and_is_passed_on(sheets):
    joined = one_piece(sheets[1])
    assert mixes_sheets(*abstraction(8.0)(*abstraction(1.0)(*sheets), surface=joined))

    level = abstraction(1.0)(*sheets, surface=joined)
    assert not mixes_sheets(*level)
    assert mixes_sheets(*abstraction(8.0)(*level))
    assert mixes_sheets(*FPModule(30, Identity())(*level, None, *sheets[1:]))


def test_the_callers_tensor_remembers_nothing(sheets):
    _, pos, _ = sheets
    FPModule(3, Identity())(*abstraction(5.0)(*sheets), *sheets)
    assert vars(pos) == {}
    pos[:, :2] *= 10  # now each point's nearest neighbour is on the other sheet
    assert mixes_sheets(*abstraction(5.0)(*sheets))


def test_moving_a_layers_output_in_place_is_an_error(sheets):
    x, pos, batch = abstraction(5.0)(*sheets)
    pos += 0.5
    with pytest.raises(ValueError, match="surface"):
        abstraction(8.0)(x, pos, batch)


def test_propagating_to_a_denser_cloud_than_the_input_uses_that_clouds_surface(sheets):
    level = abstraction(1.0)(*(tensor[::3] for tensor in sheets))
    assert not mixes_sheets(*FPModule(8, Identity())(*level, None, *sheets[1:]))
