// The shapes of a decoder's caches, before its first token.
#pragma once

#include "generate/cache_pairs.hpp"
#include "graph/module.hpp"

namespace onnxkit {

/// Pairs the caches, fixes all their sizes but the one that grows, and gives them initial values.
std::vector<Cache> prepare_caches(Module& module, const ModelConfig& config, size_t logits);

}  // namespace onnxkit
