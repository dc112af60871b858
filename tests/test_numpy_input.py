import numpy as np
import pytest
import torch

from torch_geodesic import Surface, metrics

ROWS = torch.zeros(4, dtype=torch.long)
MASK = torch.ones(1, 3, dtype=torch.bool)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("pos", Surface.from_points),
        ("normal", lambda array: Surface.from_points(torch.rand(4, 3), normal=array)),
        ("logits", lambda array: metrics.mask_parts(array, ROWS, ROWS[:1], MASK)),
        ("y", lambda array: metrics.shape_iou(ROWS, array, ROWS, ROWS[:1], MASK)),
        ("iou", lambda array: metrics.mean_iou(array, ROWS)),
        ("pos", lambda array: pytest.importorskip("torch_geodesic.plot").draw_cloud(None, array)),
    ],
)
def test_an_array_is_named_with_its_remedy(name, call):
    with pytest.raises(ValueError, match=rf"numpy.ndarray; pass torch.as_tensor\({name}\)"):
        call(np.zeros((4, 3)))
