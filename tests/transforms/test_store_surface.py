import meshes
import pytest
import torch
import torch_geometric.transforms as T
from clouds import sphere
from meshes import all_pairs, distances
from torch_geometric.data import Data, HeteroData, InMemoryDataset
from torch_geometric.loader import DataLoader

from torch_geodesic import Surface
from torch_geodesic.transforms import SampleSurfacePoints, SurfaceFromMesh, SurfaceFromPoints

SHAPES = [meshes.bumpy(1), meshes.box(1, 2, 3).soup(), meshes.teardrop(), meshes.ball(1)]


class Shapes(InMemoryDataset):
    processed_file_names = "data.pt"

    def __init__(self, root, **transforms):
        super().__init__(str(root), log=False, **transforms)
        self.load(self.processed_paths[0])

    def process(self):
        prepare = self.pre_transform or (lambda data: data)
        self.save([prepare(Data(**s._asdict())) for s in SHAPES], self.processed_paths[0])


def test_from_points_passes_its_options_and_leaves_the_edges_alone(device):
    pos, edge_index = sphere(80).to(device), torch.tensor([[0], [1]], device=device)
    data = Data(pos=pos, normal=pos.sign(), edge_index=edge_index)
    out = SurfaceFromPoints(k=30)(data)
    expected = Surface.from_points(pos, k=30, normal=data.normal)
    assert torch.equal(Surface.from_data(out).edge_index, expected.edge_index)
    assert out.edge_index is edge_index
    assert "surface_node" not in data


def test_from_mesh_passes_its_options_and_outlives_the_faces():
    out = SurfaceFromMesh(remove_faces=True, tolerance=None)(Data(**SHAPES[0]._asdict()))
    assert "face" not in out
    expected = distances(SHAPES[0], tolerance=None)
    torch.testing.assert_close(all_pairs(Surface.from_data(out)), expected)
    with pytest.raises(ValueError, match="no tensor 'face'"):
        SurfaceFromMesh()(out)


@pytest.mark.parametrize(
    "store", [SurfaceFromPoints(), SurfaceFromMesh(), SampleSurfacePoints(60, seed=0)], ids=repr
)
def test_they_work_through_save_and_load_and_in_workers(store, tmp_path):
    normalise = T.NormalizeScale()
    Shapes(tmp_path / "saved", pre_transform=store)
    saved = Shapes(tmp_path / "saved", pre_transform=store, transform=normalise)
    live = Shapes(tmp_path / "live", transform=T.Compose([store, normalise]))
    expected = all_pairs(Surface.from_data(normalise(store(Data(**SHAPES[3]._asdict())))))
    for dataset, workers in [(saved, 0), (live, 2)]:
        _, batch = DataLoader(dataset, batch_size=2, num_workers=workers)
        found = all_pairs(Surface.from_data(batch))
        torch.testing.assert_close(found[-len(expected) :, : len(expected)], expected)


@pytest.mark.parametrize(
    "store", [SurfaceFromPoints(), SurfaceFromMesh(), SampleSurfacePoints(60, seed=0)], ids=repr
)
def test_they_take_a_node_store(store):
    shape = {**SHAPES[0]._asdict(), "y": torch.arange(len(SHAPES[0].pos))}
    scene = HeteroData(hand=shape)
    torch.testing.assert_close(store(scene["hand"]).to_dict(), store(Data(**shape)).to_dict())


def test_the_repr_that_earlier_caches_were_made_with_stays():
    assert repr(SurfaceFromPoints(k=None)) == "SurfaceFromPoints()"
    assert repr(SampleSurfacePoints(9)) == (
        "SampleSurfacePoints(num=9, include_normals=False, seed=None)"
    )


def test_pyg_notices_a_changed_setting(tmp_path):
    assert repr(SurfaceFromMesh(tolerance=0.1, join="all")) == (
        "SurfaceFromMesh(remove_faces=False, join='all', tolerance=0.1)"
    )
    Shapes(tmp_path, pre_transform=SurfaceFromMesh())
    with pytest.warns(UserWarning, match="pre_transform"):
        Shapes(tmp_path, pre_transform=SurfaceFromMesh(tolerance=0.1))
