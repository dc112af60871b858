from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from ..ops import geodesic_knn_graph, geodesic_radius_graph
from ..ops._search import Pairs, Select
from ._base import Transform, surface_argument


class GeodesicRadiusGraph(Transform):
    """PyG's ``RadiusGraph`` along ``Surface.from_data(data)``: sets ``data.edge_index``.

    With ``include_distance``, ``data.edge_attr`` is the ``[E, 1]`` geodesic distances; otherwise it
    is removed. The other arguments are those of :func:`geodesic_radius_graph`.

    Example:
        >>> import torch
        >>> GeodesicRadiusGraph(1.5)(Data(pos=torch.arange(3.0).view(3, 1))).edge_index.tolist()
        [[1, 0, 2, 1], [0, 1, 1, 2]]
    """

    def __init__(
        self,
        r: float,
        loop: bool = False,
        max_num_neighbors: int | None = 32,
        flow: str = "source_to_target",
        num_workers: int = 1,
        *,
        select: Select = "uniform",
        include_distance: bool = False,
    ) -> None:
        self.r = r
        self.loop = loop
        self.max_num_neighbors = max_num_neighbors
        self.flow = flow
        self.select = select
        self.include_distance = include_distance

    def forward(self, data: Data) -> Data:
        surface = surface_argument(data)
        found = geodesic_radius_graph(
            data.pos,
            self.r,
            data.batch,
            self.loop,
            self.max_num_neighbors,
            self.flow,
            surface=surface,
            select=self.select,
            return_distance=self.include_distance,
        )
        return _set_edges(data, found)


class GeodesicKNNGraph(Transform):
    """PyG's ``KNNGraph`` along ``Surface.from_data(data)``: sets ``data.edge_index``.

    ``force_undirected`` adds the reverse of every edge, and ``include_distance`` is as in
    :class:`GeodesicRadiusGraph`. With it, unreachable neighbours are left out, so that no attribute
    is infinite. The other arguments are those of :func:`geodesic_knn_graph`.
    """

    def __init__(
        self,
        k: int = 6,
        loop: bool = False,
        force_undirected: bool = False,
        flow: str = "source_to_target",
        cosine: bool = False,
        num_workers: int = 1,
        *,
        include_distance: bool = False,
    ) -> None:
        self.k = k
        self.loop = loop
        self.force_undirected = force_undirected
        self.flow = flow
        self.cosine = cosine
        self.include_distance = include_distance

    def forward(self, data: Data) -> Data:
        surface = surface_argument(data)
        found = geodesic_knn_graph(
            data.pos,
            self.k,
            data.batch,
            self.loop,
            self.flow,
            self.cosine,
            surface=surface,
            return_distance=self.include_distance,
        )
        if self.include_distance:
            reachable = found[1].isfinite()
            found = found[0][:, reachable], found[1][reachable]
        if self.force_undirected:
            edges = found if self.include_distance else (found,)
            found = to_undirected(*edges, num_nodes=len(data.pos), reduce="min")
        return _set_edges(data, found)


def _set_edges(data: Data, found: Pairs) -> Data:
    has_distance = isinstance(found, tuple)
    data.edge_index = found[0] if has_distance else found
    data.edge_attr = found[1].unsqueeze(1) if has_distance else None
    return data
