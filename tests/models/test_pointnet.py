import pytest
import torch
from torch_geometric.data import Batch, Data

from torch_geodesic.models import pointnet_classification, pointnet_segmentation


def test_they_have_the_sizes_of_the_authors():
    classifier, segmenter = pointnet_classification(), pointnet_segmentation()
    assert [block.out_channels for block in classifier.blocks] == [64, 64, 64, 128, 1024]
    assert round(sum(p.numel() for p in classifier.parameters()) / 1e6, 1) == 3.5
    assert [block.out_channels for block in segmenter.blocks] == [64, 128, 128, 512, 2048]
    assert segmenter.head.channel_list == [2048 + 16 + 2880, 256, 256, 128, 50]


def test_the_transforms_start_as_the_identity_and_only_skew_is_penalised():
    torch.manual_seed(0)
    data = Batch.from_data_list([Data(pos=torch.randn(n, 3)) for n in (30, 7)])
    net = pointnet_classification(width=4).eval()
    plain = pointnet_classification(width=4, input_transform=None, feature_transform=None).eval()
    plain.load_state_dict(net.state_dict(), strict=False)
    torch.testing.assert_close(net(data), plain(data))

    def penalty(matrix):
        net.feature_transform.decoder.lins[-1].bias.data = (matrix - torch.eye(4)).flatten()
        return net(data, return_penalty=True)[1].item()

    assert penalty(torch.eye(4).roll(1, dims=0)) == 0
    assert penalty(2 * torch.eye(4)) == pytest.approx(0.001 * 2 * 4 * 3**2 / 2)


def test_the_classifier_is_its_blocks_a_maximum_and_its_head():
    torch.manual_seed(0)
    clouds = [torch.randn(n, 3, dtype=torch.float64) for n in (30, 7, 12)]
    net = pointnet_classification(width=4, input_transform=None, feature_transform=None, dropout=0)
    features = torch.nn.Sequential(*net.double().blocks)(torch.cat(clouds)).split([30, 7, 12])
    expected = net.head(torch.stack([x.amax(dim=0) for x in features]))
    torch.testing.assert_close(net(Batch.from_data_list([Data(pos=x) for x in clouds])), expected)
