"""One linear layer with the activation before it and the reductions after it, on the CPU.

``csrc/cpu/fused_linear.h`` states what it computes, and :func:`reference` is the same in torch.
The moments are differentiable, so autograd assembles batch norm's gradient from those of two
neighbouring layers.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from ..._native import cpu

Results = tuple[Tensor, Tensor, Tensor, Tensor]
Gradients = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]
_DIFFERENTIABLE = 6  # The first operands.


class Operands(NamedTuple):
    """The fields of ``FusedLinear``."""

    x: Tensor
    stem: Tensor | None = None
    table: Tensor | None = None
    activation: Tensor | None = None
    weight: Tensor | None = None
    bias: Tensor | None = None
    rows: Tensor | None = None  # The row of `table` for each row of `x`; `index` in C++.
    ptr: Tensor | None = None
    seed: Tensor | None = None
    dropout: float = 0.0

    def widths(self) -> tuple[int, int]:
        """Of the product's input and output."""
        inputs = self.x.size(1) if self.stem is None else self.stem.size(0)
        return inputs, inputs if self.weight is None else self.weight.size(0)


def fused_linear(operands: Operands, with_moments: bool = False) -> tuple[Tensor, Tensor]:
    """``y``, or its maximum per segment if there is a ``ptr``, and ``[2, C]`` moments if asked."""
    return _forward(*operands, with_moments)[:2]


def kept_by_dropout(like: Tensor, seed: Tensor, dropout: float) -> Tensor:
    """1 where the kernels keep a number of an array of this shape, and 0 where they drop it."""
    zeros = like.new_zeros(like.size(1))
    ones = torch.stack([zeros, zeros, zeros + 1])
    return fused_linear(
        Operands(torch.zeros_like(like), activation=ones, seed=seed, dropout=dropout)
    )[0]


def reference(operands: Operands, winner: Tensor) -> tuple[Tensor, Tensor]:
    """The same results, differentiable to any order, once the maxima's rows are known."""
    y, stem, table, activation, weight, bias, rows, ptr, seed, dropout = operands
    with torch.autocast("cpu", enabled=False):
        if stem is not None:
            y = linear(y, stem)
        if table is not None and rows is not None:
            y = y + table.index_select(0, rows)
        if activation is not None:
            y = ((y - activation[0]) * activation[1] + activation[2]).relu()
        if seed is not None:
            y = y * kept_by_dropout(y, seed, dropout)
        if weight is not None:
            y = linear(y, weight)
    if bias is not None:
        y = y + bias
    count = max(y.size(0), 1)
    mean = y.sum(dim=0) / count
    moments = torch.stack([mean, (y - mean).square().sum(dim=0) / count])
    if ptr is not None:
        # An empty segment takes an extra row of zeros.
        first = ptr[:-1].masked_fill(ptr.diff() == 0, y.size(0))
        y = pad(y, (0, 0, 0, 1)).gather(0, first[:, None] + winner)
    return y, moments


def _check(operands: Operands) -> None:
    """The kernels trust their input, and anyone can reach them through ``torch.ops``."""
    x, stem, table, activation, _, _, rows, ptr, seed, dropout = operands
    if (table is None) != (rows is None) or (table is not None and stem is None):
        raise ValueError("'table' and 'rows' need each other, and a 'stem'")
    if not 0 <= dropout < 1 or (seed is not None and activation is None):
        raise ValueError("'dropout' must lie in [0, 1), and needs an 'activation'")
    (count, columns), (inputs, outputs) = x.shape, operands.widths()
    shapes = {
        "stem": (inputs, columns),
        "table": (0 if table is None else len(table), inputs),
        "activation": (3, inputs),
        "weight": (outputs, inputs),
        "bias": (outputs,),
        "rows": (count,),
        "seed": (),
    }
    for name, shape in shapes.items():
        if (tensor := getattr(operands, name)) is not None and tensor.shape != shape:
            raise ValueError(f"'{name}' must have shape {list(shape)}, got {list(tensor.shape)}")
    if table is not None and rows is not None and count > 0:
        low, high = rows.aminmax()
        if low < 0 or high >= len(table):
            raise ValueError(f"'rows' must lie in [0, {len(table)}), got {low} to {high}")
    if ptr is not None and (ptr[0] != 0 or ptr[-1] != count or (ptr.diff() < 0).any()):
        raise ValueError(f"'ptr' must ascend from 0 to {count}")


def _run(name: str, *groups: tuple[Any, ...]) -> None:
    def plain(value: Any) -> Any:
        return value.detach().contiguous() if isinstance(value, Tensor) else value

    cpu.run(name, *(tuple(map(plain, group)) for group in groups))


