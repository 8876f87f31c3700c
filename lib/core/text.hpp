// Wording numbers and names for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnxkit {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// A name from a file, with control characters and invalid UTF-8 written as escapes.
std::string printable(std::string_view name);

/// The printable name in single quotes.
std::string quote(std::string_view name);

/// "25,530,472"
std::string with_commas(std::int64_t number);

/// "1 node", "3 nodes"
std::string plural(std::int64_t count, std::string_view noun);

/// "97.4 MiB"
std::string in_bytes(std::int64_t bytes);

/// Whether the name has only ASCII letters, digits and underscores, and no digit first.
bool is_identifier(std::string_view name);

std::string lower_case(std::string text);

/// "4.09 G"
std::string abbreviated(double number);

}  // namespace onnxkit
