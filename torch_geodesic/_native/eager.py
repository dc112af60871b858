"""Tells when a call may skip torch's dispatcher, which takes longer than a small search does."""

import torch
from torch import Tensor


def is_unobserved(*tensors: Tensor | None) -> bool:
    """Whether these are ordinary CPU tensors, and nothing traces, transforms or profiles."""
    if torch.compiler.is_compiling():
        return False
    for tensor in tensors:
        if tensor is not None and (type(tensor) is not Tensor or not tensor.is_cpu):
            return False
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch.autograd.profiler._is_profiler_enabled
        or torch.autograd.forward_ad._current_level >= 0
    )
