"""Brings the checkpoints of earlier versions up to date."""

from typing import Any

# What version 0.1.0 did, which had none of these options.
_ARGUMENTS_OF_0_1: dict[str, dict[str, Any]] = {
    "shapenet_seg": {"normalize": None},
    "modelnet_cls": {"normalize": None, "mirror": False, "stretch": 1.5},
    "articulated": {"normalize": None, "profile": False, "lovasz": True, "inflated": 0},
}


def saved_arguments(metadata: dict[str, Any]) -> dict[str, Any]:
    """The arguments with which a saved run goes on as it began."""
    return _ARGUMENTS_OF_0_1.get(metadata["example"], {}) | metadata["arguments"]
