from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.data import Data

from .. import _arguments
from .._native import DEFAULT_GRAPH, Graph, mesh, operators
from . import stored
from .mesh_options import mesh_settings


# A dataclass, since Lightning casts a batch by assigning to the fields of a copy of each.
@dataclass(init=False, eq=False, repr=False)
class Surface:
    """A batch of shapes as one undirected graph. Geodesic distance is the shortest path in it.

    Make one with a ``from_*`` method. Node ``i`` is the caller's point ``i``. A surface keeps its
    tensors to itself: the constructor checks and copies them, and each attribute gives a copy.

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

    def __init__(
        self, pos: Tensor, ptr: Tensor, rowptr: Tensor, col: Tensor, length: Tensor
    ) -> None:
        self.__setstate__(Graph(pos, ptr, rowptr, col, length)._asdict())

    @classmethod
    def _adopt(cls, tensors: Sequence[Tensor]) -> "Surface":
        """Takes sound tensors that only surfaces refer to, as the builders return them."""
        surface = object.__new__(cls)
        surface._graph = Graph(*tensors)
        return surface

    # Users' files hold this state: never change it.
    def __getstate__(self) -> dict[str, Tensor]:
        return self._graph._asdict()

    def __setstate__(self, state: Mapping[str, Tensor]) -> None:
        given = [_arguments.tensor(state[name], name).detach() for name in Graph._fields]
        self._graph = Graph(*operators.from_tensors(given))

    def __copy__(self) -> "Surface":
        return self._adopt(self._graph)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Surface":
        return self._adopt(self._graph)  # Nothing writes to these tensors.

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
        _arguments.tensors(pos=pos, batch=batch, normal=normal)
        k = DEFAULT_GRAPH if k is None else _arguments.count(k, "k", least=1)
        longest = _arguments.length(max_edge_length, "max_edge_length")
        return cls._adopt(
            operators.from_points(pos.detach(), batch, k, _arguments.detached(normal), longest)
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
        _arguments.tensors(pos=pos, edge_index=edge_index, batch=batch, length=length)
        return cls._adopt(
            operators.from_edges(pos.detach(), batch, edge_index, _arguments.detached(length))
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
        bridge: Literal["shortest", "objects", "all", "none"] = "shortest",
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
                bridges that do it, which leave separate closed objects apart, by those between
                ``"objects"`` too, between ``"all"`` such vertices, or by ``"none"``.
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
        _arguments.tensors(
            pos=pos, face=face, batch=batch, points=points, points_batch=points_batch
        )
        with torch._C.DisableTorchFunctionSubclass():  # or the nodes would be tracked points
            return cls._adopt(
                mesh.graph_from_mesh(pos, face, batch, points, points_batch, settings)
            )

    @classmethod
    def from_data(cls, data: Data) -> "Surface":
        """The surface of a PyG ``Data`` or ``Batch``: tracked, stored, from faces or from points.

        The first of these that there is counts. A stored surface follows ``data.pos`` through
        scaling and rotation, and raises if points were dropped or reordered after it was built. A
        tracked ``data.pos`` gives the shapes that it was taken from, with all of their nodes.
        """
        from . import choice  # which builds on this class

        return choice.for_data(data)

    def track(self, pos: Tensor) -> Tensor:
        """``pos`` as :class:`TrackedPoints`, which operators and layers measure on this surface.

        Args:
            pos: ``[N, D]`` nodes of this surface. The result shares its memory and its gradient.

        Example:
            >>> from torch_geodesic import geodesic_knn_graph
            >>> pos = torch.tensor([[0.0, 0], [0, 5], [1, 5], [1, 0]])
            >>> pos = Surface.from_edges(pos, torch.tensor([[0, 1, 2], [1, 2, 3]])).track(pos)
            >>> geodesic_knn_graph(pos[[0, 3]], 1, return_distance=True)[1].tolist()
            [11.0, 11.0]
        """
        from .tracked import tracked  # which builds on this class

        dim = self._graph.pos.size(1)
        if _arguments.tensor(pos, "pos").dim() < 2 or pos.size(-1) != dim:
            raise ValueError(
                f"'pos' must have shape [N, {dim}] like the surface's nodes, got {list(pos.shape)}"
            )
        return tracked(pos, self if pos.device == self.device else self.to(pos.device))

    def store(self, data: Data) -> Data:
        """Keeps this surface on ``data``, whose ``pos`` are its nodes, and returns ``data``.

        PyG then batches and saves it with the rest, and :meth:`from_data` gives it back.
        """
        pos, (nodes, ptr, _, _, length) = _arguments.attribute(data, "pos"), self._graph
        if not torch.equal(pos.to(nodes).flatten(), nodes.flatten()):
            raise ValueError("'data.pos' is not this surface's nodes; store it before moving them")
        if hasattr(pos, "_source"):  # Tracked points would keep to their earlier surface.
            data.pos = self.track(pos)
        stored.write(data, *(t.to(pos.device) for t in (ptr, self.edge_index, length)))
        return data

    @property
    def num_nodes(self) -> int:
        return self._graph.pos.size(0)

    @property
    def edge_index(self) -> Tensor:
        """``[2, E]`` edges in both directions, in the order of :attr:`length`."""
        rowptr, col = self._graph.rowptr, self._graph.col
        row = torch.repeat_interleave(rowptr.diff(), output_size=col.size(0))
        return torch.stack([row, col.long()])

    @property
    def num_pieces(self) -> int:
        """The number of connected pieces in the whole batch. Different pieces are ``inf`` apart."""
        rowptr, col = self._graph.rowptr.cpu(), self._graph.col.cpu()
        links = np.ones(len(col), dtype=bool), col.numpy().copy(), rowptr.numpy().copy()
        matrix = csr_array(links, shape=(self.num_nodes, self.num_nodes))
        return int(connected_components(matrix, directed=False, return_labels=False))

    @property
    def device(self) -> torch.device:
        return self._graph.pos.device

    def to(
        self,
        device: torch.device | str | int | torch.dtype | None = None,
        non_blocking: bool = False,
        *,
        dtype: torch.dtype | None = None,
    ) -> "Surface":
        """The same surface on ``device``, or for points that were cast to ``dtype``.

        The nodes are rounded as such points are. Lengths stay in float32 at least.
        """
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        moved = self._map(lambda tensor: tensor.to(device=device, non_blocking=non_blocking))
        return moved if dtype is None else moved._cast(dtype)

    # PyG's `Data` and torch's `DataLoader` call these on whatever a batch holds.
    def cpu(self) -> "Surface":
        return self.to("cpu")

    def cuda(
        self, device: torch.device | int | None = None, non_blocking: bool = False
    ) -> "Surface":
        return self._map(lambda tensor: tensor.cuda(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Surface":
        return self._map(Tensor.pin_memory)

    def share_memory_(self) -> "Surface":
        for tensor in self._graph:
            tensor.share_memory_()
        return self

    def record_stream(self, stream: torch.Stream) -> None:
        for tensor in self._graph:
            tensor.record_stream(stream)

    def _cast(self, dtype: torch.dtype) -> "Surface":
        if not dtype.is_floating_point:
            raise ValueError(f"a surface's 'dtype' must be a floating-point type, got {dtype}")
        wide = torch.promote_types(dtype, torch.float32)
        (pos, ptr, rowptr, col, length), largest = self._graph, torch.finfo(dtype).max
        # A node stays finite. A point that overflows is refused when it is searched.
        pos = pos.to(dtype).to(wide).clamp(-largest, largest)
        return self._adopt([pos, ptr, rowptr, col, length.to(wide)])

    def _map(self, move: Callable[[Tensor], Tensor]) -> "Surface":
        return self._adopt([move(tensor) for tensor in self._graph])

    def __repr__(self) -> str:
        pos, ptr, _, col, _ = self._graph
        return (
            f"Surface(examples={len(ptr) - 1}, nodes={len(pos)}, edges={len(col) // 2}, "
            f"dtype={pos.dtype}, device={pos.device})"
        )


def _attribute(name: str) -> Any:
    """Reading gives a copy, and what is assigned is checked with the other four."""

    def read(surface: Surface) -> Tensor:
        return getattr(surface._graph, name).clone()

    def assign(surface: Surface, value: Tensor) -> None:
        own, value = getattr(surface._graph, name), _arguments.tensor(value, name)
        if (value.dtype, value.device) != (own.dtype, own.device) or not torch.equal(value, own):
            surface.__setstate__({**surface.__getstate__(), name: value})

    return property(read, assign, doc=f"A copy of the surface's ``{name}``.")


for _name in Graph._fields:
    setattr(Surface, _name, _attribute(_name))


def concatenate(surfaces: Sequence[Surface]) -> Surface:
    """One surface with the examples of all, in order."""
    graphs = [surface._graph for surface in surfaces]
    ptr, rowptr, col = [graphs[0].ptr[:1]], [graphs[0].rowptr[:1]], []
    nodes = edges = 0
    for graph in graphs:
        ptr.append(graph.ptr[1:] + nodes)
        rowptr.append(graph.rowptr[1:] + edges)
        col.append(graph.col + nodes)
        nodes, edges = nodes + graph.pos.size(0), edges + graph.col.size(0)
    pos, length = [graph.pos for graph in graphs], [graph.length for graph in graphs]
    return Surface._adopt([torch.cat(parts) for parts in (pos, ptr, rowptr, col, length)])


def require_surface(surface: Surface) -> Surface:
    if not isinstance(surface, Surface):
        raise ValueError(
            f"'surface' must be a Surface, got {type(surface).__name__}; make one with a "
            "Surface.from_* method, or take the '.surface' of tracked points"
        )
    return surface


def tensors_of(surface: Surface | None) -> list[Tensor]:
    """A surface as the registered operators take it."""
    return [] if surface is None else [*require_surface(surface)._graph]
