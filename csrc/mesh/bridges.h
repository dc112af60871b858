// Steps across the gaps between pieces.
#pragma once

#include "box_tree.h"

namespace geodesic::mesh {

// The shortest bridges that connect the pieces which faces and `contacts` leave: part of their
// minimum spanning tree. A bridge is at most `max_gap` long, and at most `max_gap` times the radius
// of the larger of its two sides, so that the objects of a wide scene stay apart. No two of
// the vertices `objects` get connected. No search starts from a `redundant` face.
std::vector<Contact> shortest_bridges(const Mesh& mesh, const BoxTree& tree,
                                      const std::vector<bool>& redundant,
                                      const std::vector<Contact>& contacts,
                                      const std::vector<int>& objects, double max_gap);

// Appends to `links` an edge for every two vertices within `max_gap` that faces and `links` leave
// in different pieces.
void add_all_bridges(const Mesh& mesh, double max_gap, std::vector<Edge>& links);

}  // namespace geodesic::mesh
