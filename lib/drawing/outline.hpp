// A model as a tree of boxes, in which no level is too large to take in or to lay out.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph/graph.hpp"

namespace onnxkit {

/// What follows from weights and shapes alone is written inside the node that reads it.
class InnerValues {
 public:
  InnerValues() = default;
  /// The nodes for which `is_shown` holds get a box in any case.
  InnerValues(const Graph& top, FunctionRef<bool(const Node&)> is_shown);

  bool has(const Node* node) const { return nodes_.contains(node); }
  bool has(const Edge& edge) const {
    return edge.is_initializer() || edge.default_value || has(edge.producer);
  }
  void show(const Node* node) { nodes_.erase(node); }

 private:
  std::unordered_set<const Node*> nodes_;
};

struct Box {
  enum Kind : std::uint8_t { Group, Operator, Input, Output };

  Kind kind = Group;
  /// Of a group, the whole path of its scope if it has one.
  std::string name{};
  /// Of a group.
  std::string title{};
  const Node* node = nullptr;
  /// Of an input or output.
  const Edge* value = nullptr;
  /// An operator's are its subgraphs.
  std::vector<Box*> children{};
  Box* parent = nullptr;
  size_t index = 0;
  /// With those inside.
  int64_t nodes = 0;
};

class Outline {
 public:
  Outline(const Graph& top, const InnerValues& inner);

  const Box& root() const { return boxes_.front(); }
  /// By their indices.
  const std::deque<Box>& boxes() const { return boxes_; }
  const Box* box_of(const Node* node) const;
  /// Its producer's or its input's; null for a value that is written inside its readers.
  const Box* source_of(const Edge& edge) const;

  /// The boxes to show open, the largest first, such that at most `most` are seen.
  std::unordered_set<const Box*> overview(size_t most) const;

 private:
  using Boxes = std::vector<Box*>;

  Box& add(Box box);
  Box& group(std::string title, std::string name, Boxes children);
  Boxes level_of(const Graph& graph);
  Boxes ports(Boxes single);
  Boxes by_scope(const Boxes& boxes, const std::unordered_map<const Box*, Strings>& scopes,
                 size_t depth);
  Boxes by_slightness(const Boxes& boxes);
  Boxes by_repeats(const Boxes& boxes);
  Boxes by_cuts(const Boxes& boxes);
  Ints crossings(const Boxes& boxes) const;

  const InnerValues& inner_;
  std::deque<Box> boxes_;
  /// For nodes and inputs.
  std::unordered_map<const void*, Box*> owners_;
};

/// "past.3.key" and "past.4.key" are both "past.*.key".
std::string without_numbers(std::string_view name);

/// Visits the box, and all inside it.
void for_each_box(const Box& box, FunctionRef<void(const Box&)> visit);

/// The values that a box itself reads.
std::vector<const Edge*> values_read_by(const Box& box);

/// "4 Conv · 3 Relu": the weightiest operators inside.
std::string contents_of(const Box& group);

}  // namespace onnxkit
