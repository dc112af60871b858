"""Scores for part segmentation, by the protocol of the ShapeNetPart benchmark."""

from dataclasses import dataclass

import torch
from torch import Tensor

from . import _arguments

__all__ = ["MeanIoU", "mask_parts", "mean_iou", "shape_iou"]


@dataclass(frozen=True)
class MeanIoU:
    """Means of the shapes' IoUs, each from 0 to 1.

    Attributes:
        instance_miou: The mean over shapes.
        class_miou: The mean of ``per_category``.
        per_category: The mean over the shapes of each category that has any.
    """

    instance_miou: float
    class_miou: float
    per_category: dict[int, float]


def mask_parts(logits: Tensor, batch: Tensor, category: Tensor, y_mask: Tensor) -> Tensor:
    """``logits`` with ``-inf`` for the parts of other categories, ready for an argmax.

    Args:
        logits: ``[N, parts]`` scores.
        batch: ``[N]``, each point's shape.
        category: ``[B]``, each shape's category.
        y_mask: ``[categories, parts]``, true where the part belongs to the category.
    """
    _arguments.tensors(logits=logits, batch=batch, category=category, y_mask=y_mask)
    expected = [len(batch), y_mask.size(1)]
    if list(logits.shape) != expected:
        raise ValueError(f"logits must have shape {expected}; got {list(logits.shape)}")
    return logits.masked_fill(~y_mask.to(logits.device)[category][batch], -torch.inf)


def shape_iou(pred: Tensor, y: Tensor, batch: Tensor, category: Tensor, y_mask: Tensor) -> Tensor:
    """Each shape's intersection over union, ``[B]``, averaged over the parts of its category.

    A part that is neither in the truth nor in the prediction scores 1.

    Args:
        pred: ``[N]`` predicted part ids, the argmax of :func:`mask_parts`.
        y: ``[N]`` true part ids.
        batch: ``[N]``, each point's shape.
        category: ``[B]``, each shape's category.
        y_mask: ``[categories, parts]``, true where the part belongs to the category.
    """
    _arguments.tensors(pred=pred, y=y, batch=batch, category=category, y_mask=y_mask)
    if batch.dim() != 1 or not pred.shape == y.shape == batch.shape:
        shapes = ", ".join(str(list(tensor.shape)) for tensor in (pred, y, batch))
        raise ValueError(f"pred, y and batch must all have shape [N]; got {shapes}")
    own = y_mask.to(y.device)[category]
    num_parts = own.size(1)
    for name, parts in (("pred", pred), ("y", y)):
        if ((parts < 0) | (parts >= num_parts)).any():
            raise ValueError(f"{name} must hold part ids from 0 to {num_parts - 1}")
    if not own[batch, y].all():
        raise ValueError("y holds a part of another category; number category as y_mask's rows")

    def count(cells: Tensor) -> Tensor:
        return torch.bincount(cells, minlength=own.numel()).view_as(own)

    true_cell, pred_cell = batch * num_parts + y, batch * num_parts + pred
    intersection = count(true_cell[pred == y])
    union = count(true_cell) + count(pred_cell) - intersection
    iou = torch.where(union > 0, intersection / union, 1.0)
    return (iou * own).sum(dim=1) / own.sum(dim=1)


def mean_iou(iou: Tensor, category: Tensor) -> MeanIoU:
    """Sums up a whole split, from its shapes' :func:`shape_iou` and categories, both ``[S]``."""
    _arguments.tensors(iou=iou, category=category)
    if iou.dim() != 1 or iou.shape != category.shape or len(iou) == 0:
        raise ValueError(
            "iou and category must have one entry per shape, at least one; "
            f"got shapes {list(iou.shape)} and {list(category.shape)}"
        )
    per_category = {c: iou[category == c].mean().item() for c in category.unique().tolist()}
    return MeanIoU(iou.mean().item(), sum(per_category.values()) / len(per_category), per_category)
