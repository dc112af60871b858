import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.data import Data
from torch_geometric.nn import MLP

from .._save import save_atomically
from ..nn import FPModule, GeodesicSAModule
from ..surface import Surface


class SetAbstractionNet(Module):
    """Levels of set abstraction, feature propagation back to the points, and a head.

    The input features are ``data.x``, if ``in_channels`` is not 0, followed by the coordinates.
    Every argument is a plain value, so that :attr:`config` rebuilds the network.

    Args:
        out_channels: The number of scores per point.
        levels: From fine to coarse, each level's ``widths`` and its ``r``, ``max_num_neighbors``
            and ``num_samples`` or ``ratio``, as in :class:`GeodesicSAModule`.
        propagation: From coarse to fine, the widths of one :class:`FPModule` per level.
        head: The hidden widths of the head. With none, it is one linear layer.
        in_channels: The number of columns of ``data.x``. With 0, it is not read.
        dropout: The dropout after each hidden layer of the head.
        k: The number of coarse points that propagation interpolates between.
        propagation_metric: The ``metric`` of propagation.
        metric, sampler, select, use_distance: Those of every :class:`GeodesicSAModule`.

    Attributes:
        config: The arguments.
    """

    def __init__(
        self,
        out_channels: int,
        *,
        levels: Sequence[Mapping[str, Any]],
        propagation: Sequence[Sequence[int]],
        head: Sequence[int] = (),
        in_channels: int = 0,
        dropout: float = 0.0,
        k: int = 3,
        propagation_metric: str = "geodesic",
        metric: str = "geodesic",
        sampler: str = "fps",
        select: str = "uniform",
        use_distance: bool = False,
    ) -> None:
        super().__init__()
        if len(propagation) != len(levels):
            raise ValueError(
                f"propagation needs one entry per level, {len(levels)}; got {len(propagation)}"
            )
        options = {
            "metric": metric,
            "sampler": sampler,
            "select": select,
            "use_distance": use_distance,
        }
        # Defaults are recorded too, so that a saved network outlives a change to them.
        self.config: dict[str, Any] = copy.deepcopy(
            {
                "out_channels": out_channels,
                "levels": levels,
                "propagation": propagation,
                "head": head,
                "in_channels": in_channels,
                "dropout": dropout,
                "k": k,
                "propagation_metric": propagation_metric,
                **options,
            }
        )

        channels = in_channels + 3
        skip_channels = []
        self.levels = ModuleList()
        for level in levels:
            settings: dict[str, Any] = {"ratio": None, **options, **level}
            widths = settings.pop("widths")
            geometry_channels = 4 if settings["use_distance"] else 3
            mlp = _shared_mlp(channels + geometry_channels, widths)
            self.levels.append(GeodesicSAModule(nn=mlp, **settings))
            skip_channels.append(channels)
            channels = widths[-1]

        self.propagation = ModuleList()
        for widths in propagation:
            mlp = _shared_mlp(channels + skip_channels.pop(), widths)
            self.propagation.append(FPModule(k, mlp, metric=propagation_metric))
            channels = widths[-1]

        self.head = MLP([channels, *head, out_channels], dropout=dropout)

    def forward(self, data: Data, surface: Surface | None = None) -> Tensor:
        """Returns unnormalised scores, ``[N, out_channels]``.

        Args:
            data: A ``Batch``, or one ``Data``, with ``pos [N, 3]``.
            surface: What to measure on. By default, the surface estimated from ``data.pos``.
        """
        level = (self._input_features(data), data.pos, data.batch)
        skips = []
        for abstraction in self.levels:
            skips.append(level)
            level = abstraction(*level, surface=surface)
        for propagation in self.propagation:
            level = propagation(*level, *skips.pop(), surface=surface)
        return self.head(level[0])

    def _input_features(self, data: Data) -> Tensor:
        if data.pos is None or data.pos.shape[1:] != (3,):
            raise ValueError(f"data.pos must have shape [N, 3]; got {data}")
        in_channels = self.config["in_channels"]
        if in_channels == 0:
            return data.pos
        if data.x is None or data.x.shape != (len(data.pos), in_channels):
            raise ValueError(f"data.x must have shape [N, in_channels={in_channels}]; got {data}")
        return torch.cat([data.x, data.pos], dim=1)

    def save(self, path: str | os.PathLike[str], **metadata: Any) -> None:
        """Writes the ``config``, the ``state_dict`` and any plain ``metadata``, atomically."""
        state_dict = {key: value.cpu() for key, value in self.state_dict().items()}
        checkpoint = {"config": self.config, "state_dict": state_dict, "metadata": metadata}
        save_atomically(checkpoint, Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SetAbstractionNet":
        """The network that :meth:`save` wrote, on the CPU and in ``eval()``. It runs no code."""
        checkpoint = torch.load(path, weights_only=True)
        if not isinstance(checkpoint, dict) or not {"config", "state_dict"} <= checkpoint.keys():
            raise ValueError(f"{path} was not written by {cls.__name__}.save")
        network = cls(**checkpoint["config"])
        network.load_state_dict(checkpoint["state_dict"])
        return network.eval()


def _shared_mlp(in_channels: int, widths: Sequence[int]) -> MLP:
    """Blocks of linear layer, batch norm and ReLU."""
    return MLP([in_channels, *widths], plain_last=False, act_kwargs={"inplace": True})
