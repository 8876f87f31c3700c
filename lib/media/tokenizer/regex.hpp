#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "media/tokenizer/budget.hpp"
#include "media/tokenizer/piece.hpp"

struct pcre2_real_code_8;

namespace onnxkit::tokenizing {

/// A regular expression in PCRE2's syntax, over valid UTF-8.
class Regex {
 public:
  explicit Regex(std::string_view expression);

  static bool is_valid(std::string_view expression);

  /// From left to right. An empty match does not count where the one before it ends.
  std::vector<Span> find_all(std::string_view text, Budget& budget) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace onnxkit::tokenizing
