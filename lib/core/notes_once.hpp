// Notes for a job over many files, which would otherwise say the same of each.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/function_ref.hpp"

namespace onnxkit {

struct HeldNote {
  /// Notes of one pattern are of one kind.
  std::string_view pattern;
  std::string text;
};
using HeldNotes = std::vector<HeldNote>;

/// Runs `work`, and returns the notes that it gives on this thread in place of sending them.
HeldNotes hold_notes(FunctionRef<void()> work);

class NotesOnce {
 public:
  /// Sends those of a kind that no earlier call has sent.
  void say(const HeldNotes& notes);

 private:
  std::set<std::string_view> said_;
};

}  // namespace onnxkit
