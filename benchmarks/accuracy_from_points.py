"""Prints the accuracy figures of docs/surfaces.md."""

import torch

from torch_geodesic import Surface, geodesic_distance, geodesic_radius

POINTS = 2048


def all_distances(pos, sources=POINTS, **options):
    return geodesic_distance(Surface.from_points(pos, **options), torch.arange(sources))


def mean_error(found, truth):
    return float((found / truth - 1)[truth > 1e-3].abs().mean())


def leak(gap, use_normals=False, **options):
    """The share of a ball five spacings wide that is on the other of two random sheets."""
    sheet = torch.arange(2).repeat_interleave(POINTS)
    pos = torch.cat([torch.rand(2 * POINTS, 2) * POINTS**0.5, gap * sheet[:, None]], dim=1)
    normal = (2 * sheet[:, None] - 1) * torch.tensor([0.0, 0, 1]) + 0.1 * torch.randn_like(pos)
    surface = Surface.from_points(pos, normal=normal if use_normals else None, **options)
    query, point = geodesic_radius(pos, pos, 5.0, max_num_neighbors=None, surface=surface)
    return float((sheet[query] != sheet[point]).float().mean())


torch.manual_seed(0)
sphere = torch.nn.functional.normalize(torch.randn(POINTS, 3))
arcs = 2 * (torch.cdist(sphere.double(), sphere.double()) / 2).clamp(max=1).asin()
for k in (6, 8, 10, 12, 16):
    error = mean_error(all_distances(sphere, k=k), arcs)
    print(f"k={k}: error on a sphere {error:.1%}, leak at 2.5 spacings {leak(2.5, k=k):.1%}")
print(f"leak at one spacing: {leak(1.0):.1%}, with normals {leak(1.0, use_normals=True):.1%}")

copies = sphere.repeat(6, 1) + 1e-4 * torch.randn(6 * POINTS, 3)
error = mean_error(all_distances(copies)[:, :POINTS], all_distances(sphere))
print(f"six jittered copies against one: {error:.1%}")

lines = torch.cartesian_prod(torch.arange(128.0), 6 * torch.arange(16.0), torch.zeros(1))
lines += 0.1 * torch.randn_like(lines)
error = mean_error(all_distances(lines), torch.cdist(lines.double(), lines.double()))
print(f"scan lines six spacings apart against the plane: {error:.1%}")
