"""Strategies for input of every kind, sound or not."""

import torch
from hypothesis import strategies as st

FLOATS = [torch.float32] * 4 + [torch.float64] * 2 + [torch.float16, torch.bfloat16]
OTHER_TYPES = [torch.int64, torch.int32, torch.uint8, torch.bool, torch.complex64]
GEOMETRY = ["random", "one spot", "line", "lattice", "clumps", "octaves", "padded"]
SCALES = [1.0] * 6 + [1e-44, 1e-38, 1e-20, 1e18, 3e38, 1e-310, 1e300]
ODD_VALUES = [torch.nan, torch.inf, -torch.inf, -1.0, -0.0, 3e38, 1e-45]

generators = st.integers(0, 2**31).map(lambda seed: torch.Generator().manual_seed(seed))
sizes = st.sampled_from([0, 1, 2, 3, 15, 16, 17, 33, 70, 300])
lengths = st.sampled_from([0.3, 1.0, 0.0, 1e-45, 1e-320, 1e30, 1e308, torch.inf])
counts = st.sampled_from([3, 10, 1, 0, 16, 49, 200, 2**31, 2**70])


def rarely(draw):
    """Most calls should get as far as the kernels, and each has many chances to go wrong."""
    return draw(st.integers(0, 15)) == 15


@st.composite
def strided(draw, tensor):
    """The same values, laid out otherwise in memory."""
    layout = draw(st.sampled_from(["plain", "plain", "transposed", "spaced", "offset"]))
    if layout == "transposed" and tensor.dim() == 2:
        return tensor.t().contiguous().t()
    if layout == "spaced" and tensor.dim() > 0:
        return tensor.repeat_interleave(2, dim=-1)[..., ::2]
    if layout == "offset":
        return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)
    return tensor


@st.composite
def spoiled(draw, tensor):
    """Now and then with one odd value, of another type, or of another shape."""
    if rarely(draw) and tensor.numel():
        values = ODD_VALUES if tensor.is_floating_point() else [-1, 0, 1, 400, 2**31 - 1]
        tensor = tensor.clone(memory_format=torch.contiguous_format)
        at = draw(st.integers(0, tensor.numel() - 1))
        tensor.view(-1)[at] = torch.tensor(draw(st.sampled_from(values))).to(tensor.dtype)
    if rarely(draw):
        tensor = tensor.to(draw(st.sampled_from(FLOATS + OTHER_TYPES)))
    if rarely(draw):
        shapes = [tensor[1:], tensor[None], tensor.flatten(), tensor[..., :0], tensor.sum()]
        tensor = draw(st.sampled_from([*shapes, tensor[:1].expand_as(tensor)]))
    return draw(strided(tensor))


@st.composite
def points(draw, dim):
    size, generator, kind = draw(sizes), draw(generators), draw(st.sampled_from(GEOMETRY))
    pos, noise = torch.rand(2, size, dim, dtype=torch.float64, generator=generator)
    pos = {
        "random": pos,
        "one spot": pos[:1].expand_as(pos),
        "line": pos[:, :1].expand_as(pos),
        "lattice": (3 * pos).floor(),
        "clumps": (3 * pos).floor() + 1e-5 * noise,
        "octaves": pos * 2 ** (-60 * noise[:, :1]),
        "padded": pos * (noise[:, :1] < 0.3),
    }[kind]
    scale = draw(st.sampled_from(SCALES))
    is_wide = not 1e-45 < scale < 1e39
    return (pos * scale).to(torch.float64 if is_wide else draw(st.sampled_from(FLOATS)))


@st.composite
def batches(draw, size):
    examples = draw(st.sampled_from([None, None, 1, 2, 5, 400]))
    return examples and torch.randint(examples, (size,), generator=draw(generators)).sort().values


@st.composite
def indices(draw, rows, size):
    """``[rows, any]`` below ``size``."""
    columns = draw(sizes) if size else 0
    return torch.randint(max(size, 1), (rows, columns), generator=draw(generators))
