"""Draws Euclidean and geodesic balls and samples side by side, on a mesh or a cloud.

python examples/neighbourhoods.py [FILE] --out neighbourhoods.png
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from matplotlib import colormaps
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import FixedPoints

from torch_geodesic import Surface, euclidean, geodesic_fps, geodesic_knn, geodesic_radius
from torch_geodesic.io import read_shape
from torch_geodesic.plot import draw_ball, draw_cloud, panels
from torch_geodesic.transforms import SampleSurfacePoints


def rolled_sheet() -> Data:
    """A strip rolled up so that its turns are close in space and far apart along it."""
    angle = torch.linspace(1.5, 17, 200)
    spiral = torch.stack([angle * angle.cos(), angle * angle.sin(), 0 * angle], dim=1)
    pos = torch.cat([spiral, spiral + torch.tensor([0, 0, 4])])
    i = torch.arange(199)
    face = torch.cat([torch.stack([i, i + 1, i + 200]), torch.stack([i + 1, i + 201, i + 200])], 1)
    return Data(pos=pos, face=face)


def telling_centre(pos: Tensor, surface: Surface, r: float) -> int:
    """Of a few hundred points, the one whose two balls differ the most."""
    tried = torch.randperm(len(pos))[:300]
    straight, _ = euclidean.radius(pos, pos[tried], r, max_num_neighbors=None)
    along, _ = geodesic_radius(pos, pos[tried], r, max_num_neighbors=None, surface=surface)
    return int(tried[(straight.bincount() - along.bincount()).argmax()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", help="a mesh, a cloud or a table of points")
    parser.add_argument("--out", type=Path, default=Path("neighbourhoods.png"))
    parser.add_argument("--radius", type=float, default=0.45, help="as a share of the shape's")
    parser.add_argument("--points", type=int, default=8000, help="how many to draw")
    parser.add_argument("--samples", type=int, default=10, help="how many farthest points")
    parser.add_argument("--up", choices=["x", "y", "z"], default="y")
    args = parser.parse_args()
    if not (args.radius > 0 and args.points > 0 and args.samples > 0):
        parser.error("--radius, --points and --samples must be above 0")

    torch.manual_seed(0)
    try:
        # Scans are often far from the origin, where float32 would be too coarse.
        data = rolled_sheet() if args.file is None else read_shape(args.file, torch.float64)
        if "face" in data:
            data = SampleSurfacePoints(args.points)(data)
        elif data.num_nodes > args.points:
            data = FixedPoints(args.points, replace=False)(data)
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: {error}") from error
    pos, surface = data.pos, Surface.from_data(data)
    r = args.radius * (float((pos - pos.mean(dim=0)).norm(dim=1).max()) or 1)
    centre = telling_centre(pos, surface, r)

    figure, axes = panels(2, 2)
    metrics: dict[str, Any] = {
        "Euclidean": (euclidean.radius, euclidean.fps, euclidean.knn, {}),
        "Geodesic": (geodesic_radius, geodesic_fps, geodesic_knn, {"surface": surface}),
    }
    for (top, bottom), (name, (radius, fps, knn, on)) in zip(axes.T, metrics.items(), strict=True):
        _, ball = radius(pos, pos[centre, None], r, max_num_neighbors=None, **on)
        draw_ball(top, pos, centre, ball, up=args.up)
        top.set_title(f"{name} ball: {len(ball)} points")
        print(top.get_title())

        samples = fps(pos, num_samples=args.samples, random_start=False, **on)
        point, owner = knn(pos[samples], pos, 1, **on)
        color = torch.full((len(pos), 4), 0.75, dtype=torch.float64)  # grey if it reaches none
        color[point] = torch.tensor(colormaps["tab10"](owner.numpy() % 10))
        draw_cloud(bottom, pos, color.numpy(), marked=samples, up=args.up)
        bottom.set_title(f"{name} samples and cells")

    args.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.out, dpi=150)
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    main()
