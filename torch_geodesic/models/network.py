"""What all networks share: how they read a ``Batch``, and the file that they are saved in."""

import json
import os
import pickle
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Module, SyncBatchNorm
from torch_geometric.data import Data

from .. import _arguments
from .._save import save_atomically
from ..surface import Surface

# Goes up when a saved file changes its meaning; `load` must go on accepting the earlier ones.
FORMAT_VERSION = 1
_NORMS = (BatchNorm1d, SyncBatchNorm)


class Network(Module):
    """The base of every model.

    Attributes:
        config: The arguments, defaults included, so that a saved network outlives a change to them.
        metadata: What was given to :meth:`save`, if this network came from :meth:`load`.
    """

    _architectures: ClassVar[dict[str, type["Network"]]] = {}

    def __init_subclass__(cls) -> None:
        Network._architectures[cls.__name__] = cls

    def __init__(self, arguments: dict[str, Any]) -> None:
        """``arguments`` is the subclass's ``locals()`` at the top of its own ``__init__``."""
        super().__init__()
        config = {k: v for k, v in arguments.items() if k not in ("self", "__class__")}
        # A copy, and surely plain: a count such as `y.max() + 1` is a tensor.
        self.config: dict[str, Any] = json.loads(json.dumps(config, default=lambda v: v.tolist()))
        self.metadata: dict[str, Any] = {}
        self.feature_channels: int = config["in_channels"] + 3 * config["use_normals"]

    def forward(
        self, data: Data, surface: Surface | None = None, *, return_penalty: bool = False
    ) -> Any:
        """Returns unnormalised scores: a row per shape, or in segmentation a row per point.

        Args:
            data: A ``Batch``, or one ``Data``, with ``pos [N, 3]``.
            surface: What to measure on; the points may be a subset of its nodes. By default,
                ``Surface.from_data(data)``.
            return_penalty: Returns ``(scores, penalty)``, with a term to add to the loss. It is
                zero for all but PointNet.
        """
        if data.pos is None or _arguments.attribute(data, "pos").shape[1:] != (3,):
            raise ValueError(f"data.pos must have shape [N, 3]; got {data}")
        surface = self._surface(data, surface)
        if self.training and self.config.get("shared_dropout"):
            scores, penalty = self._run_with_shared_dropout(data, surface)
        else:
            scores, penalty = self._run(data, surface)
        return (scores, penalty) if return_penalty else scores

    def _surface(self, data: Data, surface: Surface | None) -> Surface | None:
        """What :meth:`_run` is to measure on."""
        return surface

    def _run_with_shared_dropout(
        self, data: Data, surface: Surface | None
    ) -> tuple[Tensor, Tensor]:
        """Batch norm takes its running statistics from a pass of their own, without dropout.

        Dropout raises each maximum and each variance, by more at every level, so statistics that
        were taken with it do not fit the network in ``eval()``.
        """
        norms = [norm for norm in self._norms() if norm.training]
        if norms:
            # Under `no_grad`, autocast could cache weights without a gradient for the next pass.
            with _setting([m for m in self.modules() if not isinstance(m, _NORMS)], training=False):
                self._run(data, surface)
        with _setting(norms, track_running_stats=False):
            return self._run(data, surface)

    def _norms(self) -> list[Module]:
        return [module for module in self.modules() if isinstance(module, _NORMS)]

    def _run(self, data: Data, surface: Surface | None) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def _features(self, data: Data) -> list[Tensor]:
        """Those of ``data.x`` and ``data.normal`` that the configuration asks for."""
        features = []
        for key, option in (("x", "in_channels"), ("normal", "use_normals")):
            if setting := self.config[option]:
                value, columns = getattr(data, key, None), setting if key == "x" else 3
                if value is None or value.shape != (len(data.pos), columns):
                    raise ValueError(
                        f"with {option}={setting}, data.{key} must have shape [N, {columns}]; "
                        f"got {data}"
                    )
                features.append(_arguments.tensor(value, f"data.{key}"))
        return features

    def _one_hot_category(self, data: Data) -> list[Tensor]:
        """Each point's category as ``[N, num_categories]``, if the configuration asks for it."""
        count = self.config["num_categories"]
        if count == 0:
            return []
        category = getattr(data, "category", None)
        if category is None or ((category < 0) | (category >= count)).any():
            raise ValueError(
                f"with num_categories={count}, data.category must hold each shape's category, "
                f"from 0 to {count - 1}; got {category}"
            )
        one_hot = torch.nn.functional.one_hot(category.view(-1), count).to(data.pos.dtype)
        return [one_hot[batch_of(data)]]

    @torch.no_grad()
    def refresh_batch_norm(self, batches: Iterable[Data]) -> None:
        """Sets every batch norm's running statistics to their mean over ``batches``, dropout off.

        This fits a trained network to other data. It also repairs one whose statistics were taken
        with ``shared_dropout`` on, as they were in checkpoints of version 0.2.0 and earlier.
        """
        with _setting(list(self.modules()), training=False):
            for count, batch in enumerate(batches, 1):
                with _setting(self._norms(), training=True, momentum=1 / count):
                    self(batch)

    def save(self, path: str | os.PathLike[str], **metadata: Any) -> None:
        """Writes the network and ``metadata``, of tensors and plain values, atomically."""
        _check_plain(metadata)
        checkpoint = {
            "format_version": FORMAT_VERSION,
            "architecture": type(self).__name__,
            "config": self.config,
            "state_dict": {key: value.cpu() for key, value in self.state_dict().items()},
            "metadata": metadata,
        }
        save_atomically(checkpoint, Path(path))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Network":
        """The network that :meth:`save` wrote, on the CPU and in ``eval()``. It runs no code."""
        with Path(path).open("rb") as file:
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError) as error:
                raise ValueError(f"{path} is damaged, or not written by Network.save") from error
        if not isinstance(saved, dict) or not {"format_version", "architecture"} <= saved.keys():
            raise ValueError(f"{path} was not written by Network.save")
        if saved["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format {saved['format_version']}, and this torch_geodesic reads up to "
                f"{FORMAT_VERSION}; upgrade it"
            )
        if saved["architecture"] not in Network._architectures:
            raise ValueError(f"{path} holds a {saved['architecture']}; import that class first")
        network = Network._architectures[saved["architecture"]](**saved["config"])
        network.load_state_dict(saved["state_dict"], assign=True)  # which keeps their dtype
        network.metadata = saved["metadata"]
        return network.eval()


@contextmanager
def _setting(modules: list[Module], **values: Any) -> Iterator[None]:
    """Gives each module these attributes for a while."""
    before = [(module, name, getattr(module, name)) for module in modules for name in values]
    try:
        for module, name, _ in before:
            setattr(module, name, values[name])
        yield
    finally:
        for module, name, value in before:
            setattr(module, name, value)


def batch_of(data: Data) -> Tensor:
    """Each point's shape, also for a ``Data`` that is no ``Batch``."""
    if data.batch is not None:
        return _arguments.attribute(data, "batch")
    return torch.zeros(len(data.pos), dtype=torch.long, device=data.pos.device)


def _check_plain(value: Any) -> None:
    """Anything else would be written, over the earlier file, and then refused by ``load``."""
    if type(value) in (dict, OrderedDict):
        _check_plain(list(value.items()))
    elif type(value) in (list, tuple):
        for item in value:
            _check_plain(item)
    elif not (isinstance(value, Tensor) or type(value) in (str, int, float, bool, type(None))):
        raise ValueError(f"metadata must be tensors and plain values; got {value!r}")
