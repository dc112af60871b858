"""Argument checks that the layers share."""

from torch import Tensor

from .. import _arguments


def check_level(x: Tensor | None, pos: Tensor, batch: Tensor | None, suffix: str = "") -> None:
    """Too many rows would otherwise go unnoticed, as layers only gather from ``x``."""
    name = f"x{suffix}"
    _arguments.tensor(pos, f"pos{suffix}")
    _arguments.tensors(**{name: x, f"batch{suffix}": batch})
    if x is not None and (x.dim() != 2 or x.size(0) != pos.size(0)):
        raise ValueError(
            f"{name} must have shape [{pos.size(0)}, channels], one row per point; "
            f"got {list(x.shape)}"
        )
