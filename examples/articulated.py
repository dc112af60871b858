"""Trains a network on posed meshes, where a joint changes straight distances and not geodesic ones.

    python examples/articulated.py                                      # built-in generated figures
    python examples/articulated.py --data PATH                          # human segmentation
    python examples/articulated.py --data PATH --task classification    # SHREC'11

The points are each mesh's vertices. --metric euclidean trains the twin that measures nothing
along the surface.
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch_geometric.data import Data, Dataset

import training
from torch_geodesic.datasets import SHREC11, GeneratedFigures, HumanSegmentation, ShapeDataset
from torch_geodesic.transforms import SurfaceFromMesh
from training import Classification, Recipe, Segmentation, Splits, augment

RECIPES = {
    ("segmentation", "thesis"): training.THESIS_SEGMENTATION,
    ("classification", "thesis"): training.THESIS_CLASSIFICATION,
    ("segmentation", "modern"): Recipe(epochs=10, batch_size=8, lr=3e-3),
    ("classification", "modern"): Recipe(epochs=75, batch_size=16, lr=3e-3, label_smoothing=0.2),
}
# These meshes have 250 to 750 vertices, where the thesis's clouds have 1,024 and 2,048 points.
LEVELS: dict[str, dict[str, Any]] = {
    "segmentation": {"centres": [256, 64, 16]},
    "classification": {
        "centres": [128, 32],
        "radius_scale": 1.5,
        "max_num_neighbors": 16,
        "dropout": 0.2,
    },
}
PROFILE_FEATURES = {"segmentation": 32, "classification": 16}
DEMONSTRATIONS: dict[str, dict[str, Any]] = {
    "segmentation": {"epochs": 12, "batch_size": 8, "width": 32},
    "classification": {"epochs": 25, "batch_size": 16, "width": 32},
}
AREA = 2.5  # about that of a body that fills the unit sphere


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", choices=list(LEVELS), default="segmentation", help="default: %(default)s")
    add("--rotate", action=BooleanOptionalAction, default=True, help="at random, in testing too")
    add(
        "--profile",
        action=BooleanOptionalAction,
        default=True,
        help="gives modern magNet each vertex's DistanceProfile, in the metric of its balls",
    )
    add("--lovasz", action="store_true", help="adds that loss in the modern segmentation recipe")
    add(
        "--inflated",
        metavar="COPIES",
        type=int,
        choices=range(10),
        help="adds stouter copies of each training shape; default: 2 in the modern segmentation "
        "of --data, else 0",
    )
    training.add_validation(parser)


def choose_recipe(args: Namespace) -> Recipe:
    recipe = RECIPES[args.task, args.recipe]
    if args.inflated is None:
        is_tuned = (args.task, args.recipe) == ("segmentation", "modern") and args.data is not None
        args.inflated = 2 if is_tuned else 0
    if args.data is None:
        recipe = replace(recipe, **DEMONSTRATIONS[args.task])
    changes: list[Any] = [augment.rotate] if args.rotate else []
    if args.recipe == "modern":
        changes.append(augment.stretch)
        recipe = replace(recipe, lovasz=args.lovasz)
    if args.recipe == "modern" and args.model == "magnet":
        metric = args.metric or "geodesic"
        network = {
            "sampler": "geodesic_fps" if metric == "geodesic" else "fps",
            "propagation_metric": metric,
            "use_distance": True,
            "normalize": True,
            "in_channels": PROFILE_FEATURES[args.task] if args.profile else 0,
            "use_position": not args.profile,
            **LEVELS[args.task],
        }
        recipe = replace(recipe, width=32, network=network)
    return replace(recipe, augment=changes, rotate_test=args.rotate)


def to_fixed_area(data: Data) -> Data:
    """Centres a mesh and scales it by its area, which unlike its radius is the same in any pose."""
    if "face" not in data:
        raise ValueError("it has no faces, and this example scales each shape by its area")
    a, b, c = data.pos[data.face]
    area = torch.linalg.cross(b - a, c - a).norm(dim=1) / 2
    if not area.sum() > 0:
        raise ValueError("its faces have no area")
    centre = area @ (a + b + c) / (3 * area.sum())
    data.pos = (data.pos - centre) * (AREA / area.sum()).sqrt()
    return data


def with_inflated(shapes: Dataset, copies: int, options: dict[str, Any]) -> Dataset:
    """The training bodies are mostly lean. Copies are made once, since each needs a new surface."""
    generator, measure = torch.Generator().manual_seed(0), SurfaceFromMesh(**options)
    meshes = (to_fixed_area(shape) for _ in range(copies) for shape in shapes)
    return ShapeDataset(chain(shapes, (measure(augment.inflated(m, generator)) for m in meshes)))


def load(args: Namespace) -> Splits:
    options, segments = training.mesh_options(args.surface), args.task == "segmentation"
    if args.data is None:
        transform = None if segments else training.class_is_category
        make: Any = partial(GeneratedFigures, mesh_options=options, transform=transform)
        train, test = make(split="train", num_shapes=32), make(split="test", num_shapes=12)
    else:
        read: Any = HumanSegmentation if segments else SHREC11
        shared = {"mesh_options": options, "cache_dir": args.cache}
        train, test = (read(args.data, split=split, **shared) for split in ("train", "test"))
    names = train.class_names if isinstance(train, SHREC11) else train.category_names
    task = (
        Segmentation(names, train.y_mask.tolist(), "accuracy")
        if segments
        else Classification(names)
    )
    train, val = training.hold_out(train, args.validation)
    if args.inflated and not args.evaluate:
        train = with_inflated(train, args.inflated, options)
    return Splits(task, train, val, test)


EXAMPLE = training.Example(
    "articulated", __doc__, add_arguments, choose_recipe, load, to_fixed_area
)

if __name__ == "__main__":
    training.run(EXAMPLE)
