"""A network's stages as a chain of fused linear layers.

A stage's batch norm, ReLU and dropout are left pending, and the next stage applies them as it reads
its input. So a stage stores one array. A first stage with few columns per row stores none, nor does
a plain last stage of which only the maximum is wanted.
"""

import torch
from torch import Tensor

from .._gathered import FEW_COLUMNS, Gathered
from .._segment_max import Segments
from .._stages import Stage, uses_batch
from .batch_norm import coefficients, stem_moments
from .linear import Operands, fused_linear


def accepts(stages: list[Stage], x: Tensor, gathered: Gathered | None) -> bool:
    """Whether everything is on the CPU, in one type that the kernels compute in."""
    features = x if gathered is None else gathered.x
    dtype = torch.promote_types(x.dtype, features.dtype)
    if torch.is_autocast_enabled("cpu") and dtype in (torch.bfloat16, torch.float16):
        dtype = torch.float32
    if not (x.is_cpu and features.is_cpu and dtype in (torch.float32, torch.float64)):
        return False
    return all(t.is_cpu and t.dtype == dtype for stage in stages for t in stage.tensors())


def run(
    stages: list[Stage], x: Tensor, gathered: Gathered | None, segments: Segments | None
) -> Tensor:
    if segments is not None and segments.order is not None:
        if gathered is not None:
            gathered = Gathered(gathered.x, gathered.rows[segments.order])
        x, segments = x.index_select(0, segments.order), Segments(segments.ptr)
    with torch.autocast("cpu", enabled=False):
        ptr = None if segments is None else segments.ptr
        out = _run_stages(stages, x.to(stages[0].weight.dtype), gathered, ptr)
    # Under autocast the kernels still compute in float32, but the result has the usual type.
    if torch.is_autocast_enabled("cpu") and out.dtype == torch.float32:
        return out.to(torch.get_autocast_dtype("cpu"))
    return out


def _run_stages(
    stages: list[Stage], x: Tensor, gathered: Gathered | None, ptr: Tensor | None
) -> Tensor:
    pending = Operands(x)
    if gathered is not None or x.size(1) <= FEW_COLUMNS:
        pending, stages = _as_stem(stages[0], x, gathered), stages[1:]
    for number, stage in enumerate(stages, 1):
        operands = pending._replace(weight=stage.weight, bias=stage.bias)
        if not stage.relu:
            return fused_linear(operands._replace(ptr=ptr))[0]
        if number == len(stages) and ptr is not None and stage.dropout == 0:
            return _pool_and_activate(stage, operands, ptr)
        y, moments = fused_linear(operands, uses_batch(stage.norm))
        pending = _with_activation(stage, Operands(y), moments)
    return fused_linear(pending._replace(ptr=ptr))[0]


def _as_stem(stage: Stage, x: Tensor, gathered: Gathered | None) -> Operands:
    """A first stage so cheap for each row that computing it twice beats storing it."""
    pending = Operands(x, stage.weight)
    if gathered is not None:
        # Features are multiplied once per point. Offsets stay per pair: as a difference of two
        # products they would lose their precision far from the origin.
        for_features, stem = stage.weight.split([gathered.x.size(1), x.size(1)], dim=1)
        table, _ = fused_linear(Operands(gathered.used_points().to(x.dtype), weight=for_features))
        pending = Operands(x, stem, table, rows=gathered.rows)
    if not stage.relu:
        return pending._replace(bias=stage.bias)
    moments = x.new_empty(0, stage.weight.size(0))
    if uses_batch(stage.norm):
        moments = stem_moments(pending)
    return _with_activation(stage, pending, moments, missing_bias=stage.bias)


def _with_activation(
    stage: Stage, pending: Operands, moments: Tensor, missing_bias: Tensor | None = None
) -> Operands:
    """Leaves the stage's norm, ReLU and dropout pending. A bias only moves the mean."""
    offset = pending.x.new_zeros(stage.weight.size(0)) if missing_bias is None else missing_bias
    if stage.norm is None:
        mean, scale, shift = (
            torch.zeros_like(offset),
            torch.ones_like(offset),
            torch.zeros_like(offset),
        )
    else:
        moments = torch.cat([moments[:1] + offset, moments[1:]])
        mean, scale, shift = coefficients(stage.norm, moments, pending.x.size(0))
    if stage.dropout > 0:
        scale, shift = scale / (1 - stage.dropout), shift / (1 - stage.dropout)
        pending = pending._replace(
            seed=torch.randint(2**62, (), device="cpu"), dropout=stage.dropout
        )
    return pending._replace(activation=torch.stack([mean - offset, scale, shift]))


def _pool_and_activate(stage: Stage, operands: Operands, ptr: Tensor) -> Tensor:
    """The last stage and the maximum. Batch norm and ReLU are monotone, so they can come after."""
    if stage.norm is None:
        return fused_linear(operands._replace(ptr=ptr))[0].relu()
    # A channel with a negative scale needs its minimum, which is minus the maximum of -y.
    sign = stage.weight.new_ones(stage.weight.size(0))
    if stage.norm.weight is not None:
        sign = sign.masked_fill(stage.norm.weight < 0, -1)
    bias = None if stage.bias is None else stage.bias * sign
    operands = operands._replace(weight=stage.weight * sign[:, None], bias=bias, ptr=ptr)
    out, moments = fused_linear(operands, uses_batch(stage.norm))
    moments = torch.cat([moments[:1] * sign, moments[1:]])
    mean, scale, shift = coefficients(stage.norm, moments, operands.x.size(0))
    out = torch.addcmul(shift, out - mean * sign, scale * sign)
    return out.masked_fill_((ptr.diff() == 0)[:, None], 0).relu_()
