import pytest
import torch

from torch_geodesic.metrics import shape_iou
from torch_geodesic.nn import lovasz_loss

Y_MASK = torch.tensor([[1, 1, 0, 0, 0], [0, 0, 1, 1, 1]], dtype=torch.bool)


def test_confident_predictions_cost_one_minus_the_miou(device):
    category = torch.randint(2, (30,), device=device)
    batch = torch.repeat_interleave(torch.randint(1, 9, (30,), device=device))
    own = Y_MASK.to(device)[category][batch]
    y, pred = torch.multinomial(own.float(), 2, replacement=True).t()
    logits = 50.0 * torch.nn.functional.one_hot(pred, 5) + 99 * ~own
    expected = 1 - shape_iou(pred, y, batch, category, Y_MASK).mean().item()
    assert lovasz_loss(logits, y, batch, category, Y_MASK).item() == pytest.approx(expected)


def test_an_absent_part_costs_its_largest_probability(device):
    logits = torch.tensor([[0.9, 0.1, 1, 1, 1], [0.7, 0.3, 1, 1, 1]], device=device).log()
    zeros = torch.zeros(2, dtype=torch.long, device=device)
    loss = lovasz_loss(logits.requires_grad_(), zeros, zeros, zeros[:1], Y_MASK)
    assert loss.item() == pytest.approx(((0.1 + 0.3) / 2 + 0.3) / 2)
    assert torch.autograd.grad(loss, logits)[0].sign().tolist() == [[-1, 1, 0, 0, 0]] * 2
