"""One linear layer with the activation before it and the reductions after it, on the CPU.

``csrc/cpu/fused_linear.h`` states what it computes, and :func:`reference` is the same in torch.
The moments are differentiable, so autograd assembles batch norm's gradient from those of two
neighbouring layers.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import cpu

Quartet = tuple[Tensor, Tensor, Tensor, Tensor]


class Operands(NamedTuple):
    x: Tensor
    activation: Tensor | None
    weight: Tensor
    bias: Tensor | None = None
    table: Tensor | None = None
    rows: Tensor | None = None  # The row of `table` for each row of `x`.
    ptr: Tensor | None = None


def fused_linear(operands: Operands, with_moments: bool = False) -> tuple[Tensor, Tensor]:
    """``y``, or its maximum per segment if there is a ``ptr``, and ``[2, C]`` moments if asked."""
    return _forward(*operands, with_moments)[:2]


def reference(operands: Operands, winner: Tensor) -> tuple[Tensor, Tensor]:
    """The same results, differentiable to any order, once the maxima's rows are known."""
    x, activation, weight, bias, table, rows, ptr = operands
    if activation is not None:
        x = ((x - activation[0]) * activation[1] + activation[2]).relu()
    with torch.autocast("cpu", enabled=False):
        y = torch.nn.functional.linear(x, weight, bias)
    if table is not None and rows is not None:
        y = y + table.index_select(0, rows)
    count = max(y.size(0), 1)
    mean = y.sum(dim=0) / count
    moments = torch.stack([mean, (y - mean).square().sum(dim=0) / count])
    if ptr is not None:
        # An empty segment takes an extra row of zeros.
        first = ptr[:-1].masked_fill(ptr.diff() == 0, y.size(0))
        y = torch.nn.functional.pad(y, (0, 0, 0, 1)).gather(0, first[:, None] + winner)
    return y, moments


def _check(operands: Operands, with_moments: bool) -> None:
    """The kernels trust their input, and anyone can reach them through ``torch.ops``."""
    x, _, weight, _, table, rows, ptr = operands
    if x.dim() != 2 or weight.dim() != 2 or (table is None) != (rows is None):
        raise ValueError("'x' and 'weight' must be matrices, and 'table' needs 'rows'")
    (count, inputs), outputs = x.shape, len(weight)
    shapes = [(3, inputs), (outputs, inputs), (outputs,), (-1, outputs), (count,), (-1,)]
    for name, tensor, shape in zip(operands._fields[1:], operands[1:], shapes, strict=True):
        if tensor is None:
            continue
        if tensor.shape != ((len(tensor), *shape[1:]) if shape[0] < 0 else shape):
            raise ValueError(f"'{name}' must have shape {list(shape)}, got {list(tensor.shape)}")
    if table is not None and rows is not None and count > 0:
        low, high = rows.aminmax()
        if low < 0 or high >= len(table):
            raise ValueError(f"'rows' must lie in [0, {len(table)}), got {low} to {high}")
    if ptr is not None and (ptr[0] != 0 or ptr[-1] != count or (ptr.diff() < 0).any()):
        raise ValueError(f"'ptr' must ascend from 0 to {count}")
    if with_moments and count == 1:
        raise ValueError("batch norm needs more than 1 value per channel when training")


def _run(name: str, *groups: tuple[Tensor | None, ...]) -> None:
    cpu._run(
        name,
        *(tuple(t if t is None else t.detach().contiguous() for t in group) for group in groups),
    )


def _as_outputs(
    pooled: bool, out: Tensor, moments: Tensor, y: Tensor | None, winner: Tensor | None
) -> tuple[Tensor | None, ...]:
    """In the order of ``FusedOutputs``."""
    if moments.size(0) == 0:
        return (None, None, out, winner) if pooled else (out, None, None, None)
    return (y, moments, out, winner) if pooled else (out, moments, None, None)


