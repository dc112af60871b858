"""Every model by name. Each builder takes the number of outputs, ``width`` and options."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .magnet import magnet_classification, magnet_segmentation
from .network import Network
from .pointnet import pointnet_classification, pointnet_segmentation
from .pointnet2 import pointnet2_classification, pointnet2_segmentation

# Foussereau and Ramanana Rahary (2022): k-means++ centres whose balls keep their 3 nearest points.
_KMEANS: dict[str, Any] = {"sampler": "kmeans++", "select": "nearest", "max_num_neighbors": 3}

CLASSIFIERS: dict[str, Callable[..., Network]] = {
    "magnet": magnet_classification,
    "pointnet": pointnet_classification,
    "pointnet2": pointnet2_classification,
    "pointnet2_msg": partial(pointnet2_classification, multi_scale=True),
    "pointnet2_kmeans": partial(pointnet2_classification, **_KMEANS),
}
SEGMENTERS: dict[str, Callable[..., Network]] = {
    "magnet": magnet_segmentation,
    "pointnet": pointnet_segmentation,
    "pointnet2": pointnet2_segmentation,
    "pointnet2_msg": partial(pointnet2_segmentation, multi_scale=True),
    "pointnet2_kmeans": partial(pointnet2_segmentation, k=None, **_KMEANS),
}
