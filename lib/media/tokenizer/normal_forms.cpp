// utf8proc has one call for all of this, but it sorts marks in quadratic time.
#include "media/tokenizer/normal_forms.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/unicode.hpp"
#include "media/tokenizer/unicode_versions.hpp"

namespace onnxkit::tokenizing {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

void append_decomposed(char32_t code, NormalForm form, Codes& codes) {
  // The longest is that of U+FDFA.
  std::array<utf8proc_int32_t, 18> parts{};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE |
                                                      (form.compatibility ? UTF8PROC_COMPAT : 0));
  const utf8proc_ssize_t count = utf8proc_decompose_char(
      static_cast<utf8proc_int32_t>(code), parts.data(), parts.size(), options, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + std::min(count, std::ssize(parts)));
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void sort_marks(Codes& codes) {
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if(run, codes.end(), combining_class);
    const auto end = std::find_if_not(run, codes.end(), combining_class);
    std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
}

void compose(Codes& codes) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
}

/// Moves decomposed characters to the end of `text`.
void flush(Codes& codes, NormalForm form, std::string& text) {
  sort_marks(codes);
  if (form.composed) compose(codes);
  for (const utf8proc_int32_t code : codes) text += to_utf8(code);
  codes.clear();
}

}  // namespace

std::string in_normal_form(std::string_view text, NormalForm form) {
  std::string result;
  Codes codes;
  for (const char32_t code : from_utf8(text)) {
    if (is_after_unicode_9(code)) {
      flush(codes, form, result);
      result += to_utf8(code);
    } else {
      append_decomposed(code, form, codes);
    }
  }
  flush(codes, form, result);
  return result;
}

}  // namespace onnxkit::tokenizing
