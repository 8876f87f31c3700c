// Equality to the last bit, so that 0 is not -0 and NaN is itself.
#pragma once

#include "graph/attributes.hpp"

namespace onnxkit {

bool same_weight(const Weight& a, const Weight& b);
bool same_attribute(const Attribute& a, const Attribute& b);
/// In any order.
bool same_attributes(const Attributes& a, const Attributes& b);

/// Equal for attributes that are the same.
size_t hash_of(const Attributes& attributes);

inline size_t combine_hashes(size_t hash, size_t more) { return hash * 1000003 + more; }

}  // namespace onnxkit
