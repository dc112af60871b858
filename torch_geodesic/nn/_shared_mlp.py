"""Applies a layer's network to its rows, through the fused kernels where they understand it.

A stage's batch norm and ReLU are left pending, as three numbers per channel, and the next stage
applies them as it reads its input. So a stage stores one array, and the last one none if it is
plain and only its maximum is wanted.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Module

from .._native.fused_linear import Operands, fused_linear
from ._segment_max import Segments, segment_max
from ._stages import Stage, stages_of

# Up to this many feature columns, multiplying them for each pair is cheaper than a gather.
_FEW_COLUMNS = 8


class Gathered(NamedTuple):
    """``x[rows]``, not yet formed."""

    x: Tensor
    rows: Tensor

    def form(self) -> Tensor:
        # index_select has a much faster backward pass than indexing has.
        return self.x.index_select(0, self.rows)


def shared_mlp(
    nn: Module,
    columns: list[Tensor],
    *,
    gathered: Gathered | None = None,
    segments: Segments | None = None,
) -> Tensor:
    """``nn([gathered, *columns])``, and then its maximum over each of the ``segments``, if any."""
    stages = stages_of(nn, columns if gathered is None else [gathered.x, *columns])
    if gathered is not None and (stages is None or gathered.x.size(1) <= _FEW_COLUMNS):
        columns, gathered = [gathered.form(), *columns], None
    x = torch.cat(columns, dim=1) if len(columns) > 1 else columns[0]
    if stages is None:
        return nn(x) if segments is None else segment_max(nn(x), segments)

    if segments is not None and segments.order is not None:
        if gathered is not None:
            gathered = Gathered(gathered.x, gathered.rows[segments.order])
        x, segments = x.index_select(0, segments.order), Segments(segments.ptr)
    out = _run(stages, x.to(stages[0].weight.dtype), gathered, segments)
    # Under autocast the kernels still compute in float32, but the result has the usual type.
    if torch.is_autocast_enabled("cpu") and out.dtype == torch.float32:
        return out.to(torch.get_autocast_dtype("cpu"))
    return out


def _run(
    stages: list[Stage], x: Tensor, gathered: Gathered | None, segments: Segments | None
) -> Tensor:
    pending = None
    for number, stage in enumerate(stages, 1):
        is_last = number == len(stages)
        if is_last and segments is not None and stage.dropout == 0:
            return _pooled(stage, x, pending, gathered, segments.ptr)
        if is_last or stage.dropout != 0:
            x, _ = fused_linear(_operands(stage, x, pending, gathered))
            x, pending = _finish(stage, x), None
        else:
            operands = _operands(stage, x, pending, gathered)
            x, moments = fused_linear(operands, _uses_batch(stage.norm))
            pending = _activation(stage, moments, x.size(0))
        gathered = None
    return x if segments is None else segment_max(x, segments)


def _operands(
    stage: Stage, x: Tensor, pending: Tensor | None, gathered: Gathered | None
) -> Operands:
    if gathered is None:
        return Operands(x, pending, stage.weight, stage.bias)
    # Features are multiplied once per point. Offsets stay per pair: as a difference of two
    # products they would lose their precision far from the origin.
    for_features, for_rest = stage.weight.split([gathered.x.size(1), x.size(1)], dim=1)
    table, _ = fused_linear(Operands(gathered.x.to(x.dtype), None, for_features, stage.bias))
    return Operands(x, pending, for_rest, None, table, gathered.rows)


def _finish(stage: Stage, y: Tensor) -> Tensor:
    """The rest of a stage in plain torch, which draws the dropout that the network would."""
    if stage.norm is not None:
        y = stage.norm(y)
    return torch.nn.functional.dropout(y.relu_() if stage.relu else y, stage.dropout)


def _pooled(
    stage: Stage, x: Tensor, pending: Tensor | None, gathered: Gathered | None, ptr: Tensor
) -> Tensor:
    """The last stage and the maximum. Batch norm and ReLU are monotone, so they can come after."""
    sign = None
    if stage.norm is not None and stage.norm.weight is not None:
        # A channel with a negative scale needs its minimum, which is minus the maximum of -y.
        sign = torch.where(stage.norm.weight < 0, -1, 1)
        bias = None if stage.bias is None else stage.bias * sign
        stage = stage._replace(weight=stage.weight * sign[:, None], bias=bias)
    operands = _operands(stage, x, pending, gathered)._replace(ptr=ptr)
    out, moments = fused_linear(operands, _uses_batch(stage.norm))
    if not stage.relu:
        return out
    if sign is not None:
        out, moments = out * sign, torch.cat([moments[:1] * sign, moments[1:]])
    mean, scale, shift = _activation(stage, moments, x.size(0))
    out = torch.addcmul(shift, out - mean, scale)
    return out.masked_fill_((ptr.diff() == 0)[:, None], 0).relu_()


def _uses_batch(norm: BatchNorm1d | None) -> bool:
    return norm is not None and (norm.training or norm.running_mean is None)


def _activation(stage: Stage, moments: Tensor, count: int) -> Tensor:
    """The mean, scale and shift of the stage's batch norm, whose running statistics it updates."""
    norm, zeros = stage.norm, stage.weight.new_zeros(stage.weight.size(0))
    if norm is None:
        return torch.stack([zeros, zeros + 1, zeros])
    mean, variance = moments if _uses_batch(norm) else (norm.running_mean, norm.running_var)
    assert mean is not None and variance is not None
    if norm.training and norm.track_running_stats:
        _track(norm, mean.detach(), variance.detach(), count)
    scale = (variance + norm.eps).rsqrt()
    if norm.weight is not None:
        scale = scale * norm.weight
    return torch.stack([mean, scale, zeros if norm.bias is None else norm.bias])


def _track(norm: BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    share: Tensor | float = norm.momentum or 0.0
    if norm.num_batches_tracked is not None:
        norm.num_batches_tracked.add_(1)
        if norm.momentum is None:
            share = 1 / norm.num_batches_tracked.to(mean.dtype)
    if norm.running_mean is not None and norm.running_var is not None:
        # As a tensor, the count needs no branch that torch.compile would have to decide.
        rows = mean.new_full((), count)
        share = rows.clamp(max=1) * share
        norm.running_mean.lerp_(mean, share)
        norm.running_var.lerp_(variance * rows / (rows - 1), share)
