"""Recognises the networks that the fused kernels can run in place of a call."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Identity, Module, Parameter, ReLU
from torch_geometric.nn import MLP, BatchNorm, Linear


class Stage(NamedTuple):
    """A linear layer, and what follows it in this order."""

    weight: Tensor
    bias: Tensor | None
    norm: BatchNorm1d | None
    relu: bool
    dropout: float  # 0 outside training


def stages_of(nn: Any, inputs: list[Tensor]) -> list[Stage] | None:
    """The stages of ``nn`` for the columns of ``inputs``, or ``None`` if it must be called.

    Modules can be changed at any time, so this is asked on every call. Input that torch would
    refuse also gives ``None``, and so gets torch's own error.
    """
    if not _is_plain(nn, MLP) or _is_intercepted():
        return None
    if nn.act_first or nn.supports_norm_batch or not _is_plain(nn.act, ReLU):
        return None
    if len(nn.lins) != len(nn.norms) + bool(nn.plain_last):
        return None

    stages = []
    width = sum(tensor.size(1) for tensor in inputs)
    state: list[Tensor | None] = []
    for i, linear in enumerate(nn.lins):
        if not _is_plain(linear, Linear, torch.nn.Linear) or not _is_native(linear.weight):
            return None
        if linear.weight.size(1) != width or linear.weight.numel() == 0:
            return None
        width = linear.weight.size(0)
        state += [linear.weight, linear.bias]
        activated, norm = i < len(nn.norms), None
        if activated and not _is_plain(nn.norms[i], Identity):
            if (norm := _batch_norm(nn.norms[i])) is None or norm.num_features != width:
                return None
            state += [norm.weight, norm.bias, norm.running_mean, norm.running_var]
        dropout = nn.dropout[i if activated else -1] if nn.training else 0.0
        if not 0 <= dropout < 1 or (dropout > 0 and not activated):
            return None
        stages.append(Stage(linear.weight, linear.bias, norm, activated, dropout))

    dtype = _joined_dtype(inputs)
    if torch.is_autocast_enabled("cpu") and dtype in (torch.bfloat16, torch.float16):
        dtype = torch.float32
    tensors = [tensor for tensor in state if tensor is not None]
    if dtype not in (torch.float32, torch.float64) or any(t.dtype != dtype for t in tensors):
        return None
    return stages if stages and all(_is_native(t) for t in [*inputs, *tensors]) else None


def _joined_dtype(tensors: list[Tensor]) -> torch.dtype:
    dtype = tensors[0].dtype
    for tensor in tensors[1:]:
        dtype = torch.promote_types(dtype, tensor.dtype)
    return dtype


def _batch_norm(module: Module) -> BatchNorm1d | None:
    if _is_plain(module, BatchNorm) and not module.allow_single_element:
        module = module.get_submodule("module")
    if not isinstance(module, BatchNorm1d) or not _is_plain(module, BatchNorm1d):
        return None
    return module if module.eps > 0 else None


def _is_native(tensor: Tensor) -> bool:
    """Lazy, sharded and quantised tensors are subclasses."""
    return type(tensor) in (Tensor, Parameter) and tensor.is_cpu and tensor.layout == torch.strided


def _is_plain(module: object, *classes: type) -> bool:
    """Whether calling it runs one of these classes' own ``forward`` and nothing else.

    A parametrisation changes a module's class, and pruning and lazy layers add hooks.
    """
    return (
        isinstance(module, Module)
        and type(module) in classes
        and "forward" not in module.__dict__
        and not (module._forward_hooks or module._forward_pre_hooks)
        and not (module._backward_hooks or module._backward_pre_hooks)
    )


def _is_intercepted() -> bool:
    """Whether all modules are hooked, or derivatives are taken in a way that the kernels lack."""
    return (
        bool(torch.nn.modules.module._has_any_global_hook())
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )
