"""The one search behind radius, kNN and interpolation, under either metric."""

import sys
from typing import Any, Literal, NamedTuple

from torch import Tensor

from .. import _arguments
from .._native import MAX_SIZE, SELECT, operators
from ..surface import choice
from ..surface.surface import Surface, tensors_of
from ..surface.tracked import built, source_of, untracked

Select = Literal["uniform", "nearest", "first"]
# `edge_index`, or `(edge_index, distance)` with `return_distance=True`. A union would make every
# ordinary call fail a user's type check.
Pairs = Tensor | Any


class Metric(NamedTuple):
    geodesic: bool
    surface: Surface | None = None
    tracked: bool = False  # The surface came with the points.

    def for_points(
        self, dense: Tensor, batch: Tensor | None, other: Tensor | None = None
    ) -> "Metric":
        """With the surface that the points bring, unless the caller gave one."""
        is_tracked = source_of(dense) is not None or source_of(other) is not None
        if not (self.geodesic and self.surface is None and is_tracked):
            return self
        return Metric(True, built(choice.for_points(dense, batch, None, other)), tracked=True)


EUCLIDEAN = Metric(geodesic=False)
_PLAIN = frozenset([Tensor, type(None)])


class Rule(NamedTuple):
    """Each query gets at most ``cap`` of the points nearer than ``radius``."""

    radius: float
    cap: int
    select: int


def ball(r: float, max_num_neighbors: int | None, select: str) -> Rule:
    cap = MAX_SIZE if max_num_neighbors is None else max_num_neighbors
    return Rule(
        min(_arguments.length(r, "r"), sys.float_info.max),  # An infinite radius means kNN.
        _arguments.count(cap, "max_num_neighbors"),
        _arguments.choice(select, "select", SELECT),
    )


def nearest(k: int, cosine: bool = False, least: int = 0) -> Rule:
    if cosine:
        raise ValueError(
            "cosine=True has no geodesic meaning; use torch_geodesic.euclidean.knn, which takes it"
        )
    return Rule(float("inf"), _arguments.count(k, "k", least), SELECT.index("nearest"))


def search(
    metric: Metric,
    rule: Rule,
    x: Tensor,
    y: Tensor | None,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    return_distance: bool,
    *,
    loop: bool = False,
    interpolate: bool = False,
    flip: bool = False,
) -> Pairs:
    """With ``interpolate``, the distances come back as each source's weight."""
    if type(x) is not Tensor or not {type(y), type(batch_x), type(batch_y)} <= _PLAIN:
        batches = {"batch": batch_x} if y is None else {"batch_x": batch_x, "batch_y": batch_y}
        _arguments.tensors(**batches)
        points = untracked(x, "x"), None if y is None else untracked(y, "y")
        if interpolate and y is not None:
            metric = metric.for_points(y, batch_y, x)
        else:
            metric = metric.for_points(x, batch_x, y)
        x, y = points
    pairs, distance = operators.search(
        x,
        y,
        tensors_of(metric.surface),
        batch_x,
        batch_y,
        _arguments.batch_size(batch_size),
        metric.geodesic,
        (*rule, 0 if y is not None else 1 if loop else 2, int(interpolate)),
        bool(return_distance),
        flip,
        metric.tracked,
    )
    return (pairs, distance) if return_distance else pairs


def search_graph(
    metric: Metric,
    rule: Rule,
    x: Tensor,
    batch: Tensor | None,
    loop: bool,
    flow: str,
    batch_size: int | None,
    return_distance: bool,
) -> Pairs:
    flip = bool(_arguments.choice(flow, "flow", ("target_to_source", "source_to_target")))
    return search(
        metric, rule, x, None, batch, None, batch_size, return_distance, loop=loop, flip=flip
    )
