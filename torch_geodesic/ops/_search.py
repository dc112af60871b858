"""The one search behind radius, kNN and interpolation, under either metric."""

from typing import Any, Literal, NamedTuple

from torch import Tensor

from .. import _arguments, _native
from .._native import MAX_SIZE, SELECT, Kind, Loop, Search, operators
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
_FLIPS = {"target_to_source": False, "source_to_target": True}
_PLAIN = frozenset([Tensor, type(None)])


def ball(r: float, max_num_neighbors: int | None, select: str) -> Search:
    cap = MAX_SIZE if max_num_neighbors is None else max_num_neighbors
    return Search(
        _arguments.length(r, "r"),
        _arguments.count(cap, "max_num_neighbors"),
        _arguments.choice(select, "select", SELECT),
        Loop.BIPARTITE,
        Kind.BALL,
    )


def nearest(k: int, cosine: bool = False, kind: Kind = Kind.KNN) -> Search:
    if cosine:
        raise ValueError(
            "cosine=True has no geodesic meaning; use torch_geodesic.euclidean.knn, which takes it"
        )
    cap = _arguments.count(k, "k", least=1 if kind is Kind.INTERPOLATION else 0)
    return Search(float("inf"), cap, _native.Select.NEAREST, Loop.BIPARTITE, kind)


def search(
    metric: Metric,
    rule: Search,
    x: Tensor,
    y: Tensor | None,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    return_distance: bool,
    *,
    flip: bool = False,
) -> Pairs:
    """In interpolation, the distances come back as each source's weight."""
    if type(x) is not Tensor or not {type(y), type(batch_x), type(batch_y)} <= _PLAIN:
        batches = {"batch": batch_x} if y is None else {"batch_x": batch_x, "batch_y": batch_y}
        _arguments.tensors(**batches)
        points = untracked(x, "x"), None if y is None else untracked(y, "y")
        if rule.kind is Kind.INTERPOLATION and y is not None:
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
        rule,
        bool(return_distance),
        flip,
        metric.tracked,
    )
    return (pairs, distance) if return_distance else pairs


def search_graph(
    metric: Metric,
    rule: Search,
    x: Tensor,
    batch: Tensor | None,
    loop: bool,
    flow: str,
    batch_size: int | None,
    return_distance: bool,
) -> Pairs:
    flip = _arguments.choice(flow, "flow", _FLIPS)
    rule = Search(rule.radius, rule.cap, rule.select, Loop.KEEP if loop else Loop.DROP, rule.kind)
    return search(metric, rule, x, None, batch, None, batch_size, return_distance, flip=flip)
