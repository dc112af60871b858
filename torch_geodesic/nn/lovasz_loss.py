import torch
from torch import Tensor

from .. import _arguments


def lovasz_loss(
    logits: Tensor, y: Tensor, batch: Tensor, category: Tensor, y_mask: Tensor
) -> Tensor:
    """The Lovász-softmax loss (Berman et al., 2018): a differentiable ``1 - mIoU`` over shapes.

    For confident predictions it equals one minus the mean of ``metrics.shape_iou``. Unlike cross
    entropy, it knows that one stray point of a part that the shape lacks loses that whole part.

    Args:
        logits: ``[N, parts]`` scores. Only those of the shape's own category count.
        y: ``[N]`` true part ids.
        batch: ``[N]``, each point's shape.
        category: ``[B]``, each shape's category.
        y_mask: ``[categories, parts]``, true where the part belongs to the category.
    """
    _arguments.tensors(logits=logits, y=y, batch=batch, category=category, y_mask=y_mask)
    losses = []
    for shape, own in enumerate(y_mask.to(logits.device)[category]):
        parts, points = own.nonzero()[:, 0], batch == shape
        truth = (y[points, None] == parts).float()
        probability = logits[:, parts][points].float().softmax(dim=1)
        error, order = (probability - truth).abs().sort(dim=0, descending=True)
        truth = truth.gather(0, order)
        # Row i: each part's 1 - IoU if the i + 1 points of largest error were mislabelled.
        size = truth.sum(dim=0)
        lost = 1 - (size - truth.cumsum(dim=0)) / (size + (1 - truth).cumsum(dim=0))
        step = lost.diff(dim=0, prepend=torch.zeros_like(lost[:1]))
        losses.append((error * step).sum(dim=0).mean())
    return torch.stack(losses).mean()
