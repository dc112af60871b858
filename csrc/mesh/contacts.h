// Where faces cross or touch.
#pragma once

#include "box_tree.h"

namespace geodesic::mesh {

// Contacts about `spacing` apart along every line, and over every area, where two parts meet.
// With `within_parts`, also where a part meets itself. `tree` holds the faces.
// Two `redundant` faces are not tried against each other. `spacing` is at least 0.002.
std::vector<Contact> find_contacts(const Mesh& mesh, const BoxTree& tree,
                                   const std::vector<bool>& redundant, double spacing,
                                   bool within_parts);

}  // namespace geodesic::mesh
