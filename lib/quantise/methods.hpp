// The ways to quantise a layer, each in a file of its own. A method fits codes and scales, and
// gives the layer a `rewrite` that writes them in standard operators.
#pragma once

#include <set>

#include "quantise/activity.hpp"
#include "quantise/layers.hpp"

namespace onnxkit {

/// 8-bit weights, and activations with a scale for each row that is found as the model runs. The
/// layers all have the same input, and come to share its codes. `input` may be null.
void quantise_by_rows(std::span<Layer* const> products, const Activity* input);

/// 4-bit weights in blocks.
void quantise_in_blocks(Layer& product, const Activity* input, ThreadPool& pool);

/// Both have 8-bit weights.
void quantise_table(Layer& layer);
void quantise_recurrence(Layer& layer);

/// By the tensors' names.
using Ranges = std::map<std::string, Quantiser>;
using Nodes = std::set<const Node*>;

/// The tensors that lie between the convolutions, and so are to be codes, in the graph's order.
std::vector<Edge*> edges_between(const Graph& graph, const Nodes& convolutions);

/// For those and for the convolutions' inputs. `caution` is as for a histogram.
Ranges choose_ranges(const Graph& graph, const Activities& activities, double caution);

/// Quantises the tensors that lie between the convolutions.
void round_between(Graph& graph, const Nodes& convolutions, const Ranges& ranges);

/// With a fixed range for its input, or else one that is found as the model runs.
void quantise_convolution(Layer& layer, const Activity& input, Quantiser range);
void quantise_convolution(Layer& layer);

/// Makes the `layers` float16, and the nodes that follow them as far as they can be, except those
/// that `is_kept`. Returns the nodes that stay float32 because their values would not fit.
std::vector<const Node*> halve(Module& module, const Nodes& layers, const Activities& activities,
                               FunctionRef<bool(const Node&)> is_kept);

}  // namespace onnxkit
