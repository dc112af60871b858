"""Trains for a few steps with the installed torch_geodesic, which must not be the checkout's."""

import sys
from pathlib import Path

import torch
from torch_geometric.data import Batch

import torch_geodesic
from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.models import magnet_segmentation

assert Path(torch_geodesic.__file__).is_relative_to(sys.prefix), torch_geodesic.__file__

torch.manual_seed(0)
torch.set_num_threads(2)
shapes = GeneratedParts(split="train", num_shapes=1, num_points=512, mesh_options={})
batch = Batch.from_data_list(list(shapes))
options = {"centres": [128, 32, 8], "sampler": "geodesic_fps", "propagation_metric": "geodesic"}
model = magnet_segmentation(shapes.num_classes, width=16, **options)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
losses = []
for _ in range(15):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(batch), batch.y)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
print(f"torch {torch.__version__}: the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}")
assert losses[-1] < losses[0] / 2
assert torch_geodesic.geodesic_knn_graph(batch.pos, 3, batch.batch).shape == (2, 3 * len(batch.pos))
