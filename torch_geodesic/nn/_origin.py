"""How a stack of layers comes to measure on its first layer's surface without being told.

The ``pos`` that a layer returns carries an :class:`Origin` in a private attribute, which only this
module sets and reads. A surface rebuilt from a subsample would leak between close sheets.
"""

from typing import NamedTuple

from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_true

from ..surface import Surface

_ATTRIBUTE = "_torch_geodesic_origin"


class Origin(NamedTuple):
    """The cloud that a stack started from, and its surface once a layer has needed one."""

    pos: Tensor
    batch: Tensor | None
    surface: Surface | None

    def with_surface(self) -> "Origin":
        if self.surface is not None:
            return self
        return Origin(self.pos, self.batch, Surface.from_points(self.pos, self.batch))


def find_origin(
    pos: Tensor, batch: Tensor | None, surface: Surface | None, coarse: Tensor | None = None
) -> Origin:
    """What a layer whose dense side is ``pos`` measures on.

    In order: the explicit ``surface``; what ``pos`` or the ``coarse`` level remembers; ``pos``
    itself. The coarse level counts because the last propagation's ``pos`` is the caller's own
    tensor, which remembers nothing.
    """
    if surface is not None:
        return Origin(surface.pos, None, surface)
    remembered = [getattr(tensor, _ATTRIBUTE, None) for tensor in (pos, coarse)]
    # A cloud larger than the one that the stack started from cannot lie on that one's surface.
    # A size that torch.compile does not know is that of a subsample.
    origins = [
        o for o in remembered if o is not None and guard_or_true(o.pos.size(0) >= pos.size(0))
    ]
    for origin in origins:
        if origin.surface is not None:
            return origin
    return origins[0] if origins else Origin(pos.detach(), batch, None)


def remember(pos: Tensor, origin: Origin) -> Tensor:
    """A view of ``pos`` that carries ``origin``.

    ``pos`` itself stays as it is. It may be the caller's, who is free to move its points and pass
    it in again.
    """
    view = pos.view_as(pos)
    setattr(view, _ATTRIBUTE, origin)
    return view
