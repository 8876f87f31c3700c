#pragma once

#include "core/strided.hpp"
#include "graph/graph.hpp"

namespace onnxkit {

/// Marks the name of a node whose input and output have the channels last.
inline constexpr std::string_view kChannelsLast = "channels_last::";

/// The order of axes that moves the second to the end, and the one that moves it back.
Ints to_channels_last(int64_t rank);
Ints to_channels_first(int64_t rank);

}  // namespace onnxkit
