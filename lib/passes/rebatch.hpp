// Changing a batch size that the exporter wrote into the graph's constants.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Makes the first axis of every input that has `old_size` there the open size `name`, and rewrites
/// the constants that spell it out. Refuses, naming the node, if the shapes then do not work out.
/// Which axis of a Reshape holds the batch is a guess, so the result needs verifying.
/// With `among`, only those inputs count.
void open_batch(Module& module, int64_t old_size, const std::string& name,
                const std::vector<Edge*>& among = {});

}  // namespace onnxkit
