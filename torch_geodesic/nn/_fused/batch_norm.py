"""Batch norm as three numbers per channel, for the fused kernels to apply."""

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.nn import BatchNorm1d

from .._stages import uses_batch
from .linear import Operands


def coefficients(norm: BatchNorm1d, moments: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, scale and shift for ``count`` rows. It updates the running statistics."""
    if uses_batch(norm) and guard_or_false(count == 1):
        raise ValueError("Expected more than 1 value per channel when training, got 1")
    mean, variance = moments if uses_batch(norm) else (norm.running_mean, norm.running_var)
    assert mean is not None and variance is not None
    if norm.training and norm.track_running_stats:
        _track(norm, mean.detach(), variance.detach(), count)
    scale = (variance + norm.eps).rsqrt()
    if norm.weight is not None:
        scale = scale * norm.weight
    return mean, scale, torch.zeros_like(mean) if norm.bias is None else norm.bias


def _track(norm: BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    share: Tensor | float = norm.momentum or 0.0
    if norm.num_batches_tracked is not None:
        norm.num_batches_tracked.add_(1)
        if norm.momentum is None:
            share = 1 / norm.num_batches_tracked.to(mean.dtype)
    if norm.running_mean is not None and norm.running_var is not None:
        # No rows change nothing. As a tensor, the count needs no branch that would stop a trace.
        rows = mean.new_ones(()) * count
        share = rows.clamp(max=1) * share
        norm.running_mean.lerp_(mean, share)
        norm.running_var.lerp_(variance * rows / (rows - 1).clamp(min=1), share)


def stem_moments(operands: Operands) -> Tensor:
    """The mean and variance of ``x @ stem.T + table[rows]``, which is never formed.

    They follow from the covariance of the few columns of ``x``, and from sums over each entry's
    rows. Terms of a variance can cancel, so the covariance is in float64.
    """
    x, stem, table, rows = operands.x, operands.stem, operands.table, operands.rows
    assert stem is not None
    count = (x.new_ones((), dtype=torch.float64) * x.size(0)).clamp(min=1)
    columns, weight = x.double(), stem.double()
    centre = columns.sum(dim=0) / count
    columns = columns - centre
    mean = weight @ centre
    variance = (weight @ (columns.T @ columns) * weight).sum(dim=1) / count
    if table is not None and rows is not None:
        uses = x.new_zeros(table.size(0)).index_add_(0, rows, x.new_ones(()).expand(x.size(0)))
        sums = columns.new_zeros(x.size(1), table.size(0)).index_add_(1, rows, columns.T)
        sums = sums.T.to(table.dtype).contiguous()  # no stride that a trace cannot know
        table_mean = table.T @ uses / count
        table = table - table_mean
        with_columns = (sums.T @ table * stem.T).sum(dim=0)
        mean = mean + table_mean
        variance = variance + (table.square().T @ uses + 2 * with_columns) / count
    return torch.stack([mean, variance.clamp(min=0)]).to(x.dtype)
