from torch_geodesic.models import SEGMENTERS, pointnet2_classification, pointnet2_segmentation


def table(net):
    return [(level.num_samples, level.r, level.max_num_neighbors) for level in net.levels]


def test_the_classifiers_have_the_sizes_of_the_authors():
    single, multi = pointnet2_classification(), pointnet2_classification(multi_scale=True)
    assert table(single) == [(512, 0.2, 32), (128, 0.4, 64)]
    assert table(multi) == [
        (512, [0.1, 0.2, 0.4], [16, 32, 128]),
        (128, [0.2, 0.4, 0.8], [32, 64, 128]),
    ]
    millions = [sum(p.numel() for p in net.parameters()) / 1e6 for net in (single, multi)]
    assert [round(count, 2) for count in millions] == [1.48, 1.75]
    assert not single.is_geodesic


def test_the_segmenters_have_the_sizes_of_the_authors():
    single = pointnet2_segmentation(use_normals=True)
    multi = pointnet2_segmentation(use_normals=True, multi_scale=True)
    assert table(single) == [(512, 0.2, 64), (128, 0.4, 64)]
    assert single.levels[0].conv.local_nn.channel_list == [3 + 3, 64, 64, 128]
    assert single.propagation[-1].nn.channel_list == [128 + 6, 128, 128, 128]
    assert [up.nn.channel_list for up in multi.propagation] == [
        [1024 + 512, 256, 256],
        [256 + 320, 256, 128],
        [128 + 6 + 16, 128, 128],
    ]


def test_options_reach_every_level():
    net = pointnet2_classification(
        multi_scale=True, centres=[9, 3], radius_scale=2, max_num_neighbors=5, metric="geodesic"
    )
    assert table(net) == [(9, [0.2, 0.4, 0.8], 5), (3, [0.4, 0.8, 1.6], 5)]
    assert {level.metric for level in net.levels} == {"geodesic"}
    report = SEGMENTERS["pointnet2_kmeans"]()
    assert table(report) == [(512, 0.2, 3), (128, 0.4, 3)]
    assert {(level.sampler, level.select) for level in report.levels} == {("kmeans++", "nearest")}
    assert report.propagation[-1].k >= 512