def _as_outputs(
    pooled: bool, out: Tensor, moments: Tensor, y: Tensor | None, winner: Tensor | None
) -> tuple[Tensor | None, ...]:
    """In the order of ``FusedOutputs``."""
    if moments.size(0) == 0:
        return (None, None, out, winner) if pooled else (out, None, None, None)
    return (y, moments, out, winner) if pooled else (out, moments, None, None)


def _allocate(*arguments: Any) -> Results:
    """The result and the moments. Pooling also keeps ``y`` and the winners for the gradient."""
    operands, with_moments = Operands(*arguments[:-1]), arguments[-1]
    x, ptr, width = operands.x, operands.ptr, operands.widths()[1]
    segments = 0 if ptr is None else ptr.size(0) - 1
    return (
        x.new_empty(x.size(0) if ptr is None else segments, width),
        x.new_empty(2 if with_moments else 0, width),
        x.new_empty(x.size(0) if with_moments and ptr is not None else 0, width),
        x.new_empty(segments, width, dtype=torch.int32),
    )


def _allocate_gradients(*arguments: Any) -> Any:
    """One that is not wanted is empty."""
    x, *others = arguments[:_DIFFERENTIABLE]
    sources = [x if arguments[-1] else None, *others]
    return tuple(x.new_empty(0 if source is None else source.shape) for source in sources)


def _results(*arguments: Any) -> Results:
    operands = Operands(*arguments[:-1])
    _check(operands)
    results = _allocate(*arguments)
    _run("fused_linear", operands, _as_outputs(operands.ptr is not None, *results))
    return results


def _gradients(*arguments: Any) -> Gradients:
    *fields, moments, y, winner, grad, grad_moments, for_x = arguments
    operands, results = Operands(*fields), _allocate_gradients(*arguments)
    sources = [operands.x if for_x else None, *operands[1:_DIFFERENTIABLE]]
    _run(
        "fused_linear_backward",
        operands,
        (y, moments, None, winner),
        _as_outputs(operands.ptr is not None, grad, grad_moments, None, None),
        tuple(None if s is None else result for s, result in zip(sources, results, strict=True)),
    )
    return results


def _save(ctx: Any, inputs: tuple[Any, ...], output: Results) -> None:
    *tensors, ctx.dropout, ctx.with_moments = inputs
    out, moments, y, winner = output
    ctx.mark_non_differentiable(y)
    ctx.set_materialize_grads(False)  # or `y` would get a gradient of as many zeros
    out_is_y = ctx.with_moments and Operands(*tensors).ptr is None
    ctx.save_for_backward(*tensors, moments, out if out_is_y else y, winner)


def _backward(
    ctx: Any, grad: Tensor | None, grad_moments: Tensor | None, *_: Any
) -> tuple[Tensor | None, ...]:
    *tensors, moments, y, winner = ctx.saved_tensors
    operands, needed = Operands(*tensors)._replace(dropout=ctx.dropout), ctx.needs_input_grad
    if grad is None:
        grad = y.new_zeros((operands.x if operands.ptr is None else winner).size(0), y.size(1))
    if grad_moments is None:
        grad_moments = torch.zeros_like(moments)
    if not torch.is_grad_enabled():
        results = _first_order(*operands, moments, y, winner, grad, grad_moments, needed[0])
        return tuple(results[i] if need else None for i, need in enumerate(needed))

    # The gradient is to be differentiated. Operands depend on each other, so it takes aliases of
    # them to get partial derivatives.
    aliases: list[Any] = [t if t is None else t.view_as(t) for t in tensors]
    outputs = 2 if ctx.with_moments else 1
    partials = iter(
        torch.autograd.grad(
            reference(Operands(*aliases)._replace(dropout=ctx.dropout), winner)[:outputs],
            [aliases[i] for i, need in enumerate(needed) if need],
            (grad, grad_moments)[:outputs],
            create_graph=True,
        )
    )
    return tuple(next(partials) if need else None for need in needed)


def _register(name: str, kernel: Any, fake: Any, arguments: str, results: int) -> Any:
    """An operator whose arguments are the operands and then ``arguments``."""
    optional = ", ".join(f"Tensor? {field}" for field in Operands._fields[1:-1])
    returns = ", ".join(["Tensor"] * results)
    schema = f"(Tensor x, {optional}, float dropout, {arguments}) -> ({returns})"
    operator = torch.library.custom_op(
        f"torch_geodesic::{name}", kernel, mutates_args=(), device_types="cpu", schema=schema
    )
    operator.register_fake(fake)
    return operator


_forward = _register("fused_linear", _results, _allocate, "bool with_moments", 4)
_forward.register_autograd(_backward, setup_context=_save)
_first_order = _register(
    "_fused_linear_backward",
    _gradients,
    _allocate_gradients,
    "Tensor moments, Tensor y, Tensor winner, Tensor grad, Tensor grad_moments, bool for_x",
    _DIFFERENTIABLE,
)
