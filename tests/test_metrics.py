import pytest
import torch

from torch_geodesic.metrics import mask_parts, mean_iou, shape_iou

PARTS = [[0, 1], [2, 3, 4], [5, 6, 7, 8]]
Y_MASK = torch.tensor([[part in own for part in range(9)] for own in PARTS])


def iou_with_sets(pred, y, parts):
    total = 0.0
    for part in parts:
        predicted = {i for i, p in enumerate(pred) if p == part}
        true = {i for i, p in enumerate(y) if p == part}
        total += len(predicted & true) / len(predicted | true) if predicted | true else 1.0
    return total / len(parts)


def test_shape_iou_matches_set_arithmetic(device):
    generator = torch.Generator().manual_seed(0)
    category = torch.randint(3, (40,), generator=generator)
    batch = torch.repeat_interleave(torch.randint(1, 12, (40,), generator=generator))
    y = torch.multinomial(Y_MASK[category][batch].float(), 1, generator=generator)[:, 0]
    pred = torch.multinomial(Y_MASK[category][batch] + 0.1, 1, generator=generator)[:, 0]

    iou = shape_iou(*(t.to(device) for t in (pred, y, batch, category)), Y_MASK)

    expected = [
        iou_with_sets(pred[batch == i].tolist(), y[batch == i].tolist(), PARTS[c])
        for i, c in enumerate(category)
    ]
    assert iou.tolist() == pytest.approx(expected)


def test_a_part_absent_from_truth_and_prediction_scores_one():
    y, pred = torch.tensor([2, 2, 3, 3]), torch.tensor([2, 3, 3, 3])
    iou = shape_iou(pred, y, torch.zeros(4, dtype=torch.long), torch.tensor([1]), Y_MASK)
    assert iou.item() == pytest.approx((1 / 2 + 2 / 3 + 1) / 3)


def test_the_argmax_stays_within_the_category(device):
    logits = torch.arange(9.0, device=device).repeat(3, 1)
    batch, category = torch.tensor([0, 0, 1], device=device), torch.tensor([1, 0], device=device)
    assert mask_parts(logits, batch, category, Y_MASK).argmax(dim=1).tolist() == [4, 4, 1]


def test_means_over_shapes_and_over_the_categories_present():
    scores = mean_iou(torch.tensor([1.0, 0.25, 0.5, 0.75]), torch.tensor([7, 2, 7, 7]))
    assert scores.per_category == {2: 0.25, 7: 0.75}
    assert scores.instance_miou == 0.625
    assert scores.class_miou == 0.5


def test_bad_input_is_refused():
    zero = torch.tensor([0])
    with pytest.raises(ValueError, match="another category"):
        shape_iou(zero, torch.tensor([5]), zero, zero, Y_MASK)
    with pytest.raises(ValueError, match="pred must hold part ids from 0 to 8"):
        shape_iou(torch.tensor([9]), zero, zero, zero, Y_MASK)
    with pytest.raises(ValueError, match=r"shape \[N\]"):
        shape_iou(torch.zeros(1, 9), zero, zero, zero, Y_MASK)
    with pytest.raises(ValueError, match=r"logits must have shape \[1, 9\]"):
        mask_parts(torch.zeros(1, 2), zero, zero, Y_MASK)
    with pytest.raises(ValueError, match="at least one"):
        mean_iou(torch.empty(0), torch.empty(0))
