"""PointNet++ with geodesic neighbourhoods, in one file of plain PyTorch.

It learns to label the parts of the built-in bicycles, chairs, lamps and mugs:

    python examples/pointnet2.py
    python examples/pointnet2.py --metric euclidean    # the same network with ordinary balls
"""

import argparse

import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP

from torch_geodesic import Surface
from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.metrics import mask_parts, shape_iou
from torch_geodesic.nn import FPModule, GeodesicSAModule, GlobalSAModule
from torch_geodesic.transforms import SurfaceFromPoints

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--epochs", type=int, default=15)
parser.add_argument("--points", type=int, default=1024, help="per shape")
parser.add_argument("--metric", choices=["geodesic", "euclidean"], default="geodesic")
args = parser.parse_args()

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

# Each cloud's surface is estimated once and stored on it. It follows the points as they are scaled.
shared: dict = {"num_points": args.points, "num_shapes": 32, "pre_transform": SurfaceFromPoints()}
train_set = GeneratedParts(split="train", transform=T.RandomScale((0.9, 1.1)), **shared)
test_set = GeneratedParts(split="test", **shared)
train_loader = DataLoader(train_set, batch_size=4, shuffle=True)
test_loader = DataLoader(test_set, batch_size=16)


class Net(torch.nn.Module):
    def __init__(self, num_parts: int, metric: str) -> None:
        super().__init__()
        # Going down, a share of the points each sum up their ball, from its features and offsets.
        balls: dict = {"max_num_neighbors": 32, "metric": metric, "normalize": True}
        self.down1 = GeodesicSAModule(0.25, 0.2, MLP([3, 32, 64]), **balls)
        self.down2 = GeodesicSAModule(0.25, 0.4, MLP([64 + 3, 64, 128]), **balls)
        self.pool = GlobalSAModule(MLP([128 + 3, 128, 256]))
        # Going up, each point joins its nearest coarser points' features to those it had before.
        self.up3 = FPModule(1, MLP([256 + 128, 128, 128]), metric="euclidean")
        self.up2 = FPModule(3, MLP([128 + 64, 128, 64]), metric=metric)
        self.up1 = FPModule(3, MLP([64 + 3, 64, 64]), metric=metric)
        self.head = MLP([64, 64, num_parts])

    def forward(self, data: Batch) -> Tensor:
        # Tracked points carry their surface, so the sparse levels measure on the whole shape too.
        pos = Surface.from_data(data).track(data.pos)
        level1 = self.down1(None, pos, data.batch)  # Each level is (x, pos, batch).
        level2 = self.down2(*level1)
        level = self.up3(*self.pool(*level2), *level2)
        level = self.up2(*level, *level1)
        x, _, _ = self.up1(*level, data.pos, pos, data.batch)
        return self.head(x)


model = Net(train_set.num_classes, args.metric).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.005)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)


def train() -> float:
    """One epoch. Returns the mean loss."""
    model.train()
    total = 0.0
    for data in train_loader:
        data = data.to(device)
        optimizer.zero_grad()
        loss = F.cross_entropy(model(data), data.y)
        loss.backward()
        optimizer.step()
        total += loss.item()
    schedule.step()
    return total / len(train_loader)


@torch.no_grad()
def test() -> float:
    """The mean intersection over union of the test shapes, each over its own category's parts."""
    model.eval()
    ious = []
    for data in test_loader:
        data = data.to(device)
        parts = data.batch, data.category, test_set.y_mask
        pred = mask_parts(model(data), *parts).argmax(dim=1)
        ious.append(shape_iou(pred, data.y, *parts))
    return torch.cat(ious).mean().item()


for epoch in range(1, args.epochs + 1):
    print(f"epoch {epoch}: loss {train():.3f}  test mIoU {test():.3f}")
