#pragma once

#include <string>
#include <string_view>

namespace onnxkit::tokenizing {

struct NormalForm {
  bool compatibility = false;
  bool composed = false;
};

constexpr NormalForm kNfd;
constexpr NormalForm kNfc{.composed = true};
constexpr NormalForm kNfkd{.compatibility = true};
constexpr NormalForm kNfkc{.compatibility = true, .composed = true};

std::string in_normal_form(std::string_view text, NormalForm form);

}  // namespace onnxkit::tokenizing
