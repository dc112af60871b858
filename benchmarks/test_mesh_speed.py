"""Mesh surfaces on the CPU, from arrays in memory to the result."""

import subprocess
import sys
import time

import gdist
import igl
import igl.copyleft.cgal
import numpy as np
import pytest
import torch
import trimesh
from mesh_inputs import CAD, blob, clean, soups, welded
from scipy.sparse import csr_array
from scipy.spatial import cKDTree
from torch_geometric.data import Batch, Data

from torch_geodesic import Surface, geodesic_radius_graph
from torch_geodesic.transforms import SampleSurfacePoints

OURS = [("torch_geodesic", 2), ("torch_geodesic", 1)]


@pytest.mark.parametrize(("contender", "threads"), [*OURS, ("gdist", 1)])
@pytest.mark.parametrize("name", ["hand", "koala"])
def test_all_balls(race, data, name, contender, threads):
    """Balls of about 200 vertices. gdist takes minutes on the koala's 50,000."""
    mesh = clean(data, name)[0] if data else welded(blob(4 if name == "hand" else 5))
    r = np.sqrt(200 * mesh.shape.area / len(mesh.vertices) / np.pi)
    (pos, face), triangles = mesh.tensors, mesh.triangles.astype(np.int32)

    def ours():
        options = {"max_num_neighbors": None, "return_distance": True}
        return len(
            geodesic_radius_graph(pos, r, surface=Surface.from_mesh(pos, face), **options)[1]
        )

    def peer():
        return gdist.local_gdist_matrix(mesh.vertices, triangles, max_distance=r).nnz

    call, rounds = (peer, 1) if contender == "gdist" else (ours, 3)
    case = f"all balls of {len(pos)} vertices, build included"
    pairs = race(case, contender, call, target=20, threads=threads, rounds=rounds)
    assert 180 < pairs / len(pos) < 250


@pytest.mark.parametrize("on_points", [False, True], ids=["vertices", "points"])
@pytest.mark.parametrize("name", CAD)
def test_strips_take_about_linear_time(name, on_points, capsys):
    seconds = []
    for strips in (1000, 10_000):
        mesh = CAD[name](strips)
        points = torch.tensor(mesh.sample()[0]) if on_points else None
        start = time.process_time()
        Surface.from_mesh(*mesh.tensors, points=points)
        seconds.append(time.process_time() - start)
    with capsys.disabled():
        print(
            f"\n{name}: {seconds[0]:.2f} s for 1,000 strips, {seconds[1]:.2f} s for 10,000", end=" "
        )
    assert seconds[1] < 25 * seconds[0]


def thesis_steps(mesh):
    """Stops at the graph and each point's vertex: bridging and searching it are not charged."""
    points, _ = mesh.sample()
    vertices, triangles, *_ = igl.remove_unreferenced(*mesh)
    vertices, _, _, triangles = igl.remove_duplicate_vertices(vertices, triangles, 0.0)
    vertices, triangles, *_, same = igl.copyleft.cgal.remesh_self_intersections(vertices, triangles)
    vertices, triangles, *_ = igl.remove_unreferenced(vertices, same[triangles])
    radius = np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    vertices, triangles = trimesh.remesh.subdivide_to_size(vertices, triangles, 0.05 * radius, 30)
    a, b = trimesh.geometry.faces_to_edges(triangles).T
    length = np.linalg.norm(vertices[a] - vertices[b], axis=1)
    return csr_array((length, (a, b)), shape=(len(vertices),) * 2), cKDTree(vertices).query(points)


def sampled(mesh):
    pos, face = mesh.tensors
    return SampleSurfacePoints(1024, seed=0)(Data(pos=pos.float(), face=face))


@pytest.fixture(scope="module")
def seconds_per_mesh():
    return {}


@pytest.mark.parametrize(("contender", "threads"), [*OURS, ("libigl", 2)])
def test_soups_to_points(race, data, contender, threads, seconds_per_mesh, capsys):
    meshes = soups(data, step=5)
    each, rounds = (thesis_steps, 1) if contender == "libigl" else (sampled, 2)

    def run():
        clock = [time.perf_counter()]
        for mesh in meshes:
            each(mesh)
            clock.append(time.perf_counter())
        return np.diff(clock)

    case = f"{len(meshes)} CAD meshes to 1,024 points with their surface"
    seconds = race(case, contender, run, target=3, threads=threads, rounds=rounds)
    seconds_per_mesh[contender, threads] = seconds
    # A few slow meshes make up most of the total, so the ratios are also given mesh by mesh.
    if contender == "libigl" and OURS[0] in seconds_per_mesh:
        ours = seconds_per_mesh[OURS[0]]
        with capsys.disabled():
            print(
                f"\nmedian mesh: ours {1e3 * np.median(ours):.0f} ms, libigl "
                f"{1e3 * np.median(seconds):.0f} ms; ratio median {np.median(seconds / ours):.1f}, "
                f"least {(seconds / ours).min():.1f}"
            )


@pytest.mark.parametrize(("contender", "threads"), [*OURS, ("from_points", 2)])
def test_stored_batch(race, data, contender, threads):
    shapes = [sampled(mesh) for mesh in soups(data, step=5)[:32]]
    batch = Batch.from_data_list((shapes * 32)[:32])
    calls = {
        "torch_geodesic": lambda: Surface.from_data(batch),
        "from_points": lambda: Surface.from_points(batch.pos, batch.batch),
    }
    race("from_data, 32 stored surfaces", contender, calls[contender], threads=threads)


# A process of its own, since workers count the memory of the one that forks them.
READ_MODELNET = """
import resource, sys, time
from torch_geodesic.datasets import ModelNet
start = time.monotonic()
count = sum(len(ModelNet(sys.argv[1], split=split, num_workers=2)) for split in ("train", "test"))
print(count, time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_modelnet_memory(data, capsys):
    """The peak of the largest worker, torch included."""
    if data is None:
        pytest.skip("needs --data")
    command = [sys.executable, "-c", READ_MODELNET, data / "modelnet10_meshes.zip"]
    count, seconds, peak = subprocess.run(command, check=True, capture_output=True).stdout.split()
    peak = int(peak) * (1 if sys.platform == "darwin" else 1024)
    with capsys.disabled():
        print(f"\n{int(count)} meshes in {float(seconds):.1f} s, {peak / 1e6:.0f} MB", end=" ")
    assert peak < 1e9
