#pragma once

#include <nlohmann/json.hpp>

#include "core/files.hpp"

namespace onnxkit {

/// Gives `read` the object that a file of settings holds. Any error gets the file's name, also that
/// of a member which is missing or of another type.
template <class Reader>
void read_json_file(const Path& path, const Reader& read) {
  with_context([&] { return file_label(path); },
               [&] {
                 const auto root = nlohmann::json::parse(read_file(path).view, nullptr,
                                                         /*allow_exceptions=*/false);
                 require(root.is_object(), "it does not hold a JSON object");
                 try {
                   read(root);
                 } catch (const nlohmann::json::exception& error) {
                   const std::string_view why = error.what();
                   fail("a setting is not understood:{}", why.substr(why.find(']') + 1));
                 }
               });
}

}  // namespace onnxkit