def _allocate(*arguments: Any) -> Quartet:
    """The result and the moments; and, when pooling, ``y`` and the winners for the backward pass."""
    x, _, weight, *_, ptr, with_moments = arguments
    count, width = x.size(0), weight.size(0)
    segments = 0 if ptr is None else ptr.size(0) - 1
    return (
        x.new_empty(count if ptr is None else segments, width),
        x.new_empty(2 if with_moments else 0, width),
        x.new_empty(count if with_moments and ptr is not None else 0, width),
        x.new_empty(segments, width, dtype=torch.int32),
    )


@torch.library.custom_op("torch_geodesic::fused_linear", mutates_args=(), device_types="cpu")
def _forward(
    x: Tensor,
    activation: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    table: Tensor | None,
    rows: Tensor | None,
    ptr: Tensor | None,
    with_moments: bool,
) -> Quartet:
    operands = Operands(x, activation, weight, bias, table, rows, ptr)
    _check(operands, with_moments)
    results = _allocate(*operands, with_moments)
    _run("fused_linear", operands, _as_outputs(ptr is not None, *results))
    return results


def _allocate_gradients(*arguments: Any) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Those of the first five operands. One that is not wanted is empty."""
    x, activation, weight, _, table, *_, for_x = arguments
    return (
        x.new_empty(x.shape if for_x else 0),
        x.new_empty(0 if activation is None else activation.shape),
        x.new_empty(weight.shape),
        x.new_empty(weight.size(0)),
        x.new_empty(0 if table is None else table.shape),
    )


@torch.library.custom_op(
    "torch_geodesic::_fused_linear_backward", mutates_args=(), device_types="cpu"
)
def _gradients(
    x: Tensor,
    activation: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    table: Tensor | None,
    rows: Tensor | None,
    ptr: Tensor | None,
    moments: Tensor,
    y: Tensor,
    winner: Tensor,
    grad: Tensor,
    grad_moments: Tensor,
    for_x: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    operands = Operands(x, activation, weight, bias, table, rows, ptr)
    results = _allocate_gradients(*operands, for_x)
    wanted = (for_x, activation is not None, True, True, table is not None)
    _run(
        "fused_linear_backward",
        operands,
        (y, moments, None, winner),
        _as_outputs(ptr is not None, grad, grad_moments, None, None),
        tuple(result if want else None for result, want in zip(results, wanted, strict=True)),
    )
    return results


def _save(ctx: Any, inputs: tuple[Any, ...], output: Quartet) -> None:
    *operands, ptr, with_moments = inputs
    out, moments, y, winner = output
    ctx.mark_non_differentiable(y)
    ctx.set_materialize_grads(False)  # or the gradient of `y` would be as many zeros
    ctx.save_for_backward(
        *operands, ptr, moments, out if with_moments and ptr is None else y, winner
    )
    ctx.with_moments = with_moments


def _backward(
    ctx: Any, grad: Tensor | None, grad_moments: Tensor | None, *_: Any
) -> tuple[Tensor | None, ...]:
    *saved, moments, y, winner = ctx.saved_tensors
    operands, needed = Operands(*saved), ctx.needs_input_grad
    if grad is None:
        count = (operands.x if operands.ptr is None else winner).size(0)
        grad = y.new_zeros(count, y.size(1))
    if grad_moments is None:
        grad_moments = torch.zeros_like(moments)
    if not torch.is_grad_enabled():
        results = _gradients(*operands, moments, y, winner, grad, grad_moments, needed[0])
        return *(r if need else None for r, need in zip(results, needed, strict=False)), *[None] * 3

    # The gradient is to be differentiated. Operands depend on each other, so aliases of them are
    # needed to get partial derivatives.
    aliases = [t if t is None else t.view_as(t) for t in saved]
    outputs = 2 if ctx.with_moments else 1
    partials = iter(
        torch.autograd.grad(
            reference(Operands(*aliases), winner)[:outputs],
            [alias for alias, need in zip(aliases, needed, strict=False) if need],
            (grad, grad_moments)[:outputs],
            create_graph=True,
        )
    )
    return tuple(next(partials) if need else None for need in needed)


_forward.register_fake(_allocate)
_gradients.register_fake(_allocate_gradients)
_forward.register_autograd(_backward, setup_context=_save)
