from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.data import Data

from .. import _arguments
from .._native import library, soundness
from .._native.mesh import graph_from_mesh
from .._native.records import Graph
from . import stored
from .mesh_options import mesh_settings


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """A batch of shapes as one undirected graph. Geodesic distance is the shortest path in it.

    Make one with a ``from_*`` method and treat its tensors as read-only. Node ``i`` is the caller's
    point ``i``.

    Attributes:
        pos: ``[N, D]`` positions of the nodes, float32 or float64.
        ptr: ``[B + 1]``; example ``b`` has the nodes from ``ptr[b]`` up to ``ptr[b + 1]``.
        rowptr: ``[N + 1]``; node ``i`` has the edges from ``rowptr[i]`` up to ``rowptr[i + 1]``.
        col: ``[E]`` int32, the node that each edge leads to. Edges are stored in both directions.
        length: ``[E]`` lengths of the edges.

    Example:
        >>> surface = Surface.from_points(torch.rand(100, 3))
        >>> surface.num_nodes
        100
    """

    pos: Tensor
    ptr: Tensor
    rowptr: Tensor
    col: Tensor
    length: Tensor

    @classmethod
    def from_points(
        cls,
        pos: Tensor,
        batch: Tensor | None = None,
        *,
        k: int | None = None,
        normal: Tensor | None = None,
        max_edge_length: float | None = None,
    ) -> "Surface":
        """Estimates the surface of a bare cloud.

        In 3-D, each point is joined to the near points that lie in its tangent plane, and a point
        on a scan line or in a clump looks farther. Other dimensions get the graph of ``k=10``.

        Args:
            pos: ``[N, D]`` points. A repeated point counts once.
            batch: ``[N]`` sorted example numbers.
            k: Builds the plain symmetric graph of each point's ``k`` nearest instead. All that tie
                for last place are taken.
            normal: ``[N, D]`` normals of any length and sign. Where they are oriented, they keep
                apart close sheets that face opposite ways. A zero normal means unknown.
            max_edge_length: Longer edges are left out.
        """
        k = 0 if k is None else _arguments.count(k, "k", least=1)
        longest = _arguments.length(max_edge_length, "max_edge_length")
        return cls(
            *library.from_points(pos.detach(), batch, k, _arguments.detached(normal), longest)
        )

    @classmethod
    def from_edges(
        cls,
        pos: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        *,
        length: Tensor | None = None,
    ) -> "Surface":
        """Takes a graph as the surface.

        Args:
            pos: ``[N, D]`` positions of the nodes.
            edge_index: ``[2, E]`` edges, in one direction or both. Loops are ignored, and the
                shortest of repeated edges counts.
            batch: ``[N]`` sorted example numbers.
            length: ``[E]`` lengths; by default the straight distances between the ends.
        """
        return cls(
            *library.from_edges(pos.detach(), batch, edge_index, _arguments.detached(length))
        )

    @classmethod
    def from_mesh(
        cls,
        pos: Tensor,
        face: Tensor,
        batch: Tensor | None = None,
        *,
        points: Tensor | None = None,
        points_batch: Tensor | None = None,
        tolerance: float | None = 0.2,
        join: Literal["parts", "all", "none"] = "parts",
        bridge: Literal["shortest", "all", "none"] = "shortest",
        max_gap: float = 0.1,
        max_edge_length: float | None = None,
        snap: bool = False,
    ) -> "Surface":
        """Measures along triangles, whether they are a clean mesh or a soup.

        Lengths among the options are shares of each mesh's radius. The work is done on the CPU and
        the result is on the device of ``pos``.

        Args:
            pos: ``[N, 3]`` or ``[N, 2]`` vertices. They are the nodes unless ``points`` is given.
            face: ``[3, F]`` triangles, wound either way.
            batch: ``[N]`` sorted example numbers.
            points: ``[M, 3]`` points on the mesh, to be the nodes. A cloud that is off it raises.
            points_batch: ``[M]`` sorted example numbers.
            tolerance: The worst relative error between the vertices of a clean mesh; the mean is
                far smaller. Lower gives more edges. ``None`` follows the edges alone.
            join: Where faces that cross or touch are joined: between different ``"parts"``, in
                ``"all"`` places, a part with itself included, or in ``"none"``.
            bridge: How pieces that come within ``max_gap`` are connected: by the ``"shortest"``
                bridges that do it, between ``"all"`` such vertices, or by ``"none"``.
            max_gap: The longest bridge.
            max_edge_length: Split longer edges first. Only ``tolerance=None``, ``bridge="all"``
                and ``snap`` gain by it.
            snap: Each of ``points`` takes its nearest vertex instead of its place on a triangle.

        Example:
            >>> square = torch.tensor([[0.0, 0, 0], [3, 0, 0], [3, 4, 0], [0, 4, 0]])
            >>> surface = Surface.from_mesh(square, torch.tensor([[0, 1, 2], [0, 2, 3]]).t())
            >>> surface.length.unique().tolist()
            [3.0, 4.0, 5.0]
        """
        settings = mesh_settings(tolerance, join, bridge, max_gap, max_edge_length, snap)
        return cls(*graph_from_mesh(pos, face, batch, points, points_batch, settings))

    @classmethod
    def from_data(cls, data: Data) -> "Surface":
        """The surface of a PyG ``Data`` or ``Batch``: stored, else from faces, else from points.

        A stored surface follows ``data.pos`` through scaling and rotation. It raises if points were
        dropped or reordered after it was built.
        """
        pos = _arguments.attribute(data, "pos")
        if stored.is_stored(data):
            return cls(*stored.read(data))
        batch = getattr(data, "batch", None)  # A node store of `HeteroData` has no default.
        if "face" in data:
            return cls.from_mesh(pos, data.face, batch)
        return cls.from_points(pos, batch, normal=getattr(data, "normal", None))

    def store(self, data: Data) -> Data:
        """Keeps this surface on ``data``, whose ``pos`` are its nodes, and returns ``data``.

        PyG then batches and saves it with the rest, and :meth:`from_data` gives it back.
        """
        pos = _arguments.attribute(data, "pos")
        if not torch.equal(pos.to(self.pos).flatten(), self.pos.flatten()):
            raise ValueError("'data.pos' is not this surface's nodes; store it before moving them")
        stored.write(data, *(t.to(pos.device) for t in (self.ptr, self.edge_index, self.length)))
        return data

    @property
    def num_nodes(self) -> int:
        return self.pos.size(0)

    @property
    def edge_index(self) -> Tensor:
        """``[2, E]`` edges in both directions, in the order of :attr:`length`."""
        row = torch.repeat_interleave(self.rowptr.diff(), output_size=self.col.size(0))
        return torch.stack([row, self.col.long()])

    @property
    def num_pieces(self) -> int:
        """The number of connected pieces in the whole batch. Different pieces are ``inf`` apart."""
        graph = soundness.checked(Graph(*tensors_of(self)))
        links = (
            np.ones(len(graph.col), dtype=bool),
            graph.col.cpu().numpy(),
            graph.rowptr.cpu().numpy(),
        )
        matrix = csr_array(links, shape=(self.num_nodes, self.num_nodes))
        return int(connected_components(matrix, directed=False, return_labels=False))

    @property
    def device(self) -> torch.device:
        return self.pos.device

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Surface":
        """The same surface on ``device``."""
        return self._moved(lambda tensor: tensor.to(device=device, non_blocking=non_blocking))

    # PyG's `Data` and torch's `DataLoader` call these three on whatever a batch holds.
    def cpu(self) -> "Surface":
        return self.to("cpu")

    def cuda(
        self, device: torch.device | int | None = None, non_blocking: bool = False
    ) -> "Surface":
        return self._moved(lambda tensor: tensor.cuda(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Surface":
        return self._moved(Tensor.pin_memory)

    def _moved(self, move: Callable[[Tensor], Tensor]) -> "Surface":
        tensors = tensors_of(self)
        moved = [move(tensor) for tensor in tensors]
        if not torch.compiler.is_compiling() and soundness.is_known(tensors):
            soundness.vouch_for(Graph(*moved))
        return Surface(*moved)

    def __repr__(self) -> str:
        return (
            f"Surface(examples={len(self.ptr) - 1}, nodes={self.num_nodes}, "
            f"edges={len(self.col) // 2}, dtype={self.pos.dtype}, device={self.device})"
        )


def tensors_of(surface: Surface | None) -> list[Tensor]:
    """A surface as the registered operators take it."""
    if surface is None:
        return []
    if not isinstance(surface, Surface):
        raise ValueError(
            f"'surface' must be a Surface, got {type(surface).__name__}; make one with a "
            "Surface.from_* method"
        )
    return [surface.pos, surface.ptr, surface.rowptr, surface.col, surface.length]
