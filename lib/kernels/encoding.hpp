// The compact encodings of panels, which docs/native-format.md defines.
#pragma once

#include "core/panels.hpp"

namespace onnxkit {

/// Narrows float32 panels.
Panels encode(const PanelView& wide, Encoding encoding);

/// Writes `count` rows of a panel as float32, from a row that is a multiple of kScaleBlock on.
void widen(const PanelView& panels, int64_t panel, int64_t first_row, int64_t count, float* out);

/// Writes one column as float32.
void widen_column(const PanelView& panels, int64_t column, float* out);

}  // namespace onnxkit
