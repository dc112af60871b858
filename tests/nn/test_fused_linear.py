"""The CPU kernels behind the layers, against the same formula in torch."""

import pytest
import torch
from torch.testing import assert_close

from torch_geodesic.nn._fused import linear as native
from torch_geodesic.nn._fused.linear import Operands, fused_linear, kept_by_dropout, reference

PARTS = ["stem", "table", "activation", "weight", "bias", "ptr", "seed"]
# Empty segments at both ends and inside, and segments shorter and longer than a tile.
SIZES = [0, 1, 700, 0, 0, 143, 144, 145, 2, 64, 64, 64, 31, 0]


def operands_with(parts, widths=(3, 21, 37), sizes=SIZES, dtype=torch.float64):
    def leaf(*shape):
        return torch.randn(shape, dtype=dtype, requires_grad=True)

    count, (columns, inputs, outputs) = sum(sizes), widths
    outputs = outputs if "weight" in parts else inputs
    every = {
        "stem": leaf(inputs, columns),
        "table": leaf(50, inputs),
        "activation": leaf(3, inputs),
        "weight": leaf(outputs, inputs),
        "bias": leaf(outputs),
        "ptr": torch.tensor([0, *sizes]).cumsum(0),
        "seed": torch.tensor(7),
    }
    return Operands(
        leaf(count, columns if "stem" in parts else inputs),
        rows=torch.randint(50, (count,)) if "table" in parts else None,
        dropout=0.3 * ("seed" in parts),
        **{name: every[name] for name in parts},
    )


def by_torch(operands):
    y, moments = reference(operands._replace(ptr=None), None)
    if operands.ptr is not None:
        parts = y.split(operands.ptr.diff().tolist())
        y = torch.stack([part.max(0).values if len(part) else part.sum(0) for part in parts])
    return y, moments


def with_gradients(results, operands, **options):
    generator = torch.Generator().manual_seed(3)
    weights = [torch.randn(r.shape, generator=generator).to(r.dtype) for r in results]
    leaves = [t for t in operands if isinstance(t, torch.Tensor) and t.requires_grad]
    return [*results, *torch.autograd.grad(results, leaves, weights, **options)]


def without(*names):
    return [part for part in PARTS if part not in names]


@pytest.mark.parametrize("with_moments", [False, True])
@pytest.mark.parametrize("pooled", [[], ["ptr"]], ids=["rows", "pooled"])
@pytest.mark.parametrize(
    "parts",
    [
        ["weight"],
        ["stem", "bias"],
        ["activation", "seed"],
        ["activation", "weight", "bias"],
        ["stem", "activation", "weight"],
        without("ptr"),
    ],
    ids="+".join,
)
def test_results_and_gradients(parts, pooled, with_moments):
    operands, count = operands_with(parts + pooled), 1 + with_moments
    expected = with_gradients(by_torch(operands)[:count], operands)
    for create_graph in (False, True):
        results = fused_linear(operands, with_moments)[:count]
        assert_close(with_gradients(results, operands, create_graph=create_graph), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("with_moments", [False, True])
@pytest.mark.parametrize("widths", [(1, 1, 1), (7, 16, 15), (3, 64, 128), (19, 131, 113)], ids=str)
def test_widths_around_those_of_a_vector(dtype, with_moments, widths):
    operands, count = operands_with(PARTS, widths, dtype=dtype), 1 + with_moments
    results = with_gradients(fused_linear(operands, with_moments)[:count], operands)
    expected = with_gradients(by_torch(operands)[:count], operands)
    for result, wanted in zip(results, expected, strict=True):
        assert (result - wanted).abs().max() <= 200 * torch.finfo(dtype).eps * wanted.abs().max()


def test_only_the_moments_are_used():
    operands = operands_with(PARTS)
    results = fused_linear(operands, True)[1:]
    assert_close(
        with_gradients(results, operands), with_gradients(by_torch(operands)[1:], operands)
    )


@pytest.mark.parametrize("with_moments", [False, True])
def test_the_thread_count_changes_no_bit(with_moments):
    operands, runs = operands_with(PARTS, sizes=SIZES * 8, dtype=torch.float32), []
    before = torch.get_num_threads()
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            results = fused_linear(operands, with_moments)[: 1 + with_moments]
            runs.append(with_gradients(results, operands))
    finally:
        torch.set_num_threads(before)
    assert_close(runs[1:], [runs[0]] * 2, rtol=0, atol=0)


def test_the_variance_survives_a_large_mean():
    x = torch.randn(20_000, 5) + 1e4
    assert_close(
        fused_linear(Operands(x), True)[1][1],
        x.double().var(0, correction=0).float(),
        rtol=1e-3,
        atol=0,
    )


def test_the_first_of_tied_rows_gets_the_gradient():
    x = torch.ones(300, 2, requires_grad=True)
    fused_linear(Operands(x, weight=torch.eye(2), ptr=torch.tensor([0, 300])))[0].sum().backward()
    assert x.grad[0].tolist() == x.grad.sum(0).tolist() == [1, 1]


@pytest.mark.parametrize("row", [0, 5, 200])
def test_nan_passes_the_activation_and_wins_the_maximum(row):
    operands = operands_with(["activation", "ptr"], sizes=[300, 9])
    operands.x.data[row, 4] = torch.nan
    assert fused_linear(operands)[0].isnan().nonzero().tolist() == [[0, 4]]


def test_dropout_is_independent_across_rows_columns_and_seeds():
    masks = [kept_by_dropout(torch.empty(20_000, 40), torch.tensor(s), 0.25) for s in (1, 2)]
    draws = torch.cat([masks[0][1:], masks[0][:-1], masks[1][1:]], dim=1)
    assert_close(draws.mean(0), torch.full((120,), 0.75), rtol=0, atol=0.015)
    assert_close(draws.T.corrcoef(), torch.eye(120), rtol=0, atol=0.035)


@pytest.mark.parametrize("parts", [PARTS, ["activation", "weight"]], ids="+".join)
@pytest.mark.parametrize("with_moments", [False, True])
def test_the_registration(parts, with_moments):
    operands = operands_with(parts, sizes=[3, 0, 5])
    results = torch.library.opcheck(native._forward, (*operands, with_moments))
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": torch.zeros(4, 5)}, r"'weight' must have shape \[4, 21\]"),
        ({"rows": torch.tensor([0, 1, 50])}, r"'rows' must lie in \[0, 50\)"),
        ({"ptr": torch.tensor([0, 4, 3])}, "'ptr' must ascend from 0 to 3"),
        ({"rows": None}, "need each other"),
        ({"dropout": 1.0}, "'dropout' must lie in"),
    ],
)
def test_bad_operands_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fused_linear(operands_with(PARTS, sizes=[3])._replace(**change))
