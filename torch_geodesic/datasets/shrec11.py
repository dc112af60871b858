import os
from collections.abc import Mapping
from typing import Any

import torch
from torch_geometric.data import Data

from .. import _arguments
from ._cache import cached
from ._files import open_files
from ._meshes import SPLITS, checked_options, is_split_obj, read_meshes
from .shape_dataset import ShapeDataset, Transform

_CACHE_VERSION = 2


class SHREC11(ShapeDataset):
    """SHREC'11 (Lian et al., 2011): 30 classes of shapes in many poses, as simplified for MeshCNN.

    Reads ``<class>/<split>/*.obj``. Each shape has ``pos`` and ``face`` as stored, its class in
    ``y [1]``, its file's stem in ``name``, and its surface for :meth:`Surface.from_data`.

    Args:
        path: A folder, a zip or a tar that holds the data set at any depth.
        split: ``"train"`` or ``"test"``.
        mesh_options: Keywords of :meth:`Surface.from_mesh`.
        transform: Applied to a shape each time it is taken.
        pre_transform: Applied to each shape once. Its result is not cached, so never stale.
        cache_dir: A folder in which to keep the preprocessed shapes for the next run.

    Attributes:
        class_names: The name of each value of ``y``, the same for both splits.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        split: str = "train",
        mesh_options: Mapping[str, Any] | None = None,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        _arguments.choice(split, "split", SPLITS)
        options = checked_options(mesh_options)
        with open_files(path) as files:
            meshes = sorted(name for name in files if is_split_obj(name) and len(name.parts) > 2)
            self.class_names = sorted({name.parts[-3] for name in meshes})
            if len(self.class_names) < 2:
                raise ValueError(
                    f"{files.path} is not SHREC'11: it does not hold <class>/train/*.obj for "
                    "several classes"
                )
            root, _ = files.only_copy({name.parents[2]: None for name in meshes})
            sources = [name for name in meshes if name.parent.name == split]
            if not sources:
                raise FileNotFoundError(f"{files.path / root} has no {split} split")

            def read() -> list[Data]:
                shapes = read_meshes(files, sources, options)
                for shape, name in zip(shapes, sources, strict=True):
                    shape.y = torch.tensor([self.class_names.index(name.parts[-3])])
                return shapes

            key = [_CACHE_VERSION, repr(options), self.class_names, files.fingerprint(sources)]
            shapes = cached(cache_dir, f"shrec11-{split}", key, read)
        super().__init__(shapes, transform, pre_transform)

    @property
    def num_classes(self) -> int:
        return len(self.class_names)
