"""Prints the table of docs/surfaces.md: how near a bare cloud's balls come to the true ones.

    python benchmarks/ball_fidelity.py [--data DIR]

Without ``--data`` it leaves out the rows that need real meshes and scans.
"""

import argparse
import zipfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
import trimesh
from inputs import SCAN_RADII, scan
from scipy.spatial import cKDTree

from torch_geodesic import Surface, geodesic_distance, geodesic_radius
from torch_geodesic.io import parse_shape

BUILDERS = {"`k=10`": partial(Surface.from_points, k=10), "Default": Surface.from_points}
MESHES = {"bodies": "human_seg", "smooth meshes": "meshes", "CAD": "modelnet10_meshes"}


def from_first(surface, count):
    return geodesic_distance(surface, torch.arange(count))


@cache
def sphere():
    pos = torch.tensor(np.random.default_rng(0).normal(size=(2048, 3)))
    return pos / pos.norm(dim=1, keepdim=True)


def error_on_sphere(build):
    arc = 2 * (torch.cdist(sphere()[:200], sphere()) / 2).clamp(max=1).asin()
    error = (from_first(build(sphere()), 200) / arc - 1).abs()
    return f"{error[(arc > 1e-6) & (arc < 0.6)].mean():.1%}"


def degree_on_sphere(build):
    return f"{len(build(sphere()).col) / len(sphere()):.1f}"


def leak(build, spacings, with_normals=False):
    """The share of a ball of 9 spacings that is on the other of two random square sheets."""
    rng, shares = np.random.default_rng(0), []
    upper = torch.arange(4096) >= 2048
    normal = (2 * upper[:, None] - 1) * torch.tensor([0.0, 0, 1]) if with_normals else None
    for _ in range(6):
        pos = torch.tensor(rng.random((4096, 3)))
        pos[:, 2] = upper * spacings / 2048**0.5
        inside = from_first(build(pos, normal=normal), 200) < 0.2
        shares.append(inside[:, upper].sum() / inside.sum())
    return f"{np.mean(shares):.1%}"


def excess_in_cube(build):
    pos = torch.tensor(np.random.default_rng(0).random((4096, 3)))
    straight = torch.cdist(pos[:100], pos)
    return f"{(from_first(build(pos), 100) / straight - 1)[straight > 1e-6].mean():.1%}"


@cache
def sampled_meshes(path, points):
    """For up to eight meshes of an archive: points on it, and true distances from the first 100."""
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name[-4:] in (".obj", ".off"))
        chosen = names[:: max(1, len(names) // 8)][:8]
        meshes = [parse_shape(archive.read(name), name[-3:]) for name in chosen]
    samples = []
    for mesh in meshes:
        vertices = mesh.pos.double()
        triangles = trimesh.Trimesh(vertices.numpy(), mesh.face.t().numpy(), process=False)
        pos = torch.tensor(np.array(trimesh.sample.sample_surface(triangles, points, seed=0)[0]))
        surface = Surface.from_mesh(vertices, mesh.face, points=pos, tolerance=0.03)
        samples.append((pos, from_first(surface, 100)))
    return samples


def overlap(build, path):
    """The mean IoU with the balls on the mesh. With no builder, that of Euclidean balls."""
    cells = []
    for points in (1024, 4096):
        scores = []
        for pos, truth in sampled_meshes(path, points):
            found = from_first(build(pos), 100) if build else torch.cdist(pos[:100], pos)
            size = (pos - pos.mean(dim=0)).norm(dim=1).max()
            for share in (0.1, 0.2, 0.4):
                ours, true = found < share * size, truth < share * size
                scores.append(((ours & true).sum(dim=1) / (ours | true).sum(dim=1)).mean())
        cells.append(f"{np.mean(scores):.3f}")
    return " / ".join(cells)


@cache
def flat_balls(data, name):
    """A scan, up to 500 centres of balls that are whole flat discs, and their numbers of points."""
    pos, r = np.unique(scan(data, name).double().numpy(), axis=0), SCAN_RADII[name]
    tree, found = cKDTree(pos), []
    for centre in np.random.default_rng(0).permutation(len(pos))[:4000]:
        ball = (pos[tree.query_ball_point(pos[centre], r)] - pos[centre]) / r
        if len(ball) < 30 or np.linalg.norm(ball.mean(axis=0)) >= 0.2:
            continue
        thickness, width, length = np.linalg.eigvalsh(np.cov(ball.T))
        if thickness < 0.04**2 and width > max(0.15, 0.6 * length):
            found.append((centre, len(ball)))
    return torch.tensor(pos), *torch.tensor(found[:500]).t()


def found_of_flat_balls(build, data, name):
    """On a flat disc the true ball is the Euclidean one."""
    pos, centres, sizes = flat_balls(data, name)
    ball = partial(geodesic_radius, max_num_neighbors=None, surface=build(pos))
    share = ball(pos, pos[centres], SCAN_RADII[name])[0].bincount() / sizes
    return f"{share.mean():.1%}; {(share < 0.5).double().mean():.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real data")
    data = parser.parse_args().data

    def row(title, measure, euclidean=""):
        print(f"| {title} | {euclidean} | {' | '.join(map(measure, BUILDERS.values()))} |")

    print(f"| | Euclidean ball | {' | '.join(BUILDERS)} |\n|---|--:|--:|--:|")
    row("Sphere: mean error of distances under 0.6", error_on_sphere)
    row("Sphere: edges at a point", degree_on_sphere)
    row("Leak to a sheet 2.5 spacings away", partial(leak, spacings=2.5))
    row("The same at 2 spacings", partial(leak, spacings=2))
    row("The same at 1 spacing, with normals", partial(leak, spacings=1, with_normals=True))
    row("Points that fill a cube: excess length", excess_in_cube)
    if data is None:
        return
    for kind, archive in MESHES.items():
        measure = partial(overlap, path=data / f"{archive}.zip")
        row(f"IoU on {kind}, 1,024 / 4,096 points", measure, measure(None))
    for title, name in {"KITTI": "kitti", "SUN RGB-D": "sunrgbd", "Bunny": "bunny"}.items():
        measure = partial(found_of_flat_balls, data=data, name=name)
        row(f"{title}: share of a flat ball found; balls under half", measure)


if __name__ == "__main__":
    main()
