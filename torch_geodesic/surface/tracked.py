"""Points that carry their surface, so that every level of a network measures on the first one's.

The operators still check that such points are nodes of that surface. A tensor that was moved in
place, or that is tracked by mistake, therefore raises and never gives a wrong answer.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import _arguments
from .._native import library
from .surface import Surface, concatenate, tensors_of


@dataclass(eq=False)
class LazySurface:
    """The surface of a cloud, before anything has needed it. Euclidean layers pass it on.

    It is ``candidate`` if the points are nodes of that, and otherwise an estimate from them.
    """

    pos: Tensor
    batch: Tensor | None
    candidate: "Source | None"

    def _map(self, function: Callable[[Tensor], Tensor]) -> "LazySurface":
        batch = None if self.batch is None else function(self.batch)
        candidate = None if self.candidate is None else self.candidate._map(function)
        return LazySurface(function(self.pos), batch, candidate)

    def _cast(self, dtype: torch.dtype) -> "LazySurface":
        candidate = None if self.candidate is None else self.candidate._cast(dtype)
        return LazySurface(self.pos.to(dtype), self.batch, candidate)


Source = Surface | LazySurface


def built(source: Source) -> Surface:
    if isinstance(source, Surface):
        return source
    if source.candidate is None:
        return Surface.from_points(source.pos, source.batch)
    candidate = tensors_of(built(source.candidate))
    return Surface(*library.surface_for(source.pos, source.batch, candidate))


class TrackedPoints(Tensor):
    """Points that carry their surface. :meth:`Surface.track` and the layers return them.

    Selecting, joining, copying, detaching, casting or moving whole points gives tracked points.
    Anything else, such as arithmetic or selecting columns, gives a plain tensor.
    """

    _source: Source

    @property
    def surface(self) -> Surface:
        """The surface that these points were taken from. It may have more nodes."""
        return built(self._source)

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            out = func(*args, **kwargs)
            rule = _RULES.get(func)
            return out if rule is None else rule(out, *args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        if not self.is_leaf:
            return copy.deepcopy(untracked(self), memo)  # which raises torch's own error
        out = copy.deepcopy(untracked(self).detach(), memo).requires_grad_(self.requires_grad)
        out.grad = copy.deepcopy(self.grad, memo)
        out.__class__, out.__dict__ = TrackedPoints, copy.deepcopy(self.__dict__, memo)
        return out


# Loading these runs no code, and the operators check a loaded surface before they use it.
torch.serialization.add_safe_globals([TrackedPoints, Surface, LazySurface])


def source_of(value: object) -> Source | None:
    return value._source if isinstance(value, TrackedPoints) else None


def tracked(pos: Tensor, source: Source) -> Tensor:
    """A view of ``pos``. The tensor itself stays as it is, since it may be the caller's."""
    return _mark(_alias(pos), source)


def untracked(value: Tensor, name: str = "pos") -> Tensor:
    """``value`` as kernels and registered operators take it."""
    if type(value) is Tensor:
        return value
    return _alias(value) if isinstance(value, TrackedPoints) else _arguments.tensor(value, name)


def _alias(tensor: Tensor) -> Tensor:
    return torch.ops.aten.alias.default(tensor)


def _mark(new: Any, source: Source) -> Tensor:
    """Turns a tensor that nothing else refers to into tracked points."""
    if torch.compiler.is_dynamo_compiling():
        new = new.as_subclass(TrackedPoints)
    elif type(new) is Tensor:
        # `as_subclass` would make a view, which `detach_` and some writes in place refuse.
        new.__class__ = TrackedPoints
    new._source = source
    return new


# Each rule gets a function's result and then its arguments, and returns the result to give.


