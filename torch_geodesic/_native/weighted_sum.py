"""A sparse weighted sum of rows that never holds a row for each pair, forward or backward."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.index import index2ptr


@torch.library.custom_op("torch_geodesic::weighted_sum", mutates_args=())
def weighted_sum(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor, targets: int, is_sorted: bool
) -> Tensor:
    """``out[target[e]] += weight[e] * x[source[e]]``, differentiable in ``x`` to any order."""
    if x.numel() == 0 or targets == 0:
        return x.new_zeros(targets, x.size(1))
    if not is_sorted:
        target, order = target.sort(stable=True)
        source, weight = source[order], weight[order]
    first = index2ptr(target, targets)[:-1]
    return torch.nn.functional.embedding_bag(
        source, x.detach().contiguous(), first, mode="sum", per_sample_weights=weight
    )


@weighted_sum.register_fake
def _fake(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor, targets: int, is_sorted: bool
) -> Tensor:
    return x.new_empty(targets, x.size(1))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:4])
    ctx.sources = inputs[0].size(0)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    source, target, weight = ctx.saved_tensors
    return weighted_sum(grad, target, source, weight, ctx.sources, False), *(None,) * 5


weighted_sum.register_autograd(_backward, setup_context=_save)
