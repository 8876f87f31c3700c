#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// `count` blocks of `period` nodes each, from position `first` on.
struct Repeat {
  int64_t first, period, count;

  int64_t end() const { return first + period * count; }
};

/// The nodes in an order that follows from the wiring alone, so that equal blocks come out as equal
/// runs however the exporter interleaved them.
std::vector<const Node*> in_wiring_order(const std::vector<const Node*>& nodes);

/// Stretches in which a block recurs with the same operators, attributes, shapes and wiring.
/// They do not overlap, and come in order.
std::vector<Repeat> find_repeats(const std::vector<const Node*>& nodes);

}  // namespace onnxkit
