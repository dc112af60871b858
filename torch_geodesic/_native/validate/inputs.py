"""Checks on tensors, and their conversion to what kernels read."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ..records import MAX_EXAMPLES, MAX_SIZE, NOT_FINITE, UNSORTED, Cloud, Graph, Points
from .surface import checked


def working_dtype(tensors: Iterable[Tensor]) -> torch.dtype:
    """Half types are measured in float32, and integers in float64, which holds them exactly."""
    wide = any(each.dtype == torch.float64 or not each.is_floating_point() for each in tensors)
    return torch.float64 if wide else torch.float32


def same_device(**tensors: Tensor | None) -> None:
    (first, reference), *others = ((name, t) for name, t in tensors.items() if t is not None)
    for name, tensor in others:
        if tensor.device != reference.device:
            raise ValueError(
                f"'{name}' is on {tensor.device} but '{first}' is on {reference.device}; "
                f"move it with .to('{reference.device}')"
            )


def indices(tensor: Tensor, name: str) -> Tensor:
    if tensor.numel() and (
        tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool
    ):
        raise ValueError(f"'{name}' must hold integers, got {tensor.dtype}; use .long()")
    return tensor.long().contiguous().resolve_neg()


def conform(sides: Sequence[Points], graph: Graph | None) -> tuple[list[Points], Graph | None]:
    """Returns contiguous ``[N, D]`` points of one dtype, after all checks that read no values."""
    graph = graph and checked(graph)
    placed = {"surface": None if graph is None else graph.pos}
    given = {name: t for s in sides for name, t in ((s.name, s.pos), (s.batch_name, s.batch))}
    same_device(**given, **placed)
    dtype = working_dtype([side.pos for side in sides] + ([graph.pos] if graph else []))
    sides = [_conform_side(side, dtype) for side in sides]
    shapes = [(side.name, side.pos.size(1)) for side in sides]
    if graph is not None:
        shapes.append(("surface", graph.pos.size(1)))
        graph = graph_in(dtype, graph)
    for name, dim in shapes[1:]:
        if dim != shapes[0][1]:
            raise ValueError(
                f"'{name}' has {dim} coordinates a point but '{shapes[0][0]}' has {shapes[0][1]}; "
                "give both as [N, D] with the same D"
            )
    return sides, graph


def conform_cloud(pos: Tensor, batch: Tensor | None) -> Points:
    return conform([Points(pos, batch, "pos", "batch")], None)[0][0]


def graph_in(dtype: torch.dtype, graph: Graph) -> Graph:
    return graph._replace(pos=_as(dtype, graph.pos), length=_as(dtype, graph.length))


def _as(dtype: torch.dtype, tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def _conform_side(side: Points, dtype: torch.dtype) -> Points:
    pos, batch, name, batch_name, _ = side
    if pos.dim() == 1:
        pos = pos.unsqueeze(1)
    if pos.dim() != 2 or pos.size(1) == 0 or pos.is_complex():
        raise ValueError(
            f"'{name}' must be real with shape [N, D], got {pos.dtype} {list(pos.shape)}; "
            f"concatenate the examples and number them in '{batch_name}'"
        )
    if pos.size(0) > MAX_SIZE:
        raise ValueError(f"'{name}' has {pos.size(0)} points; split it into at most {MAX_SIZE}")
    if batch is not None:
        if batch.shape != pos.shape[:1]:
            raise ValueError(
                f"'{batch_name}' must have one entry for each point of '{name}', shape "
                f"[{pos.size(0)}], got {list(batch.shape)}"
            )
        batch = indices(batch, batch_name)
    return Points(_as(dtype, pos).contiguous().resolve_neg(), batch, name, batch_name)


def count_examples(side: Points, faults: int, last: int, batch_size: int | None) -> int:
    """Raises for the faults that a kernel found. ``last`` is the last point's example, or -1."""
    if faults & NOT_FINITE:
        raise ValueError(
            f"'{side.name}' has a NaN or infinite coordinate; keep only the rows where "
            f"{side.name}.isfinite().all(dim=1)"
        )
    if faults & UNSORTED:
        raise ValueError(
            f"'{side.batch_name}' must be sorted and not negative; reorder it and '{side.name}' "
            f"by {side.batch_name}.argsort(stable=True)"
        )
    if last >= MAX_EXAMPLES:
        raise ValueError(
            f"'{side.batch_name}' holds {last} but a call takes at most {MAX_EXAMPLES} examples; "
            "number the examples from 0"
        )
    if batch_size is not None and last >= batch_size:
        raise ValueError(
            f"'{side.batch_name}' holds example {last} but 'batch_size' is {batch_size}; "
            "raise 'batch_size' or leave it out"
        )
    return last + 1 if batch_size is None else batch_size


