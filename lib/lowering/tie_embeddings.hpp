// A language model may look its tokens up in the transpose of its last layer's matrix.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

/// Lets both read one set of panels. It comes before simplifying, which would make a second copy.
void tie_embeddings(Graph& top);

}  // namespace onnxkit
