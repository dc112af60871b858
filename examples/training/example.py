"""What an example hands to :func:`run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch_geometric.data import Data, Dataset

from .recipe import Recipe
from .tasks import Task


@dataclass(frozen=True)
class Splits:
    task: Task
    train: Dataset
    val: Dataset
    test: Dataset
    up: str = "y"  # the axis that points up in these shapes; networks always see y up


@dataclass(frozen=True)
class Example:
    name: str
    description: str
    add_arguments: Callable[[ArgumentParser], None]  # beyond those that all examples share
    recipe: Callable[[Namespace], Recipe]
    load: Callable[[Namespace], Splits]
    normalise: Callable[[Data], Data]  # applied to every shape, a user's own included


def hold_out(dataset: Dataset, share: float) -> tuple[Dataset, Dataset]:
    """Training shapes, and a ``share`` of each class to validate on: the same for every seed."""
    # A shape with a label for each point has no class, but a category.
    label = torch.cat([shape.category if "category" in shape else shape.y for shape in dataset])
    order = torch.randperm(len(label), generator=torch.Generator().manual_seed(0))
    held = torch.zeros(len(label), dtype=torch.bool)
    for value in label.unique():
        members = order[label[order] == value]
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return dataset[~held], dataset[held]


def class_is_category(data: Data) -> Data:
    """Makes a built-in shape, which has labelled parts, one to classify."""
    data.y = data.category
    return data
