// Where faces cross or touch.
#pragma once

#include "box_tree.h"

namespace geodesic::mesh {

// Contacts about `spacing` apart along every line, and over every area, where two parts meet.
// With `within_parts`, also where a part meets itself. `tree` holds the faces.
// `spacing` is at least 0.002, so that a cell's place along an axis fits 10 bits.
std::vector<Contact> find_contacts(const Mesh& mesh, const BoxTree& tree, double spacing,
                                   bool within_parts);

}  // namespace geodesic::mesh
