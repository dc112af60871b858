import copy

import pytest
import torch
from torch.nn import Identity, ModuleDict
from torch_geometric.nn import MLP

from torch_geodesic.nn import FPModule, GlobalSAModule
from torch_geodesic.surface import Surface


def test_euclidean_outputs_and_gradients_match_brute_force(cloud, assert_same_function):
    x_skip, pos_skip, batch_skip = cloud
    pos, batch = pos_skip[::5] + 0.1, batch_skip[::5]
    x = torch.randn(len(pos), 4, dtype=pos.dtype, device=pos.device, requires_grad=True)
    reference = ModuleDict({"nn": MLP([9, 16, 4])}).to(x.device, x.dtype)
    layer = FPModule(3, copy.deepcopy(reference["nn"]), metric="euclidean")
    layer.load_state_dict(reference.state_dict())

    out, out_pos, out_batch = layer(x, pos, batch, x_skip, pos_skip, batch_skip)

    squared = (pos_skip[:, None] - pos).detach().square().sum(dim=2)
    nearest = squared.masked_fill(batch_skip[:, None] != batch, torch.inf).topk(3, largest=False)
    weight = torch.nn.functional.normalize(1 / nearest.values, p=1)
    mean = (weight[:, :, None] * x[nearest.indices]).sum(dim=1)
    expected = reference["nn"](torch.cat([mean, x_skip], dim=1))
    assert torch.equal(out_batch, batch_skip)
    assert_same_function(
        torch.cat([out, out_pos], dim=1),
        torch.cat([expected, pos_skip], dim=1),
        [x, x_skip, pos_skip],
        layer,
        reference,
    )


def test_geodesic_weights_follow_the_path(device):
    # The path 0 - 3 - 1 doubles back, so its middle point is 3 and 2 from the ends.
    pos = torch.tensor([[0.0], [3], [1], [1.5]], device=device)
    surface = Surface.from_edges(pos, torch.tensor([[0, 1, 1], [1, 2, 3]], device=device))
    x = torch.tensor([[1.0], [0]], device=device)
    out, _, _ = FPModule(2, Identity())(x, pos[[0, 2]], None, None, pos, None, surface)
    expected = [1, 3**-2 / (3**-2 + 2**-2), 0, 4.5**-2 / (4.5**-2 + 3.5**-2)]
    assert out[:, 0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("metric", ["geodesic", "euclidean"])
@pytest.mark.parametrize("k", [1, 3])
def test_the_global_feature_reaches_every_piece_of_its_example(sheets, metric, k):
    x, pos, batch = sheets
    fine = (torch.cat([x, -x]), torch.cat([pos, pos]) + 7, torch.cat([batch, batch + 1]))
    coarse = GlobalSAModule(Identity())(*fine)
    out, _, _ = FPModule(k, Identity(), metric=metric)(*coarse, *fine)
    torch.testing.assert_close(out, torch.cat([coarse[0][fine[2]], fine[0]], dim=1))


def test_bad_input_is_refused(cloud):
    x, pos, batch = cloud
    with pytest.raises(ValueError, match="'metric' must be"):
        FPModule(3, Identity(), metric="cosine")
    with pytest.raises(ValueError, match=r"x_skip must have shape \[260, channels\]"):
        FPModule(3, Identity())(x, pos, batch, x[:9], pos, batch)
