#pragma once

#include "command.hpp"

namespace onnxkit::cli {

struct Invocation {
  /// Null if the command line asked only for `text`, such as the help.
  const Command* command = nullptr;
  std::string text{};
};

/// Fills in the flags' targets. Throws a UsageError for a wrong command line.
Invocation parse(int argc, const char* const* argv, const std::vector<Command>& commands,
                 CommonFlags& common);

}  // namespace onnxkit::cli
