#pragma once

#include "core/type.hpp"
#include "media/preparation.hpp"

namespace onnxkit {

/// The picture as a value for an input of this type, whose shape gives the layout and any fixed
/// size. `done` gets the steps in words.
Tensor picture_input(const Tensor& pixels, const Type& wanted, const PictureSteps& steps,
                     std::vector<std::string>& done);

}  // namespace onnxkit
