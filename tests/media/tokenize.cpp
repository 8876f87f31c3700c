// Lets a script question the tokenizer. Each line of input is a JSON request, and gets one answer:
//     {"load": PATH}    null
//     {"encode": TEXT}  the ids
//     {"decode": IDS}   the text
// A refusal is {"error": MESSAGE}.
#include <iostream>
#include <nlohmann/json.hpp>

#include "media/tokenizer/tokenizer.hpp"
#include "onnxkit/diagnostics.hpp"

namespace {

using Json = nlohmann::json;
using onnxkit::Tokenizer;

Json answer(const Json& request, std::optional<Tokenizer>& tokenizer) {
  try {
    if (request.contains("encode"))
      return tokenizer.value().encode(request["encode"].get<std::string>());
    if (request.contains("decode"))
      return tokenizer.value().decode(request["decode"].get<std::vector<int64_t>>());
    tokenizer = Tokenizer::load(request.at("load").get<std::string>());
    return nullptr;
  } catch (const onnxkit::Error& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace

int main() try {
  std::optional<Tokenizer> tokenizer;
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(Json::parse(line), tokenizer) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
