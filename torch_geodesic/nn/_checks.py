"""Argument checks that the layers share."""

from torch import Tensor


def check_features(name: str, x: Tensor | None, pos: Tensor) -> None:
    """Too many rows would otherwise go unnoticed, as layers only gather from ``x``."""
    if x is not None and (x.dim() != 2 or x.size(0) != pos.size(0)):
        raise ValueError(
            f"{name} must have shape [{pos.size(0)}, channels], one row per point; "
            f"got {list(x.shape)}"
        )
