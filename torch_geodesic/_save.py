"""Saving that a crash cannot leave half done."""

import uuid
from pathlib import Path
from typing import Any

import torch


def save_atomically(value: Any, path: Path) -> None:
    """``torch.save`` after which ``path`` holds either its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, since only a rename within one file system is atomic.
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        torch.save(value, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
