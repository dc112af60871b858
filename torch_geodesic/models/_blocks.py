"""The pieces that every network is made of."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.nn import ModuleList
from torch_geometric.nn import MLP, BatchNorm

from .. import _arguments
from ..nn._shared_mlp import promise_rows

PAPER_WIDTH = 64


def mlp_blocks(in_channels: int, widths: Sequence[int], dropout: float = 0.0) -> MLP:
    """Blocks of linear layer, batch norm and ReLU."""
    channels = [in_channels, *widths]
    return MLP(channels, plain_last=False, act_kwargs={"inplace": True}, dropout=float(dropout))


def head_mlp(
    in_channels: int, hidden: Sequence[int], out_channels: int, dropout: float | Sequence[float]
) -> MLP:
    """Such blocks and then a plain linear layer. It trains on a single row too: one shape."""
    rates = list(dropout) if isinstance(dropout, Sequence) else [dropout] * len(hidden)
    mlp = MLP([in_channels, *hidden, out_channels], dropout=[*rates, 0.0])
    mlp.norms = ModuleList(_HeadNorm(width, allow_single_element=True) for width in hidden)
    return mlp


class _HeadNorm(BatchNorm):
    """PyG's, for a trace that does not know the number of shapes."""

    def forward(self, x: Tensor) -> Tensor:
        if guard_or_false(x.size(0) <= 1):
            return super().forward(x)
        promise_rows(self, x.size(0))
        return self.module(x)


def scaled(widths: Any, width: int) -> Any:
    """A paper's ``widths``, in lists nested to any depth, with ``width`` in the place of 64."""
    if isinstance(widths, int):
        return max(1, widths * _arguments.count(width, "width", least=1) // PAPER_WIDTH)
    return None if widths is None else [scaled(inner, width) for inner in widths]
