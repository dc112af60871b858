"""Applies a layer's network to its rows: in the fused kernels, stage by stage, or by a call."""

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Module
from torch.nn.functional import dropout, linear

from ..surface.tracked import untracked
from . import _fused
from ._gathered import FEW_COLUMNS, Gathered
from ._segment_max import Segments, segment_max
from ._stages import Stage, stages_of, uses_batch


def shared_mlp(
    nn: Module,
    columns: list[Tensor],
    *,
    gathered: Gathered | None = None,
    segments: Segments | None = None,
) -> Tensor:
    """``nn([gathered, *columns])``, and then its maximum over each of the ``segments``, if any."""
    columns = [untracked(column) for column in columns]
    stages = stages_of(nn, columns if gathered is None else [gathered.x, *columns])
    if gathered is not None and (stages is None or stages[0].weight.size(1) <= FEW_COLUMNS):
        columns, gathered = [gathered.form(), *columns], None
    x = torch.cat(columns, dim=1) if len(columns) > 1 else columns[0]
    if stages is not None and _fused.accepts(stages, x, gathered):
        return _fused.run(stages, x, gathered, segments)

    promise_rows(nn, x.size(0))
    if stages is not None:
        return _run_in_torch(stages, x, gathered, segments)
    return nn(x) if segments is None else segment_max(nn(x), segments)


def promise_rows(nn: Module, count: int) -> None:
    """Batch norm asks whether it has enough rows, and a trace cannot know their number."""
    for module in nn.modules() if torch.compiler.is_compiling() else ():
        if isinstance(module, BatchNorm1d):
            least = 2 if uses_batch(module) else 1
            torch._check(count >= least, lambda: "too few rows for a compiled batch norm")


def _run_in_torch(
    stages: list[Stage], x: Tensor, gathered: Gathered | None, segments: Segments | None
) -> Tensor:
    for number, stage in enumerate(stages, 1):
        if gathered is not None and number == 1:
            x = _linear_per_point(stage, x, gathered)
        else:
            x = linear(x, stage.weight, stage.bias)
        if stage.norm is not None:
            x = stage.norm(x)
        # ReLU is monotone. After the maximum, it keeps only the winners for the backward pass.
        if number == len(stages) and segments is not None and stage.dropout == 0:
            x, segments = segment_max(x, segments), None
        if stage.relu:
            x = dropout(x.relu_(), stage.dropout, training=stage.dropout > 0)
    return x if segments is None else segment_max(x, segments)


def _linear_per_point(stage: Stage, x: Tensor, gathered: Gathered) -> Tensor:
    dtype = torch.promote_types(gathered.x.dtype, x.dtype)
    for_features, for_x = stage.weight.split([gathered.x.size(1), x.size(1)], dim=1)
    table = linear(gathered.used_points().to(dtype), for_features, stage.bias)
    return torch.addmm(table.index_select(0, gathered.rows), x.to(dtype), for_x.T)
