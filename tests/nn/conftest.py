import pytest
import torch


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def cloud(device):
    """Features, positions and batch of three examples of different sizes, in float64."""
    generator = torch.Generator().manual_seed(1)
    batch = torch.repeat_interleave(torch.tensor([90, 40, 130]))
    x = torch.randn(len(batch), 5, dtype=torch.float64, generator=generator)
    pos = torch.randn(len(batch), 3, dtype=torch.float64, generator=generator)
    pos = torch.nn.functional.normalize(pos)
    return x.to(device).requires_grad_(), pos.to(device).requires_grad_(), batch.to(device)


@pytest.fixture
def sheets(device):
    """Two jittered 20 x 20 grids of spacing 1, four apart, and the sheet of each point, one-hot."""
    generator = torch.Generator().manual_seed(2)
    pos = torch.cartesian_prod(torch.arange(20.0), torch.arange(20.0), torch.tensor([0.0, 4.0]))
    sheet = torch.nn.functional.one_hot((pos[:, 2] > 2).long()).float()
    pos += torch.empty_like(pos).uniform_(-0.2, 0.2, generator=generator)
    return sheet.to(device), pos.to(device), torch.zeros(len(pos), dtype=torch.long, device=device)


@pytest.fixture
def assert_same_function():
    """Checks two outputs, and their gradients for the inputs and for each side's parameters."""

    def check(out, expected, inputs, module, reference):
        torch.testing.assert_close(out, expected)
        weight = torch.randn_like(out)
        torch.testing.assert_close(
            torch.autograd.grad(out, [*inputs, *module.parameters()], weight),
            torch.autograd.grad(expected, [*inputs, *reference.parameters()], weight),
        )

    return check
