// Which tensors of a converted model stand for which of the original's.
#pragma once

#include <map>

#include "graph/graph.hpp"

namespace onnxkit {

/// For tensors of the converted model's main graph, their names in the original's.
using Counterparts = std::map<std::string, std::string>;

/// Extends the matches across the casts and quantisers that a converter has inserted: the tensors
/// on both sides of one stand for the same.
void match_across_conversions(const Graph& original, const Graph& converted, Counterparts& matches);

/// For each of the `expected` outputs, the one of its name, or else the one in its place.
std::vector<NamedValue> in_order_of(std::span<const NamedValue> expected,
                                    std::span<const NamedValue> actual);

}  // namespace onnxkit
