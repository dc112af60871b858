"""Generated clouds with the uneven sampling of real sensors and pipelines."""

import torch
from clouds import rand, sphere


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def lidar_ground(step=0.2, spread=0.01, seed=0):
    """Flat ground as a spinning LiDAR 1.8 m above it sees a quarter turn of it.

    The 24 rings are unevenly spaced, ranges are off by ``spread`` metres, and some returns are
    missing. ``step`` is in degrees.
    """
    down = torch.deg2rad(torch.linspace(30, 8, 24) + 0.6 * rand(24, seed=seed))[:, None]
    around = torch.deg2rad(torch.arange(0, 90, step) + step * rand(24, 1, seed=seed + 1))
    axes = down.cos() * around.cos(), down.cos() * around.sin(), -down.sin().expand_as(around)
    ranges = 1.8 / down.sin() + spread * noise(*around.shape, seed=seed)
    pos = (torch.stack(axes, dim=2) * ranges[..., None]).flatten(0, 1)
    return pos[rand(len(pos), seed=seed + 2) > 0.05]


def resampled_sphere(sites, points, jitter, seed=0):
    """What PyG's ``FixedPoints`` and then ``RandomJitter`` make of a small cloud."""
    picks = (rand(points, seed=seed) * sites).long()
    return sphere(sites, seed)[picks] + jitter * (2 * rand(points, 3, seed=seed + 1) - 1)


def rod(points, radius, length=1.0, seed=0):
    """Random points on a cylinder along x."""
    x, turn = rand(2, points, seed=seed) * torch.tensor([[length], [2 * torch.pi]])
    return torch.stack([x, radius * turn.cos(), radius * turn.sin()], dim=1)


def plane_fit_normals(pos):
    """With whatever signs the eigensolver gives."""
    near = pos[torch.cdist(pos, pos).topk(16, largest=False).indices]
    near = near - near.mean(dim=1, keepdim=True)
    return torch.linalg.eigh(near.mT @ near).eigenvectors[..., 0]
