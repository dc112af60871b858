"""Saving that a crash cannot leave half done."""

import os
import socket
import uuid
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import Any

import psutil
import torch


def save_atomically(value: Any, path: Path) -> None:
    """``torch.save`` after which ``path`` holds either its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, since only a rename within one file system is atomic.
    prefix = f".{path.name}.{socket.gethostname()}"
    partial = path.with_name(f"{prefix}.{os.getpid()}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            torch.save(value, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    # A writer that was killed could not remove its own.
    for other in path.parent.glob(f"{escape(prefix)}.*.partial"):
        writer = other.name.split(".")[-3]
        if writer.isdigit() and not psutil.pid_exists(int(writer)):
            with suppress(OSError):  # It may be another user's.
                other.unlink()
