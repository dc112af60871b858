"""Pictures of point clouds. Needs matplotlib, which the ``examples`` extra installs.

Figures are made without pyplot, so they need no display: call ``savefig`` on them.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from torch import Tensor

from . import _arguments

__all__ = ["draw_ball", "draw_cloud", "panels", "plot_segmentation"]

_PANEL_INCHES = 3.0


def panels(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    """A figure of square panels, and their axes as ``[rows, columns]``."""
    figure = Figure(figsize=(_PANEL_INCHES * columns, _PANEL_INCHES * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def draw_cloud(
    ax: Axes,
    pos: Tensor,
    color: Any = "silver",
    *,
    marked: Tensor | None = None,
    up: str = "y",
    azimuth: float = 35.0,
    elevation: float = 20.0,
    size: float | None = None,
) -> None:
    """Draws a cloud in parallel projection, near points over far ones.

    Args:
        ax: Ordinary two-dimensional axes.
        pos: ``[N, 3]`` points.
        color: One matplotlib colour, or one per point.
        marked: Indices of points to draw as black dots over all others, such as samples.
        up: The axis that points up: ``"x"``, ``"y"`` or ``"z"``.
        azimuth: Degrees that the camera has moved around that axis.
        elevation: Degrees that the camera is above the horizon.
        size: A dot's area in square points. By default, the more dots the smaller.
    """
    _arguments.tensors(pos=pos, marked=marked)
    if pos.dim() != 2 or pos.size(1) != 3:
        raise ValueError(f"pos must have shape [N, 3]; got {list(pos.shape)}")
    view = _project(pos, up, azimuth, elevation)
    order = np.argsort(view[:, 2])
    colors = np.broadcast_to(to_rgba_array(color), (len(view), 4))
    size = min(20.0, 12_000 / max(len(view), 1)) if size is None else size
    ax.scatter(view[order, 0], view[order, 1], c=colors[order], s=size, linewidths=0)
    if marked is not None:
        dots = view[marked.reshape(-1).cpu().numpy()]
        ax.scatter(dots[:, 0], dots[:, 1], c="black", s=30, edgecolors="white", linewidths=0.8)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()


def draw_ball(ax: Axes, pos: Tensor, centre: int, members: Tensor, **view: Any) -> None:
    """Draws ``pos [N, 3]`` in grey, the points ``members`` in colour, and ``centre`` as a dot.

    Other keywords are those of :func:`draw_cloud`.
    """
    _arguments.tensors(members=members)
    inside = np.isin(np.arange(len(pos)), members.cpu().numpy())
    color = np.where(inside[:, None], to_rgba_array("tab:red"), to_rgba_array("silver", 0.5))
    draw_cloud(ax, pos, color, marked=torch.tensor(centre), **view)


def plot_segmentation(
    pos: Sequence[Tensor],
    truth: Sequence[Tensor],
    prediction: Sequence[Tensor],
    titles: Sequence[str],
    **view: Any,
) -> Figure:
    """A figure with each shape's true parts beside its predicted ones, two shapes to a row.

    Args:
        pos: Each shape's points, ``[N, 3]``.
        truth: Each shape's part ids, ``[N]``.
        prediction: The same, as predicted.
        titles: Each shape's caption.
        **view: Keywords of :func:`draw_cloud`.
    """
    if not len(pos) == len(truth) == len(prediction) == len(titles) > 0:
        raise ValueError("pos, truth, prediction and titles need one entry per shape, at least one")
    figure, axes = panels(math.ceil(len(pos) / 2), 2 * min(len(pos), 2))
    for ax in axes.flat:
        ax.set_axis_off()
    palette = colormaps["tab10"]
    for i, title in enumerate(titles):
        # A category's part ids are consecutive, so up to ten of them get different colours.
        for j, (name, parts) in enumerate([("truth", truth[i]), ("prediction", prediction[i])]):
            _arguments.tensor(parts, f"{name}[{i}]")
            ax = axes.flat[2 * i + j]
            draw_cloud(ax, pos[i], palette(parts.cpu().numpy() % palette.N), **view)
            ax.set_title(f"{title}: {name}", fontsize=10)
    return figure


def _project(pos: Tensor, up: str, azimuth: float, elevation: float) -> np.ndarray:
    """``[N, 3]`` coordinates to the camera's right, upwards, and towards the camera."""
    if up not in ("x", "y", "z"):
        raise ValueError(f"up must be 'x', 'y' or 'z'; got {up!r}")
    # Rolling the axes, unlike swapping two, does not mirror the shape.
    x, y, z = np.roll(pos.detach().cpu().double().numpy(), 1 - "xyz".index(up), axis=1).T
    a, e = math.radians(azimuth), math.radians(elevation)
    right, front = x * math.cos(a) - z * math.sin(a), x * math.sin(a) + z * math.cos(a)
    return np.column_stack(
        [right, y * math.cos(e) - front * math.sin(e), y * math.sin(e) + front * math.cos(e)]
    )
