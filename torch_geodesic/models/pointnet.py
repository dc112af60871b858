"""PointNet (Qi et al., 2017), with the sizes of its authors' published configurations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn import Identity, Module, ModuleList
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_batch

from ..nn import GlobalSAModule
from ..nn.global_sa_module import maximum_by_example
from ..surface import Surface
from ._blocks import PAPER_WIDTH, head_mlp, mlp_blocks, scaled
from .network import Network, batch_of


class PointNet(Network):
    """Shared blocks around two learned transforms, a maximum over the points, and a head.

    It has no neighbourhoods, so it ignores any surface. Train it with ``return_penalty=True``.

    Args:
        out_channels: The number of scores.
        before: The widths of the blocks before the feature transform.
        after: The widths of the blocks after it.
        input_transform: The widths of the network that predicts the 3 x 3 transform, as a list
            before its maximum and a list after it. ``None`` leaves the transform out.
        feature_transform: The same for the feature transform.
        head: The hidden widths of the head.
        per_point: Scores each point, from the output of every block and the global feature.
        in_channels, use_normals: As in :class:`SetAbstractionNet`. These features join the
            coordinates after the input transform.
        num_categories: Unless 0, the head also gets ``data.category``, one-hot.
        dropout: The dropout after each hidden layer of the head, or one rate for each.
        shared_dropout: The dropout after each shared block.
        penalty_weight: The penalty is this times half the sum, over the batch, of the squared
            entries of ``A @ A.T - I`` for the feature transform ``A``.
    """

    def __init__(
        self,
        out_channels: int,
        *,
        before: Sequence[int],
        after: Sequence[int],
        input_transform: Sequence[Sequence[int]] | None,
        feature_transform: Sequence[Sequence[int]] | None,
        head: Sequence[int],
        per_point: bool = False,
        in_channels: int = 0,
        use_normals: bool = False,
        num_categories: int = 0,
        dropout: float | Sequence[float] = 0.0,
        shared_dropout: float = 0.0,
        penalty_weight: float = 0.001,
    ) -> None:
        super().__init__(locals())
        if num_categories and not per_point:
            raise ValueError("num_categories is for segmentation; give per_point=True with it")
        self.input_transform = input_transform and _Alignment(3, *input_transform)
        self.feature_transform = feature_transform and _Alignment(before[-1], *feature_transform)
        channels = [3 + self.feature_channels, *before, *after]
        self.blocks = ModuleList(mlp_blocks(a, [b], shared_dropout) for a, b in pairwise(channels))
        self.maximum = GlobalSAModule(Identity())
        joined = after[-1] + (sum(channels[1:]) + num_categories if per_point else 0)
        self.head = head_mlp(joined, head, out_channels, dropout)

    def _run(self, data: Data, surface: Surface | None) -> tuple[Tensor, Tensor]:
        x, batch, penalty = data.pos, batch_of(data), data.pos.new_zeros(())
        if isinstance(self.input_transform, _Alignment):
            x, _ = self.input_transform(x, batch)
        x = torch.cat([x, *self._features(data)], dim=1)
        outputs = []
        for i, block in enumerate(self.blocks):
            if i == len(self.config["before"]) and isinstance(self.feature_transform, _Alignment):
                x, matrix = self.feature_transform(x, batch)
                error = (matrix @ matrix.mT).float() - torch.eye(x.size(1), device=x.device)
                penalty = self.config["penalty_weight"] * error.square().sum() / 2
            if block is self.blocks[-1] and not self.config["per_point"]:
                # Only the maximum of the widest block is needed, which the kernels take as they go.
                return self.head(maximum_by_example(block, [x], batch)), penalty
            x = block(x)
            outputs.append(x)
        x = self.maximum(None, x, batch)[0]
        x = torch.cat([x.index_select(0, batch), *self._one_hot_category(data), *outputs], dim=1)
        return self.head(x), penalty


class _Alignment(Module):
    """Predicts a matrix for each shape, at first the identity, and applies it to its points."""

    def __init__(self, size: int, shared: Sequence[int], hidden: Sequence[int]) -> None:
        super().__init__()
        self.encoder = GlobalSAModule(mlp_blocks(size, shared))
        self.decoder = head_mlp(shared[-1], hidden, size * size, dropout=0.0)
        for parameter in self.decoder.lins[-1].parameters():
            torch.nn.init.zeros_(parameter)

    def forward(self, x: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        size = x.size(1)
        change = self.decoder(self.encoder(None, x, batch)[0]).view(-1, size, size)
        matrix = change + torch.eye(size, dtype=x.dtype, device=x.device)
        padded, is_point = to_dense_batch(x, batch)
        return (padded @ matrix)[is_point], matrix


def pointnet_classification(
    num_classes: int = 40, *, width: int = PAPER_WIDTH, **options: Any
) -> PointNet:
    """PointNet for classification.

    Args:
        num_classes: The number of scores per shape.
        width: The width of the first block, to which all others are proportional.
        **options: Arguments of :class:`PointNet` to add or replace.
    """
    transform = [[64, 128, 1024], [512, 256]]
    widths = {
        "before": [64, 64],
        "after": [64, 128, 1024],
        "input_transform": transform,
        "feature_transform": transform,
        "head": [512, 256],
    }
    return _configure(num_classes, widths, width, {"dropout": 0.3} | options)


def pointnet_segmentation(
    num_parts: int = 50, *, width: int = PAPER_WIDTH, **options: Any
) -> PointNet:
    """PointNet for part segmentation: the wider network that its authors use on ShapeNetPart.

    It reads ``data.category`` as one of ``num_categories``, 16 by default. The arguments are as in
    :func:`pointnet_classification`.
    """
    widths = {
        "before": [64, 128, 128],
        "after": [512, 2048],
        "input_transform": [[64, 128, 1024], [128, 128]],
        "feature_transform": [[256, 1024], [512, 256]],
        "head": [256, 256, 128],
    }
    paper = {"per_point": True, "num_categories": 16, "dropout": [0.2, 0.2, 0.0]}
    return _configure(num_parts, widths, width, paper | options)


def _configure(
    out_channels: int, widths: dict[str, Any], width: int, options: dict[str, Any]
) -> PointNet:
    sizes = {key: scaled(value, width) for key, value in widths.items()}
    return PointNet(out_channels, **(sizes | options))
