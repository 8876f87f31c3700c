#pragma once

#include <clocale>

namespace onnxkit {

/// While it lives, C's functions on this thread read and write numbers with a decimal point,
/// whatever locale the program has chosen. libonnx uses them, also to read its own definitions.
class ClassicLocale {
 public:
  ClassicLocale() : before_(uselocale(classic())) {}
  ClassicLocale(const ClassicLocale&) = delete;
  ClassicLocale& operator=(const ClassicLocale&) = delete;
  ~ClassicLocale() { uselocale(before_); }

 private:
  static locale_t classic() {
    static auto* const locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return locale;
  }

  locale_t before_;
};

}  // namespace onnxkit
