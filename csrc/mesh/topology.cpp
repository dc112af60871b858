#include "topology.h"

#include "../common/csr.h"

namespace geodesic::mesh {
namespace {

// Calls visit(item, earlier) for items 0 to count - 1. `earlier` is the first item with the same
// pair of vertices (low, high), or the item itself. Linear time: a counting sort on `low`.
template <class Pair, class Visit>
void match_pairs(int count, int num_vertices, Pair pair, Visit visit) {
  struct Entry {
    int item, high;
  };
  const auto [rowptr, sorted] = group_by_row(num_vertices, count, [&](int64_t item) {
    const auto [low, high] = pair(int(item));
    return std::pair(low, Entry{int(item), high});
  });
  std::vector<int> first(num_vertices, -1);  // a place in `sorted`, stale if before this bucket
  InterruptCounter interrupt;
  for (int low = 0; low < num_vertices; ++low, interrupt.add()) {
    for (int begin = int(rowptr[low]), i = begin; i < rowptr[low + 1]; ++i) {
      int& match = first[sorted[i].high];
      if (match < begin) match = i;
      visit(sorted[i].item, sorted[match].item);
    }
  }
}

std::array<int, 3> sorted_vertices(const Face& face) {
  const auto [a, b, c] = face.vertex;
  return {std::min({a, b, c}), std::max(std::min(a, b), std::min(std::max(a, b), c)),
          std::max({a, b, c})};
}

}  // namespace

std::vector<int> edge_rings(const Mesh& mesh) {
  std::vector<int> ring(mesh.num_half_edges());
  const auto ends = [&](int half) {
    const int a = mesh.tail(half), b = mesh.head(half);
    return std::pair(std::min(a, b), std::max(a, b));
  };
  match_pairs(mesh.num_half_edges(), mesh.num_vertices(), ends, [&](int half, int earlier) {
    ring[half] = half;
    std::swap(ring[half], ring[earlier]);
  });
  return ring;
}

DisjointSets connected_vertices(const Mesh& mesh) {
  DisjointSets sets(mesh.num_vertices());
  for (const Face& face : mesh.faces) {
    sets.unite(face.vertex[0], face.vertex[1]);
    sets.unite(face.vertex[0], face.vertex[2]);
  }
  return sets;
}

std::vector<int> used_vertices(const Mesh& mesh) {
  std::vector<int> used(mesh.num_vertices(), -1);
  for (const Face& face : mesh.faces) {
    for (int v : face.vertex) used[v] = v;
  }
  used.erase(std::remove(used.begin(), used.end(), -1), used.end());
  return used;
}

void drop_redundant_faces(Mesh& mesh) {
  const auto lowest_two = [&](int face) {
    const auto v = sorted_vertices(mesh.faces[face]);
    return std::pair(v[0], v[1]);
  };
  // Number the pairs of lowest vertices, then match (that number, highest vertex) the same way.
  std::vector<int> base(mesh.num_faces());
  match_pairs(mesh.num_faces(), mesh.num_vertices(), lowest_two,
              [&](int face, int earlier) { base[face] = earlier; });
  const auto all_three = [&](int face) {
    return std::pair(base[face], sorted_vertices(mesh.faces[face])[2]);
  };
  std::vector<bool> repeated(mesh.num_faces());
  match_pairs(mesh.num_faces(), std::max(mesh.num_faces(), mesh.num_vertices()), all_three,
              [&](int face, int earlier) { repeated[face] = face != earlier; });

  int kept = 0;
  for (int face = 0; face < mesh.num_faces(); ++face) {
    const auto v = sorted_vertices(mesh.faces[face]);
    if (!repeated[face] && v[0] != v[1] && v[1] != v[2]) mesh.faces[kept++] = mesh.faces[face];
  }
  mesh.faces.resize(kept);
}

}  // namespace geodesic::mesh
