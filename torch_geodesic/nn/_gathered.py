from typing import NamedTuple

import torch
from torch import Tensor

# Multiplying this many columns for each row is cheaper than fetching the row's product.
FEW_COLUMNS = 12


class Gathered(NamedTuple):
    """``x[rows]``, not yet formed, so that a linear layer can multiply each point just once."""

    x: Tensor
    rows: Tensor

    def form(self) -> Tensor:
        # index_select has a much faster backward pass than indexing has.
        return self.x.index_select(0, self.rows)

    def used_points(self) -> Tensor:
        """``x``, but 0 for a point in no row, which must not reach a gradient even as 0 * NaN."""
        unused = self.rows.new_ones(self.x.size(0), 1, dtype=torch.bool)
        return self.x.masked_fill(unused.index_fill_(0, self.rows, False), 0)
