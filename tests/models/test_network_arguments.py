import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from torch_geodesic.models import Network, magnet_classification


@pytest.mark.parametrize("classes", [np.int64(5), torch.tensor(5)])
def test_counts_may_be_arrays_and_saved_weights_keep_their_precision(tmp_path, classes):
    network = magnet_classification(classes, width=8).double().eval()
    network.save(tmp_path / "network.pt")
    data = Data(pos=torch.rand(300, 3).double())
    scores = Network.load(tmp_path / "network.pt")(data)
    assert scores.shape == (1, 5)
    assert torch.equal(scores, network(data))
