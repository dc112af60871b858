"""From data sets to the batches that each process sees."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch_geometric.transforms as T
from torch_geometric.data import Batch, Data, Dataset

from torch_geodesic import Surface
from torch_geodesic.models import Network
from torch_geodesic.surface import stored
from torch_geodesic.transforms import DistanceProfile

from .augment import rotate, stand_up
from .recipe import Recipe

_LANDMARKS = 1024  # every vertex of the posed meshes


@dataclass(frozen=True)
class Prepare:
    """What happens to every shape, in training, in testing and in prediction alike."""

    normalise: Callable[[Data], Data]
    up: str
    network: Network
    own_surface: bool  # False has the network estimate one from the points

    def __call__(self, shape: Data) -> Data:
        config = self.network.config
        if config["use_normals"] and "normal" not in shape:
            shape.normal = T.GenerateMeshNormals()(shape).norm
        shape = self.normalise(stand_up(shape, self.up))
        keys = ["pos", "normal", "y", "category", *(stored.KEYS if self.own_surface else ())]
        kept = Data(**{key: shape[key] for key in keys if key in shape})
        kept.file_up = self.up
        if config["in_channels"]:
            profile = DistanceProfile(config["in_channels"], _LANDMARKS, metric=config["metric"])
            face = shape.face if self.own_surface and "face" in shape else None
            kept.x = profile(Data(**kept.to_dict(), face=face)).x
        return kept.apply(_in_float32)


def _in_float32(value: Any) -> Any:
    return value.float() if torch.is_tensor(value) and value.is_floating_point() else value


@dataclass(frozen=True)
class Shapes(torch.utils.data.Dataset):
    """A split as the network takes it. Each shape knows its ``number`` in the split."""

    dataset: Dataset  # already prepared
    recipe: Recipe
    training: bool

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, number: int) -> Data:
        shape = self.dataset[number]
        if self.training:
            for change in self.recipe.augment:
                shape = change(shape)
        elif self.recipe.rotate_test:
            shape = rotate(shape, torch.Generator().manual_seed(number))
        shape.number = torch.tensor([number])
        return shape


def training_batches(order: list[int], size: int, rank: int, world: int) -> list[list[int]]:
    """This process's share of one epoch. Every process gets batches of the same sizes."""
    batches = _chunks(_share(order, rank, world), size)
    if len(batches) > 1 and len(batches[-1]) == 1 < size:  # too few for batch norm
        batches[-2:] = [batches[-2] + batches[-1]]
    return batches


def scoring_batches(count: int, size: int, rank: int, world: int) -> list[list[int]]:
    """Whole batches are dealt out, so that each is just what a single process would see."""
    batches = _chunks(list(range(count)), size)
    return [batches[i] for i in _share(list(range(len(batches))), rank, world)]


def kept_points(data: Batch, geodesic: bool) -> tuple[Data, Surface | None]:
    """The points that the augmentation kept, and any stored surface, which stays whole."""
    if "keep" not in data:
        return data, None
    surface = Surface.from_data(data) if geodesic and has_surface(data) else None
    kept = Data(**{key: data[key] for key in ("y", "category") if key in data})
    for key in ("x", "pos", "normal", "batch", "y"):
        if key in data and len(data[key]) == len(data.keep):  # y may be per shape
            kept[key] = data[key][data.keep]
    return kept, surface


def has_surface(shape: Data) -> bool:
    return stored.is_stored(shape)


def _share(items: list[int], rank: int, world: int) -> list[int]:
    """Equally many for each process, since each waits for the others; the first may repeat."""
    return [items[(rank + i * world) % len(items)] for i in range(math.ceil(len(items) / world))]


def _chunks(items: list[int], size: int) -> list[list[int]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
