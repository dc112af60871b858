"""A cache of parsed data sets that cannot serve one set of files or settings for another."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

import torch
from filelock import FileLock
from torch_geometric.data import Data

from .._save import save_atomically


def cached(
    cache_dir: str | os.PathLike[str] | None,
    name: str,
    key: object,
    build: Callable[[], list[Data]],
) -> list[Data]:
    """``build()``, kept in ``cache_dir`` from one run to the next unless that is ``None``.

    Of several processes that ask at once, one builds while the others wait for its file.

    Args:
        cache_dir: The folder to keep it in.
        name: The start of the file's name, for people to read.
        key: Everything that the result depends on, as plain JSON values: the settings, the
            files' fingerprint, and a number that goes up whenever ``build`` changes its output.
        build: Makes shapes whose attributes are tensors or plain values.
    """
    if cache_dir is None:
        return build()
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    path = Path(cache_dir).expanduser() / f"{name}-{digest[:16]}.pt"
    if not path.exists():  # a finished cache needs no lock, and so may be read-only
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if not path.exists():
                shapes = build()
                save_atomically([shape.to_dict() for shape in shapes], path)
                return shapes
    return [Data.from_dict(shape) for shape in torch.load(path, weights_only=True)]
