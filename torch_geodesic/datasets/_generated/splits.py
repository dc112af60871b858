"""The splits, seeds and numbering that the built-in data sets share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import torch
from torch_geometric.data import Data

from ... import _arguments
from ..part_dataset import category_indices, split_members


def generate(
    make: Callable[[str, np.random.Generator], Data],
    num_parts: Mapping[str, int],
    categories: str | Sequence[str] | None,
    split: str,
    num_shapes: int,
    seed: int,
) -> Iterator[Data]:
    """The shapes of ``make(category, rng)``, whose ``y`` counts the category's parts from 0."""
    names = list(num_parts)
    chosen = category_indices(names if categories is None else categories, names)
    places = range(_arguments.count(num_shapes, "num_shapes"))
    for member, category, i in product(split_members(split), chosen, places):
        shape = make(names[category], np.random.default_rng([seed, category, i, *member.encode()]))
        shape.y += sum(num_parts[name] for name in names[:category])
        shape.category = torch.tensor([category])
        yield shape
