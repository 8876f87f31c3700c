// Pictures of a model.
#pragma once

#include "graph/module.hpp"
#include "onnxkit/analyse.hpp"

namespace onnxkit {

/// The graph in Graphviz's DOT language.
std::string draw_module(Module module, const DrawOptions& options);

/// Runs Graphviz on the text. `format` is "svg", "png", "pdf" or "plain".
std::string render(const std::string& dot, const std::string& format);

}  // namespace onnxkit