def comparable(sides: Sequence[Points]) -> None:
    """Raises if a huge coordinate would round the distance between other points to zero."""
    sides = [side for side in sides if side.is_position]
    pos = torch.cat([side.pos for side in sides])
    batches = [pos.new_zeros(len(s.pos)).long() if s.batch is None else s.batch for s in sides]
    examples, example = torch.cat(batches).unique(return_inverse=True)
    largest = pos.new_zeros(len(examples)).scatter_reduce_(0, example, pos.abs().amax(1), "amax")
    # What `safe_scale` of csrc/common/lengths.h leaves, less the digits that a coordinate has.
    span = 2.0**-81 if pos.dtype == torch.float32 else 2.0**-799
    floor = torch.where(largest.square().isinf(), largest * span, 0)[example, None]

    def distinct(points: Tensor) -> int:
        return len(torch.cat([example[:, None].to(points), points], dim=1).unique(dim=0))

    if (lost := (pos != 0) & (pos.abs() < floor)).any() and distinct(pos * ~lost) < distinct(pos):
        names = " or ".join(f"'{side.name}'" for side in sides)
        raise ValueError(
            f"{names} has a coordinate of {largest.max():.3g}, beside which {pos.dtype} cannot "
            "tell the points apart; leave such padding out"
        )


def first_without_source(sources: Cloud, targets: Cloud) -> Tensor:
    """``[1]``: the first example with targets and no source, or -1."""
    lonely = (sources.ptr.diff() == 0) & (targets.ptr.diff() > 0)
    found, example = lonely.max(dim=0, keepdim=True)
    return example.where(found, -1)


def has_sources(lonely: int = -1) -> None:
    if lonely >= 0:
        raise ValueError(
            f"example {lonely} has points in 'pos_y' and none in 'pos_x' to interpolate from; "
            "check 'batch_x' and 'batch_y'"
        )


def off_surface(side: Points, row: int) -> ValueError:
    return ValueError(
        f"row {row} of '{side.name}' is not a node of its example in 'surface'; build the surface "
        f"from these points, after any augmentation, and pass the same '{side.batch_name}'"
    )


def off_tracked_surface(side: Points) -> ValueError:
    return ValueError(
        f"the points of '{side.name}' are not nodes of the surface that they are tracked on or "
        f"that the layer was given: they were moved in place, or '{side.batch_name}' puts several "
        "shapes in one example; track them on a surface built from them as they are now, or drop "
        "the surface with .as_subclass(torch.Tensor)"
    )


def bounds(index: Tensor) -> Tensor:
    """``[2]``: the lowest and the highest index, for :func:`in_range`."""
    if index.numel():
        return torch.stack(torch.aminmax(index))
    return -torch.arange(2, device=index.device)


def in_range(low: int, high: int, size: int, name: str) -> None:
    if low < 0 or high >= size:
        raise ValueError(
            f"'{name}' holds {low if low < 0 else high} but there are {size} nodes; "
            "number them from 0 through the whole batch"
        )


def all_in_range(index: Tensor, size: int, name: str) -> None:
    low, high = bounds(index).tolist()
    in_range(low, high, size, name)


def per_example(values: Tensor, sizes: Tensor, name: str) -> Tensor:
    if values.dim() > 0 and values.shape != sizes.shape:
        raise ValueError(
            f"'{name}' must be one number or one for each of the {len(sizes)} examples, got "
            f"shape {list(values.shape)}; pass 'batch_size' if the last examples are empty"
        )
    return values.to(sizes.device, non_blocking=sizes.is_cuda)


def ratios(ratio: Tensor) -> Tensor:
    if ratio.is_complex() or not ((ratio > 0) & (ratio <= 1)).all():
        raise bad_ratio(ratio.tolist())
    return ratio.double().squeeze()


def bad_ratio(ratio: object) -> ValueError:
    return ValueError(f"'ratio' must be in (0, 1], got {ratio}; give a count as 'num_samples'")
