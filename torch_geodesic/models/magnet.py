from typing import Any

from .set_abstraction_net import SetAbstractionNet


def magnet_segmentation(
    num_parts: int = 50, *, width: int = 64, **options: Any
) -> SetAbstractionNet:
    """magNet (Ambatwar, 2021) for part segmentation of clouds in the unit sphere.

    It is PointNet++ with geodesic balls; sampling and propagation stay Euclidean. The thesis
    measures on each shape's mesh, so without a ``surface`` made from one this is a variant of it.

    Args:
        num_parts: The number of scores per point.
        width: The width of the first layer, to which all others are proportional.
        **options: Arguments of :class:`SetAbstractionNet` to add or replace.
            ``metric="euclidean"`` gives the control.

    Example:
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> magnet_segmentation(num_parts=4)(Data(pos=torch.rand(1000, 3))).shape
        torch.Size([1000, 4])
    """

    def widths(*multiples: int) -> list[int]:
        return [width * multiple for multiple in multiples]

    thesis: dict[str, Any] = {
        "levels": [
            {"num_samples": 512, "r": 0.2, "max_num_neighbors": 32, "widths": widths(1, 1, 2)},
            {"num_samples": 128, "r": 0.4, "max_num_neighbors": 32, "widths": widths(2, 2, 4)},
            {"num_samples": 32, "r": 0.8, "max_num_neighbors": 32, "widths": widths(4, 8, 16)},
        ],
        "propagation": [widths(4, 4), widths(4, 2), widths(2, 2)],
        "propagation_metric": "euclidean",
    }
    return SetAbstractionNet(num_parts, **(thesis | options))
