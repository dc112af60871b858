// Radius and kNN by straight distance, with the rows that `search` in kernels.h promises. Searches
// on a surface use it too, for points that lie off it and for queries that reach too few points.
#pragma once

#include "rows.h"

namespace geodesic {

// Fills the rows of the queries for which `keep` is set, or of all if it is null.
template <class T>
void euclidean_search(const Cloud<T>& points, const Cloud<T>& queries, const uint8_t* keep,
                      const Search& search, Rows<T>& rows, int threads);

}  // namespace geodesic
