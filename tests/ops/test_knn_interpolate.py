import emulation
import numpy as np
import oracle
import pytest
import torch
from clouds import grid, rand, scenes, sphere
from hypothesis import given
from hypothesis import strategies as st

from torch_geodesic import Surface, euclidean, geodesic_knn_interpolate, geodesic_radius


@given(scene=scenes(), k=st.sampled_from([3, 1, 8]), geodesic=st.booleans())
def test_equals_the_weighted_mean(device, scene, k, geodesic):
    s = scene.to(device)
    served = torch.isin(s.batch_x, s.batch_y)
    targets, batch = s.x[served], s.batch_x[served]
    features = rand(len(s.y), 2, dtype=s.y.dtype).to(device)
    args = features, s.y, targets, s.batch_y, batch, k
    truth = oracle.straight(s.y, targets, s.batch_y, batch)
    if geodesic:
        out = geodesic_knn_interpolate(*args, surface=s.surface())
        along = oracle.geodesic(s.surface(), s.y, targets, s.batch_y, batch)
        truth = np.where(np.isfinite(along).any(axis=1, keepdims=True), along, truth)
    else:
        out = euclidean.knn_interpolate(*args)
    assert out.shape == (len(targets), 2)
    for got, row in zip(oracle.array(out), truth, strict=True):
        order = row.argsort(kind="stable")
        if len(row) > k and row[order[k]] < row[order[k - 1]] * (1 + 1e-4):
            continue  # Rounding decides this tie.
        near = row[order[:k]]
        weight = near == 0 if near[0] == 0 else 1 / near**2
        expected = weight @ oracle.array(features)[order[:k]] / weight.sum()
        np.testing.assert_allclose(got, expected, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_target_on_a_source_gets_its_features(device, ops, dtype):
    pos, features = rand(50, 3).to(device, dtype), (rand(10, 4) * 6e4).to(device, dtype)
    out = ops.knn_interpolate(features, pos[:10], pos)
    assert out.dtype == dtype
    assert torch.equal(out[:10], features)
    assert out.isfinite().all()


@pytest.mark.parametrize("scale", [2.0**-90, 2.0**90])
def test_any_scale(device, ops, scale):
    pos, features = rand(50, 3).to(device), rand(10, 4).to(device)
    scaled = ops.knn_interpolate(features, pos[:10] * scale, pos * scale)
    assert torch.equal(scaled, ops.knn_interpolate(features, pos[:10], pos))


def test_does_not_cross_a_gap_unless_it_must(device):
    pos = torch.cat([grid(20, 20), grid(20, 20, z=4), grid(20, 20, z=9)]).to(device)
    sources = torch.tensor([[0.0, 0, 0], [19, 19, 4]], device=device)
    features = torch.tensor([[1.0], [2.0]], device=device)
    out = geodesic_knn_interpolate(features, sources, pos).view(3, 400)
    assert (out[0] == 1).all()
    assert (out[1] == 2).all()
    assert torch.equal(out[2], euclidean.knn_interpolate(features, sources, pos[800:]).flatten())


def test_gradients_of_two_orders(device, ops):
    pos = rand(30, 3, dtype=torch.float64).to(device)
    features = rand(6, 2, dtype=torch.float64).to(device).requires_grad_()

    def function(x):
        return ops.knn_interpolate(x, pos[:6] + 0.01, pos).square()

    assert torch.autograd.gradcheck(function, features, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(function, features, nondet_tol=1e-12)


def test_targets_without_a_source_raise(device, ops):
    pos, batch = rand(4, 3).to(device), torch.tensor([0, 0, 1, 1], device=device)
    with pytest.raises(ValueError, match="example 1 has points in 'pos_y' and none in 'pos_x'"):
        ops.knn_interpolate(pos[:2], pos[:2], pos, batch[:2], batch)
    with pytest.raises(ValueError, match="'x' must have a row for each"):
        ops.knn_interpolate(pos[:3], pos[:2], pos)


@pytest.mark.parametrize(("size", "sources", "k"), [(5000, 2, 3), (5000, 90, 5), (140_000, 12, 3)])
def test_few_sources_for_many_targets(device, size, sources, k):
    # The second sphere has no source, and half of the sources are off the surface.
    pos = torch.cat([sphere(size), sphere(30) + 5]).double().to(device)
    surface, x = Surface.from_points(pos), pos[:sources].clone()
    x[::2] *= 1.001
    if size > 5000 and emulation.LIBRARY:
        pytest.skip("the CUDA back end searches from each target, which takes too long on the host")
    options = {"max_num_neighbors": None, "surface": surface, "return_distance": True}
    pairs, distance = geodesic_radius(pos, x, torch.inf, **options)
    matrix = torch.cdist(pos, x, compute_mode="donot_use_mm_for_euclid_dist")
    matrix[pairs[1], pairs[0]] = distance
    nearest, source = matrix.topk(min(k, sources), largest=False)
    weight = torch.zeros_like(matrix).scatter_(1, source, nearest.clamp(min=1e-30) ** -2)
    found = geodesic_knn_interpolate(torch.eye(sources).to(pos), x, pos, k=k, surface=surface)
    torch.testing.assert_close(found, weight / weight.sum(dim=1, keepdim=True))


@pytest.mark.parametrize("k", [1, 3, 6])
@pytest.mark.parametrize("scale", [1, 0.1])  # exact ties, and ties but for rounding
@pytest.mark.parametrize("rows", [slice(0, None, 53), slice(0, None, 410), slice(0, 3000, 2)])
def test_tied_sources_are_the_same_however_many_targets_there_are(rows, scale, k):
    pos = grid(81, 81) * scale
    surface, x = Surface.from_points(pos), torch.cat([pos[rows], pos[rows][:5] + 0.5 * scale])
    features = torch.eye(len(x))
    whole, *parts = (
        geodesic_knn_interpolate(features, x, targets, k=k, surface=surface)
        for targets in (pos, *pos.chunk(2))
    )
    torch.testing.assert_close(whole, torch.cat(parts))
