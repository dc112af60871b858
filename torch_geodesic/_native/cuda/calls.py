"""The functions of ``cpu.py`` on CUDA: each checks its input, and then runs its launches."""

from collections.abc import Sequence

from torch import Tensor

from .. import cuda
from ..records import Cloud, CloudOptions, Graph, Kind, Plan, Points, Search

chords, distance = cuda.chords, cuda.distance


def clouds(sides: Sequence[Points]) -> list[Cloud]:
    return cuda.prepare(sides, None, None, 0).clouds


def neighbor_graph(sides: Sequence[Points], options: CloudOptions) -> Graph:
    graph = cuda.prepare(sides, None, options, 0).graph
    assert graph is not None
    return graph


def search(
    sides: Sequence[Points],
    batch_size: int | None,
    surface: Graph | CloudOptions | None,
    rule: Search,
    with_distance: bool,
    flip: bool,
) -> list[Tensor]:
    inputs = cuda.prepare(sides, batch_size, surface, 1 if rule.kind is Kind.INTERPOLATION else 0)
    pairs, distances = cuda.search(inputs, rule, with_distance, flip)
    return [pairs, distances] if with_distance else [pairs]


def sample(
    sides: Sequence[Points],
    batch_size: int | None,
    surface: Graph | CloudOptions | None,
    plan: Plan,
) -> Tensor:
    inputs = cuda.prepare(sides, batch_size, surface, 0)
    return cuda.sample(inputs, *plan(inputs.clouds[0].ptr))
