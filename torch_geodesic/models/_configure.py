"""From a paper's table to a :class:`SetAbstractionNet`, with the caller's changes."""

from collections.abc import Sequence
from typing import Any

from ._blocks import PAPER_WIDTH, scaled
from .set_abstraction_net import SetAbstractionNet

# The top of PointNet++'s classifier, which magNet's shares.
CLASSIFIER_TOP = {"global_widths": [256, 512, 1024], "head": [512, 256], "dropout": 0.5}


def level(num_samples: int, r: Any, max_num_neighbors: Any, widths: Any) -> dict[str, Any]:
    """A row of a paper's table. The last three are lists, by radius, for multi-scale grouping."""
    return {
        "num_samples": num_samples,
        "r": r,
        "max_num_neighbors": max_num_neighbors,
        "widths": widths,
    }


def configure(
    out_channels: int,
    paper: dict[str, Any],
    *,
    width: int = PAPER_WIDTH,
    centres: Sequence[int] | None = None,
    radius_scale: float = 1.0,
    **options: Any,
) -> SetAbstractionNet:
    """The network with the arguments ``paper``. The keywords are listed in docs/models.md."""
    config = dict(paper)
    for key in config.keys() & {"global_widths", "propagation", "head"}:
        config[key] = scaled(config[key], width)
    levels = [row | {"widths": scaled(row["widths"], width)} for row in paper["levels"]]
    levels = [dict(row) for row in options.pop("levels", levels)]

    if centres is not None and len(centres) != len(levels):
        raise ValueError(f"centres needs one count per level, {len(levels)}; got {list(centres)}")
    if not radius_scale > 0:
        raise ValueError(f"radius_scale must be above 0; got {radius_scale}")
    for i, row in enumerate(levels):
        r = row["r"]
        row["r"] = (
            [one * radius_scale for one in r] if isinstance(r, Sequence) else r * radius_scale
        )
        if centres is not None:
            row["num_samples"] = centres[i]
        if "max_num_neighbors" in options:
            row["max_num_neighbors"] = options["max_num_neighbors"]
    options.pop("max_num_neighbors", None)
    config.update(options, levels=levels)
    return SetAbstractionNet(out_channels, **config)
