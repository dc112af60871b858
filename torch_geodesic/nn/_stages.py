"""Recognises the networks that a layer can run stage by stage in place of a call."""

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

    def tensors(self) -> list[Tensor]:
        state = [self.weight, self.bias]
        if (norm := self.norm) is not None:
            state += [norm.weight, norm.bias, norm.running_mean, norm.running_var]
        return [tensor for tensor in state if tensor is not None]


def stages_of(nn: Any, inputs: list[Tensor]) -> list[Stage] | None:
    """The stages of ``nn`` for the columns of ``inputs``, or ``None`` if it must be called.

    Modules can be changed at any time, so this is asked on every call. Input of the wrong
    width also gives ``None``, and so gets torch's own error.
    """
    if not _is_plain(nn, MLP) or _is_intercepted():
        return None
    if nn.act_first or nn.supports_norm_batch or not _is_plain(nn.act, ReLU):
        return None
    if len(nn.lins) != len(nn.norms) + bool(nn.plain_last):
        return None

    stages = []
    width = sum(tensor.size(1) for tensor in inputs)
    for i, linear in enumerate(nn.lins):
        if not _is_plain(linear, Linear, torch.nn.Linear) or not _is_dense(linear.weight):
            return None
        if linear.weight.size(1) != width or linear.weight.numel() == 0:
            return None
        width = linear.weight.size(0)
        activated, norm = i < len(nn.norms), None
        if activated and not _is_plain(nn.norms[i], Identity):
            norm = _batch_norm(nn.norms[i])
            if norm is None or norm.num_features != width:
                return None
        dropout = nn.dropout[i if activated else -1] if nn.training else 0.0
        if not 0 <= dropout < 1 or (dropout > 0 and not activated):
            return None
        stages.append(Stage(linear.weight, linear.bias, norm, activated, dropout))

    tensors = [*inputs, *(tensor for stage in stages for tensor in stage.tensors())]
    return stages if stages and all(_is_dense(tensor) for tensor in tensors) else None


def uses_batch(norm: BatchNorm1d | None) -> bool:
    """Whether it normalises by the batch's own moments."""
    return norm is not None and (norm.training or norm.running_mean is None)


def _batch_norm(module: Module) -> BatchNorm1d | None:
    if _is_plain(module, BatchNorm) and not module.allow_single_element:
        module = module.get_submodule("module")
    if not isinstance(module, BatchNorm1d) or not _is_plain(module, BatchNorm1d):
        return None
    return module if module.eps > 0 else None


def _is_dense(tensor: Tensor) -> bool:
    """Lazy, sharded and quantised tensors are subclasses."""
    return type(tensor) in (Tensor, Parameter) and tensor.layout == torch.strided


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
