import pytest
import torch

from torch_geodesic.nn import _segment_max


def segment_max(src, index, size, is_sorted):
    return _segment_max.segment_max(src, _segment_max.segments_of(index, size, is_sorted=is_sorted))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("is_sorted", [True, False])
def test_matches_a_loop_with_empty_segments_at_the_ends_and_inside(device, dtype, is_sorted):
    index = torch.tensor([1, 1, 1, 2, 4, 4] if is_sorted else [4, 1, 2, 1, 4, 1], device=device)
    src = (torch.randn(7, 6, device=device) - 1).to(dtype).t()
    expected = [src[index == i].amax(0) if i in index else src.new_zeros(7) for i in range(6)]
    assert torch.equal(segment_max(src, index, 6, is_sorted=is_sorted), torch.stack(expected))


def test_first_and_second_derivatives(device):
    index = torch.tensor([1, 1, 1, 3, 3], device=device)
    src = torch.randn(5, 3, dtype=torch.float64, device=device, requires_grad=True)

    def squared_max(src):
        return segment_max(src, index, 5, is_sorted=True) ** 2

    assert torch.autograd.gradcheck(squared_max, src)
    assert torch.autograd.gradgradcheck(squared_max, src)


def test_tied_rows_get_one_gradient_between_them(device):
    src = torch.ones(3, 2, device=device, requires_grad=True)
    segment_max(src, src.new_zeros(3, dtype=torch.long), 1, is_sorted=True).sum().backward()
    assert src.grad.tolist() == [[1, 1], [0, 0], [0, 0]]


def test_no_rows_at_all(device):
    src = torch.empty(0, 2, device=device, requires_grad=True)
    out = segment_max(src, src.new_empty(0, dtype=torch.long), 3, is_sorted=True)
    assert out.tolist() == [[0, 0]] * 3
    assert out.requires_grad


def test_nan_wins_wherever_it_is(device):
    src = torch.zeros(3, 3, device=device).fill_diagonal_(torch.nan)
    assert segment_max(src, src.new_zeros(3, dtype=torch.long), 1, is_sorted=True).isnan().all()
