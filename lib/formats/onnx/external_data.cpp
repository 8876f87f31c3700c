#include "formats/onnx/external_data.hpp"

#include <charconv>
#include <mutex>

#include "core/text.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

class DataFiles {
 public:
  explicit DataFiles(Path folder) : folder_(std::move(folder)) {}

  Bytes open(const std::string& location) {
    const Path relative = Path(location).lexically_normal();
    require(relative.is_relative() && !relative.empty() && *relative.begin() != "..",
            "it lies outside the model's folder");
    const std::scoped_lock lock(mutex_);
    if (!files_.contains(location)) {
      if (!std::filesystem::is_regular_file(folder_ / relative)) {
        throw Error("the file is missing", str("the weights are not in the model; put them at {}",
                                               printable((folder_ / relative).string())));
      }
      const Bytes content = read_file(folder_ / relative);
      refuse_placeholder(content.view);
      files_.emplace(location, content);
    }
    return files_.at(location);
  }

 private:
  Path folder_;
  std::mutex mutex_;
  std::map<std::string, Bytes> files_;
};

}  // namespace

std::optional<int64_t> number_in(const ExternalReference& reference, const std::string& key) {
  const auto found = reference.find(key);
  if (found == reference.end()) return std::nullopt;
  const std::string& text = found->second;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < 0) {
    fail("its external data has the {} {}", key, quote(text));
  }
  return number;
}

WeightSource weights_beside(Bytes model, Path folder) {
  return [model = std::move(model), files = std::make_shared<DataFiles>(std::move(folder))](
             const ExternalReference& reference, DType dtype, const Shape& shape) {
    const int64_t needed = stored_size(dtype, shape);
    const int64_t offset = number_in(reference, "offset").value_or(0);
    const int64_t length = number_in(reference, "length").value_or(needed);
    require(length == needed, "{}{} needs {} bytes, but {} are stored", dtype, shape, needed,
            length);
    if (!reference.contains("location")) {
      require(reference.contains("offset"), "its external data has no location");
      return Weight::stored(dtype, shape,
                            [bytes = model.slice(offset, length)] { return borrowed(bytes); });
    }
    return Weight::stored(dtype, shape, [=, location = reference.at("location")] {
      return with_context([&] { return "external data " + quote(location); },
                          [&] { return borrowed(files->open(location).slice(offset, length)); });
    });
  };
}

}  // namespace onnxkit
