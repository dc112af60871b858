import meshes
import pytest
import torch
from meshes import all_pairs, distances, mesh
from torch_geometric.data import Batch, Data

from torch_geodesic import Surface
from torch_geodesic.transforms import SampleSurfacePoints

BOX = meshes.box(1, 2, 4)


def test_points_are_uniform_and_have_their_faces_normals(device):
    data = Data(**BOX.to(device)._asdict(), num_nodes=8)
    out = SampleSurfacePoints(4000, include_normals=True, seed=0)(data)
    assert (out.num_nodes, out.face, out.pos.device) == (4000, None, data.pos.device)
    unit, normal = out.pos.cpu() / torch.tensor([0.5, 1, 2]), out.normal.cpu()
    torch.testing.assert_close((unit * normal).sum(dim=1), torch.ones(4000).double())
    torch.testing.assert_close(
        normal.abs().mean(dim=0), meshes.vector([8, 4, 2]) / 14, atol=0.03, rtol=0
    )
    along = unit[normal == 0]
    assert along.abs().max() <= 1
    assert along.histc(4, -1, 1).min() > 0.23 * len(along)


def test_the_surface_is_the_mesh_s_and_replaces_an_earlier_one():
    data = Surface.from_mesh(*BOX).store(Data(**BOX._asdict(), normal=BOX.pos))
    out = SampleSurfacePoints(100, tolerance=0.05)(data)
    expected = distances(BOX, points=out.pos, tolerance=0.05)
    torch.testing.assert_close(all_pairs(Surface.from_data(out)), expected)
    assert "normal" not in out


def test_draws_follow_the_seed_or_else_torch():
    def draw(torch_seed, seed=None):
        torch.manual_seed(torch_seed)
        return SampleSurfacePoints(5, seed=seed)(Data(**BOX._asdict())).pos.tolist()

    assert draw(0) == draw(0) != draw(1)
    assert draw(0, seed=3) == draw(1, seed=3) != draw(1, seed=4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (Data(pos=BOX.pos), "no tensor 'face'"),
        (Data(pos=BOX.pos, face=BOX.face.t()), r"pass face.t\(\)"),
        (Data(pos=BOX.pos, face=BOX.face + 1), "'face' holds 8"),
        (Data(pos=BOX.pos, face=BOX.face[:, :0]), "no area"),
        (Data(**mesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]])._asdict()), "no area"),
        (Batch.from_data_list([Data(**BOX._asdict())] * 2), "before batching"),
    ],
)
def test_bad_meshes_raise(data, message):
    with pytest.raises(ValueError, match=message):
        SampleSurfacePoints(10)(data)
