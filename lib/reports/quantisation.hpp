// How a model is quantised, as far as its nodes and types tell.
#pragma once

#include "passes/infer.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"

namespace onnxkit {

/// Adds rows for the forms that heavy nodes have, and for those that have none. Gives the same as
/// JSON. For a model that is not quantised, it adds nothing and gives null.
Json describe_quantisation(const Graph& graph, const Inferred& inferred, Table& rows);

/// "QDQ, int8"; nothing for a node that is not quantised.
std::optional<std::string> quantised_form(const Node& node, const Inferred& inferred);

/// What a uint8 weight really holds, where an operator packs several numbers into each byte.
struct PackedCodes {
  std::string type;
  int64_t count;
};

/// By the weights' identities.
std::map<const void*, PackedCodes> packed_codes_in(const Graph& graph);

}  // namespace onnxkit
