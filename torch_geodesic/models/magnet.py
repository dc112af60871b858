"""magNet (Ambatwar, 2021): PointNet++ with geodesic balls, for clouds in the unit sphere.

Sampling and propagation stay Euclidean. The thesis measures on each shape's mesh, so on bare
clouds these networks are a variant of it.
"""

from typing import Any

from ._configure import CLASSIFIER_TOP, configure, level
from .set_abstraction_net import SetAbstractionNet


def magnet_classification(num_classes: int = 40, **options: Any) -> SetAbstractionNet:
    """magNet for classification. The thesis gives only the last width; the others are PointNet++'s.

    Args:
        num_classes: The number of scores per shape.
        **options: As in :func:`magnet_segmentation`.

    Example:
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> magnet_classification(num_classes=10)(Data(pos=torch.rand(1000, 3))).shape
        torch.Size([1, 10])
    """
    levels = [level(256, 0.2, 32, [64, 64, 128]), level(64, 0.4, 32, [128, 128, 256])]
    return configure(num_classes, {"levels": levels, **CLASSIFIER_TOP}, **options)


def magnet_segmentation(num_parts: int = 50, **options: Any) -> SetAbstractionNet:
    """magNet for part segmentation.

    Args:
        num_parts: The number of scores per point.
        **options: Arguments of :class:`SetAbstractionNet` to add or replace, such as
            ``metric="euclidean"`` for the control. Also ``width``, to which all widths are
            proportional (64); ``centres``, a count per level; ``radius_scale``, a factor on every
            radius; and ``max_num_neighbors``, the cap of every ball.

    Example:
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> magnet_segmentation(num_parts=4)(Data(pos=torch.rand(1000, 3))).shape
        torch.Size([1000, 4])
    """
    thesis = {
        "levels": [
            level(512, 0.2, 32, [64, 64, 128]),
            level(128, 0.4, 32, [128, 128, 256]),
            level(32, 0.8, 32, [256, 512, 1024]),
        ],
        "propagation": [[256, 256], [256, 128], [128, 128]],
        "propagation_metric": "euclidean",
    }
    return configure(num_parts, thesis, **options)
