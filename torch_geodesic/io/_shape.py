"""Chooses the reader for a format, and checks and converts what it returns."""

import os
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from ._geometry import first_copies
from ._obj import parse_obj
from ._off import parse_off
from ._ply import parse_ply
from ._scene import parse_scene, parse_stl
from ._table import parse_cloud

_TABLES = ("asc", "csv", "pts", "tsv", "txt", "xyz", "xyzn", "xyzrgb")
_PARSERS = {"obj": parse_obj, "off": parse_off, "ply": parse_ply, "stl": parse_stl}
_PARSERS |= dict.fromkeys(_TABLES, parse_cloud)


def read_shape(path: str | os.PathLike[str], dtype: torch.dtype | None = None) -> Data:
    """A file's ``pos [N, 3]``, and its ``face [3, F]`` and ``normal [N, 3]`` if it has them.

    Vertices keep the file's order, polygons become triangles, and a scene becomes one shape. The
    default ``dtype`` is float32, or float64 where float32 would spoil the shape, as it does in
    survey coordinates. A bad file raises a ``ValueError`` that names it.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist or is not a file")
    try:
        return _parse(path.read_bytes(), path.suffix[1:], dtype, path)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def parse_shape(content: bytes, file_type: str, dtype: torch.dtype | None = None) -> Data:
    """:func:`read_shape` of a file's content. ``file_type`` is its extension, such as ``"obj"``."""
    return _parse(content, file_type, dtype, None)


@np.errstate(all="ignore")  # a damaged file holds any numbers, and is refused without warnings
def _parse(content: bytes, file_type: str, dtype: torch.dtype | None, path: Path | None) -> Data:
    if not content:
        raise ValueError("it is empty")
    parse = _PARSERS.get(file_type := file_type.lower())
    try:
        pos, face, normal = parse(content) if parse else parse_scene(content, file_type, path)
    except Exception as error:  # parsers fail on a bad file with errors of every type
        raise ValueError(str(error) if type(error) is ValueError else repr(error)) from error
    if not len(pos):
        raise ValueError("it holds no points")
    dtype = dtype or (torch.float32 if _fits_float32(pos) else torch.float64)
    shape = Data(pos=torch.tensor(pos, dtype=dtype))
    if not (finite := shape.pos.isfinite()).all():
        raise ValueError(f"row {int((~finite).nonzero()[0, 0]) + 1} of its points is not finite")
    if face is not None and len(face):
        shape.face = torch.from_numpy(np.ascontiguousarray(face.T, dtype=np.int64))
    if normal is not None:
        # Scanners write NaN where they could not estimate one, and zero means unknown.
        known = torch.tensor(normal, dtype=dtype).nan_to_num(0, 0, 0)
        shape.normal = known if known.any() else None
    return shape


def _fits_float32(pos: np.ndarray) -> bool:
    """Whether rounding neither moves points noticeably nor merges them."""
    rounded = pos.astype(np.float32)
    if (moved := np.abs(rounded - pos).max()) == 0:
        return True
    size = max(map(np.ptp, pos.T))
    if not moved <= 1e-5 * size:
        return False
    x, y, z = rounded.T.astype(np.float64)
    if np.diff(np.sort(x + np.e * y + np.pi * z)).all():  # a quick proof that no two are equal
        return True
    # CAD files repeat a few vertices with another last digit, and merging those loses nothing.
    gap = np.abs(pos - pos[first_copies(rounded)]).max(axis=1) / size
    return gap.max() <= np.finfo(np.float32).eps and np.mean(gap > 1e-12) <= 0.05
