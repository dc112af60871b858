"""Draws ball.png: a Euclidean ball beside a geodesic one of the same centre and radius."""

from pathlib import Path

import torch

from torch_geodesic import euclidean, geodesic_radius
from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.plot import draw_ball, panels

RADIUS = 0.33

bicycle = GeneratedParts("Bicycle", split="test", num_shapes=1, num_points=12_000)[0]
pos = bicycle.pos
# The top of the front tyre, just under its mudguard.
front_tyre = (bicycle.y == 0) & (pos[:, 0] > 0)
centre = int(torch.where(front_tyre, pos[:, 1] + 0.3 * pos[:, 0], -torch.inf).argmax())

figure, axes = panels(1, 2)
figure.set_size_inches(9, 3.2)
searches = {"radius": euclidean.radius, "geodesic_radius": geodesic_radius}
for ax, (name, search) in zip(axes[0], searches.items(), strict=True):
    _, members = search(pos, pos[centre, None], RADIUS, max_num_neighbors=None)
    draw_ball(ax, pos, centre, members, azimuth=12, elevation=8, size=3)
    ax.set_title(f"{name}(r={RADIUS})", family="monospace")
figure.savefig(Path(__file__).with_name("ball.png"), dpi=110)
