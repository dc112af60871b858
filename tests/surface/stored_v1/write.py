"""Wrote the files beside it, with version 0.2.0. A later version would write another format."""

from pathlib import Path

import torch
import trimesh
from torch_geometric.data import Batch, Data, InMemoryDataset

from torch_geodesic import Surface, geodesic_distance
from torch_geodesic.transforms import SampleSurfacePoints, SurfaceFromMesh, SurfaceFromPoints


def data_of(mesh):
    return Data(pos=torch.tensor(mesh.vertices).float(), face=torch.tensor(mesh.faces).t())


if __name__ == "__main__":
    torch.manual_seed(0)
    shapes = [
        SurfaceFromMesh(remove_faces=True)(data_of(trimesh.creation.icosahedron())),
        SampleSurfacePoints(30)(data_of(trimesh.creation.box([2, 2, 0.01]))),
        SurfaceFromPoints(k=4)(Data(pos=torch.rand(20, 3))),
    ]
    distances = [
        geodesic_distance(Surface.from_data(shape), torch.arange(shape.num_nodes))
        for shape in shapes
    ]
    folder = Path(__file__).parent
    InMemoryDataset.save(shapes, str(folder / "data_set.pt"))
    torch.save(Batch.from_data_list(shapes).to_dict(), folder / "batch.pt")
    torch.save(distances, folder / "distances.pt")
    torch.save(Surface.from_data(shapes[0]), folder / "surface.pt")
