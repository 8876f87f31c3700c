// Results go to standard output, and all else to standard error.
#pragma once

#include "command.hpp"

namespace onnxkit::cli {

/// Routes messages and progress to standard error. With --strict, a warning becomes an Error.
void open_console(const CommonFlags& flags);

/// Returns false if the reader has gone away, which is no error.
bool print_result(std::string_view text);

void print_error(const Error& error, bool as_json);

}  // namespace onnxkit::cli
