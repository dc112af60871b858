"""Runs a network's stages in the fused CPU kernels."""

from .mlp import accepts, run

__all__ = ["accepts", "run"]
