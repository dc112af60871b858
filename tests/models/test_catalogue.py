import pytest
import torch
from torch_geometric.data import Batch

from torch_geodesic.datasets import GeneratedParts
from torch_geodesic.metrics import mask_parts
from torch_geodesic.models import CLASSIFIERS, SEGMENTERS

SAMPLERS = ["fps", "geodesic_fps", "kmeans++", "geodesic_kmeans++"]
CASES = [(m, s) for m in CLASSIFIERS for s in ([None] if m == "pointnet" else SAMPLERS)]


@pytest.fixture(scope="module")
def batches():
    """Four training batches with three shapes of each category, and a test batch."""
    train, test = (GeneratedParts(split=s, num_shapes=12, num_points=96) for s in ("train", "test"))
    return [Batch.from_data_list(train[i::4]) for i in range(4)], Batch.from_data_list(test)


def accuracy_after_training(models, name, sampler, batches, label, restrict):
    torch.manual_seed(0)
    options = {"width": 16, "dropout": 0.0}
    if sampler is not None:
        centres = [24, 8, 4] if (models, name) == (SEGMENTERS, "magnet") else [24, 8]
        if (models, name) == (CLASSIFIERS, "pointnet2_kmeans"):
            centres = [96, 64]  # with balls of three points, few centres would miss most of a shape
        options |= {"sampler": sampler, "centres": centres, "radius_scale": 1.5}
    train, test = batches
    net = models[name](int(test[label].max()) + 1, **options)
    for module in net.modules():  # so few steps would leave most of the initial running variance
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = 0.3
    optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 4 * 15)
    for data in train * 15:
        scores, penalty = net(data, return_penalty=True)
        optimizer.zero_grad()
        (
            torch.nn.functional.cross_entropy(restrict(scores, data), data[label]) + penalty
        ).backward()
        optimizer.step()
        schedule.step()
    return (restrict(net.eval()(test), test).argmax(dim=1) == test[label]).float().mean()


@pytest.mark.parametrize(("name", "sampler"), CASES)
def test_every_classifier_learns_the_built_in_shapes(name, sampler, batches):
    accuracy = accuracy_after_training(
        CLASSIFIERS, name, sampler, batches, "category", lambda scores, _: scores
    )
    assert accuracy > 0.5  # chance is 0.25


@pytest.mark.parametrize(("name", "sampler"), CASES)
def test_every_segmenter_learns_the_built_in_shapes(name, sampler, batches):
    y_mask, test = GeneratedParts(num_shapes=0).y_mask, batches[1]

    def restrict(scores, data):
        return mask_parts(scores, data.batch, data.category, y_mask)

    largest_parts = test.y.bincount().view(4, 4).amax(dim=1).sum() / len(test.y)
    accuracy = accuracy_after_training(SEGMENTERS, name, sampler, batches, "y", restrict)
    assert accuracy > largest_parts + 0.15