def _same_points(out: Any, input: Any, *_: Any, **kwargs: Any) -> Any:
    """For functions that keep points whole unless they change the size of the last dimension."""
    if not isinstance(input, TrackedPoints) or out is input:
        return out
    if isinstance(out, tuple):
        return tuple(_same_points(part, input) for part in out)
    if not isinstance(out, Tensor) or out.dim() < 2 or out.size(-1) != input.size(-1):
        return out
    source = input._source
    if out.dtype != input.dtype:
        if not out.is_floating_point():
            return out
        source = source._cast(out.dtype)
    if out.device != input.device:
        non_blocking = kwargs.get("non_blocking", False)
        source = source._map(lambda tensor: tensor.to(out.device, non_blocking=non_blocking))
    return _mark(out, source) if kwargs.get("out") is None else tracked(out, source)


def _is_coordinates(dims: Any, rank: int) -> bool:
    """Whether ``dims`` names the last dimension. ``None`` flattens, and so does too."""
    return any(d in (None, -1, rank - 1) for d in (dims if isinstance(dims, Sequence) else [dims]))


def _along(position: int, default: int | None = None) -> Callable[..., Any]:
    """For functions that select along ``dim``, which is at ``position`` after the input."""

    def rule(out: Any, input: Tensor, *args: Any, **kwargs: Any) -> Any:
        dims = args[position] if len(args) > position else default
        dims = kwargs.get("dim", kwargs.get("dims", dims))
        return out if _is_coordinates(dims, input.dim()) else _same_points(out, input, **kwargs)

    return rule


def _indexed(out: Tensor, input: Tensor, index: Any) -> Any:
    parts = [part for part in (index if isinstance(index, tuple) else [index]) if part is not None]
    reaches_columns = len(parts) >= input.dim() or any(part is ... for part in parts[:-1])
    if reaches_columns and parts and not (parts[-1] is ... or isinstance(parts[-1], slice)):
        return out
    return _same_points(out, input)


def _joined(out: Tensor, tensors: Sequence[Tensor], dim: int = 0, **kwargs: Any) -> Tensor:
    """Points of several surfaces, as in a PyG ``Batch``, get those surfaces as a batch."""
    sources: list[Any] = [source_of(tensor) for tensor in tensors]
    if _is_coordinates(kwargs.get("axis", dim), out.dim()) or sources[0] is None:
        return out
    if all(source is sources[0] for source in sources):
        return _same_points(out, tensors[0], **kwargs)
    if all(isinstance(source, Surface) for source in sources):
        return tracked(out, concatenate(sources))
    return out


def _pinned(out: Tensor, input: TrackedPoints, *_: Any, **__: Any) -> Tensor:
    return out if out is input else _mark(out, input._source._map(Tensor.pin_memory))


def _in_place(method: Callable[..., Any]) -> Callable[..., Any]:
    def rule(out: Any, input: TrackedPoints, *args: Any, **kwargs: Any) -> Any:
        input._source._map(lambda tensor: (method(tensor, *args, **kwargs), tensor)[1])
        return out

    return rule


_RULES_BY_NAME = {
    "clone detach contiguous to type type_as cpu cuda double float half bfloat16": _same_points,
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze": _same_points,
    "expand expand_as repeat tile": _same_points,
    "index_select gather narrow select flip": _along(0),
    "roll repeat_interleave take_along_dim": _along(1),
    "split split_with_sizes tensor_split chunk": _along(1, default=0),
    "unbind": _along(0, default=0),
    "unique": _along(3),
    "__getitem__": _indexed,
    "cat concat concatenate stack vstack": _joined,
    "pin_memory": _pinned,
    "record_stream": _in_place(Tensor.record_stream),
    "share_memory_": _in_place(Tensor.share_memory_),
}
_RULES: dict[Any, Callable[..., Any]] = {
    function: rule
    for names, rule in _RULES_BY_NAME.items()
    for name in names.split()
    for owner in (torch, Tensor)
    if callable(function := getattr(owner, name, None))
}
_RULES[Tensor.data.__get__] = _same_points  # type: ignore[attr-defined]
