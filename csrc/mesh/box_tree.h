// A bounding-volume hierarchy over items that have boxes.
#pragma once

#include "mesh.h"

namespace geodesic::mesh {

class BoxTree {
 public:
  static constexpr int kMixed = -1;

  struct Node {
    Box box;
    int item;   // of a leaf
    int right;  // 0 for a leaf; the left child is the next node
    bool is_leaf() const { return right == 0; }
  };

  // Holds the items 0 to count - 1.
  template <class BoxOf>
  BoxTree(int count, BoxOf box_of) {
    std::vector<Entry> entries(count);
    for (int item = 0; item < count; ++item) {
      const Vec3 c = box_of(item).centre();
      entries[item] = {{float(c.x), float(c.y), float(c.z)}, item};
    }
    nodes_.reserve(2 * entries.size());
    if (count > 0) split(entries.data(), entries.data() + count, 0);
    for (int i = int(nodes_.size()) - 1; i >= 0; --i) {
      Node& node = nodes_[i];
      node.box = node.is_leaf() ? box_of(node.item) : nodes_[i + 1].box;
      if (!node.is_leaf()) node.box.add(nodes_[node.right].box);
    }
  }

  static BoxTree of_faces(const Mesh& mesh) {
    return {mesh.num_faces(), [&](int face) { return bounds(mesh.triangle(face)); }};
  }

  // Item i is vertices[i].
  static BoxTree of_vertices(const Mesh& mesh, const std::vector<int>& vertices) {
    return {int(vertices.size()),
            [&](int i) { return Box{mesh.pos[vertices[i]], mesh.pos[vertices[i]]}; }};
  }

  // For each node, the label that all its items have, or kMixed. Searches skip whole bodies by it.
  template <class LabelOf>
  std::vector<int> labels(LabelOf label_of) const {
    std::vector<int> label(nodes_.size());
    for (int i = int(nodes_.size()) - 1; i >= 0; --i) {
      const Node& node = nodes_[i];
      label[i] = node.is_leaf()                      ? label_of(node.item)
                 : label[i + 1] == label[node.right] ? label[i + 1]
                                                     : kMixed;
    }
    return label;
  }

  // Visits the items whose boxes are within sqrt(reach2) of `query`, the nearer side first, outside
  // the nodes that `skip` names. `visit` may lower `reach2` as it finds closer things.
  template <class Skip, class Visit>
  void search(const Box& query, const double& reach2, Skip skip, Visit visit) const {
    struct Pending {
      int node;
      double distance2;
    };
    const auto measure = [&](int i) { return Pending{i, distance2(nodes_[i].box, query)}; };
    check_interrupt();
    Pending stack[kMaxDepth + 1];
    int size = 0;
    if (!nodes_.empty()) stack[size++] = measure(0);
    while (size > 0) {
      const auto [i, d2] = stack[--size];
      if (d2 > reach2 || skip(i)) continue;
      if (nodes_[i].is_leaf()) {
        visit(nodes_[i].item);
        continue;
      }
      const Pending left = measure(i + 1), right = measure(nodes_[i].right);
      const bool left_first = left.distance2 <= right.distance2;
      stack[size++] = left_first ? right : left;
      stack[size++] = left_first ? left : right;
    }
  }

  template <class Visit>
  void search(const Box& query, const double& reach2, Visit visit) const {
    search(query, reach2, [](int) { return false; }, visit);
  }

  // Visits each pair of items that have different labels and boxes within sqrt(reach2), once,
  // outside the pairs of nodes that `skip` names.
  template <class Skip, class Visit>
  void pairs(const std::vector<int>& label, double reach2, Skip skip, Visit visit) const {
    const auto is_out = [&](int i, int j) {
      return (label[i] != kMixed && label[i] == label[j]) || skip(i, j) ||
             distance2(nodes_[i].box, nodes_[j].box) > reach2;
    };
    for (int i = 0; i < int(nodes_.size()); ++i) {
      if (label[i] == kMixed) pairs_between(i + 1, nodes_[i].right, is_out, visit);
    }
  }

  template <class Visit>
  void pairs(const std::vector<int>& label, double reach2, Visit visit) const {
    pairs(label, reach2, [](int, int) { return false; }, visit);
  }

 private:
  // Splits are at the middle, which is quick, down to kBalancedDepth, and at the median below it.
  static constexpr int kBalancedDepth = 32, kMaxDepth = kBalancedDepth + 32;

  struct Entry {
    float centre[3];
    int item;
  };

  void split(Entry* begin, Entry* end, int depth) {
    const size_t self = nodes_.size();
    nodes_.push_back({{}, begin->item, 0});
    if (end - begin == 1) return;
    if (end - begin > 1024) check_interrupt();
    Entry* middle = begin;
    if (end - begin > 2) {
      Box box;
      for (Entry* e = begin; e != end; ++e) box.add(Vec3{e->centre[0], e->centre[1], e->centre[2]});
      const int axis = longest_axis(box.half_size());
      const float cut = float(box.centre()[axis]);
      const auto below = [&](const Entry& a, const Entry& b) {
        return a.centre[axis] < b.centre[axis];
      };
      if (depth < kBalancedDepth) {
        middle = std::partition(begin, end, [&](const Entry& e) { return e.centre[axis] < cut; });
      } else {
        std::nth_element(begin, begin + (end - begin) / 2, end, below);
      }
    }
    if (middle == begin || middle == end) middle = begin + (end - begin) / 2;
    split(begin, middle, depth + 1);
    nodes_[self].right = int(nodes_.size());
    split(middle, end, depth + 1);
  }

  template <class IsOut, class Visit>
  void pairs_between(int i, int j, const IsOut& is_out, Visit& visit) const {
    if (is_out(i, j)) return;
    const Node &a = nodes_[i], &b = nodes_[j];
    if (a.is_leaf() && b.is_leaf()) return check_interrupt(), visit(a.item, b.item);
    if (a.is_leaf() || (!b.is_leaf() && norm2(b.box.half_size()) > norm2(a.box.half_size()))) {
      std::swap(i, j);
    }
    pairs_between(i + 1, j, is_out, visit);
    pairs_between(nodes_[i].right, j, is_out, visit);
  }

  std::vector<Node> nodes_;
};

}  // namespace geodesic::mesh
