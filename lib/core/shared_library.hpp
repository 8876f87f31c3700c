// Libraries that are loaded on first use, so that a run which needs none of them starts no later.
#pragma once

namespace onnxkit {

/// It stays loaded until the process ends.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file);

  /// Refuses a name that the library lacks.
  void* address_of(const char* name) const;

 private:
  const char* file_;
  void* handle_;
};

/// In a class that derives from SharedLibrary: a member that calls the function of its name.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONNXKIT_IMPORT(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(address_of(#name))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace onnxkit
