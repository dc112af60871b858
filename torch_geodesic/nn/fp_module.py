from torch import Tensor
from torch.nn import Module

from .. import _arguments, euclidean
from ..ops import geodesic_knn_interpolate
from ..surface import Surface, choice
from ..surface.tracked import built, tracked
from ._checks import check_level
from ._shared_mlp import shared_mlp


class FPModule(Module):
    """Feature propagation (Qi et al., 2017) from a coarse level back to a finer one.

    Each fine point takes the mean of its ``k`` nearest coarse points' features, weighted by one
    over the squared distance, and then ``nn([mean, x_skip])``. It replaces the class of the same
    name in PyG's PointNet++ segmentation example and loads its state dict.

    Args:
        k: The number of coarse points to interpolate between.
        nn: The network applied to each fine point.
        metric: How distance is measured: ``"geodesic"`` or ``"euclidean"``.
    """

    def __init__(self, k: int, nn: Module, *, metric: str = "geodesic") -> None:
        super().__init__()
        _arguments.choice(metric, "metric", _arguments.METRICS)
        self.k = k
        self.nn = nn
        self.metric = metric

    def forward(
        self,
        x: Tensor,
        pos: Tensor,
        batch: Tensor | None,
        x_skip: Tensor | None,
        pos_skip: Tensor,
        batch_skip: Tensor | None,
        surface: Surface | None = None,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Returns the fine level: new features ``[N, C']``, ``pos_skip`` and ``batch_skip``.

        Args:
            x: ``[M, C]`` coarse features.
            pos: ``[M, D]`` coarse positions. They need not lie on the surface.
            batch: ``[M]``, each coarse point's example, sorted. ``None`` means one example.
            x_skip: ``[N, C_skip]`` fine features, if any.
            pos_skip: ``[N, D]`` fine positions.
            batch_skip: ``[N]``, each fine point's example.
            surface: What to measure on. By default, the surface that ``pos_skip`` or ``pos`` is
                tracked on, or else that of the fine points. The result is tracked on it.
        """
        check_level(x, pos, batch)
        check_level(x_skip, pos_skip, batch_skip, "_skip")
        source = choice.for_points(pos_skip, batch_skip, surface, pos)
        geodesic = self.metric == "geodesic"
        pos_skip = tracked(pos_skip, built(source) if geodesic else source)
        interpolate = geodesic_knn_interpolate if geodesic else euclidean.knn_interpolate
        x = interpolate(x, pos, pos_skip, batch, batch_skip, self.k)
        x = shared_mlp(self.nn, [x] if x_skip is None else [x, x_skip])
        return x, pos_skip, batch_skip

    def extra_repr(self) -> str:
        return f"k={self.k}, metric={self.metric!r}"
