"""PointNet++ (Qi et al., 2017), with the sizes of its authors' published configurations."""

from typing import Any

from ._configure import CLASSIFIER_TOP, configure, level
from .set_abstraction_net import SetAbstractionNet

_EUCLIDEAN = {"metric": "euclidean", "propagation_metric": "euclidean", "use_position": False}
_FIRST_SCALES = [[32, 32, 64], [64, 64, 128], [64, 96, 128]]


def pointnet2_classification(
    num_classes: int = 40, *, multi_scale: bool = False, **options: Any
) -> SetAbstractionNet:
    """PointNet++ for classification of clouds in the unit sphere.

    Args:
        num_classes: The number of scores per shape.
        multi_scale: Groups at three radii on each level.
        **options: As in :func:`magnet_segmentation`. ``metric="geodesic"`` gives geodesic balls.
    """
    paper: dict[str, Any] = {**_EUCLIDEAN, **CLASSIFIER_TOP}
    if multi_scale:
        second_scales = [[64, 64, 128], [128, 128, 256], [128, 128, 256]]
        paper["levels"] = [
            level(512, [0.1, 0.2, 0.4], [16, 32, 128], _FIRST_SCALES),
            level(128, [0.2, 0.4, 0.8], [32, 64, 128], second_scales),
        ]
        paper["dropout"] = 0.6
    else:
        paper["levels"] = [level(512, 0.2, 32, [64, 64, 128]), level(128, 0.4, 64, [128, 128, 256])]
    return configure(num_classes, paper, **options)


def pointnet2_segmentation(
    num_parts: int = 50, *, multi_scale: bool = False, **options: Any
) -> SetAbstractionNet:
    """PointNet++ for part segmentation of clouds in the unit sphere.

    Args:
        num_parts: The number of scores per point.
        multi_scale: Groups at several radii on each level, and reads ``data.category`` as one of
            ``num_categories``, 16 by default.
        **options: As in :func:`magnet_segmentation`. The authors train with ``use_normals=True``.
    """
    paper: dict[str, Any] = {**_EUCLIDEAN, **CLASSIFIER_TOP, "head": [128]}
    if multi_scale:
        paper["levels"] = [
            level(512, [0.1, 0.2, 0.4], [32, 64, 128], _FIRST_SCALES),
            level(128, [0.4, 0.8], [64, 128], [[128, 128, 256], [128, 196, 256]]),
        ]
        paper["propagation"] = [[256, 256], [256, 128], [128, 128]]
        paper["num_categories"] = 16
    else:
        paper["levels"] = [level(512, 0.2, 64, [64, 64, 128]), level(128, 0.4, 64, [128, 128, 256])]
        paper["propagation"] = [[256, 256], [256, 128], [128, 128, 128]]
    return configure(num_parts, paper, **options)
