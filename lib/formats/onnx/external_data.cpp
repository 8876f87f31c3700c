#include "formats/onnx/external_data.hpp"

#include <openssl/macros.h>
#include <openssl/opensslv.h>
#include <openssl/sha.h>

#include <charconv>
#include <mutex>

#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "formats/sniff.hpp"

namespace onnxkit {
namespace {

struct Crypto : SharedLibrary {
  Crypto() : SharedLibrary("libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)) {}
  ONNXKIT_IMPORT(SHA1);
};

std::string sha1_of(const Bytes& bytes) {
  static const Crypto library;
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  library.SHA1(reinterpret_cast<const unsigned char*>(borrowed(bytes).view.data()),
               bytes.view.size(), digest.data());
  std::string text;
  for (const unsigned char byte : digest) text += str("{:02x}", byte);
  return text;
}

class DataFiles {
 public:
  explicit DataFiles(const Path& model) : folder_(model.parent_path()) {
    std::error_code ignored;
    homes_ = {std::filesystem::canonical(folder_ / ".", ignored),
              std::filesystem::canonical(model, ignored).parent_path()};
  }

  Bytes open(const std::string& location) {
    const Path relative = Path(location).lexically_normal();
    if (!relative.is_relative() || relative.empty() || *relative.begin() == "..") refuse_outside();
    const std::scoped_lock lock(mutex_);
    if (!files_.contains(location)) {
      std::error_code ignored;
      const Path target = std::filesystem::canonical(folder_ / relative, ignored);
      if (!std::filesystem::is_regular_file(target, ignored)) {
        throw Error("the file is missing",
                    str("the weights are not in the model; put them at {}",
                        printable((folder_ / relative).string())),
                    ErrorKind::File);
      }
      const auto holds_it = [&](const Path& home) {
        return !home.empty() && std::ranges::mismatch(home, target).in1 == home.end();
      };
      if (std::ranges::none_of(homes_, holds_it)) refuse_outside();
      const Bytes content = read_file(target);
      refuse_placeholder(content.view);
      files_.emplace(location, content);
    }
    return files_.at(location);
  }

  /// The specification means the whole file's. Some writers give the tensor's own.
  void check(const std::string& location, const Bytes& part, const std::string& checksum) {
    const Bytes whole = open(location);
    const std::scoped_lock lock(mutex_);
    if (!checksums_.contains(location)) checksums_[location] = sha1_of(whole);
    if (checksums_[location] != checksum && sha1_of(part) != checksum)
      throw Error("it does not have the checksum that the model states",
                  "it is damaged, or from another export; download or copy it again");
  }

 private:
  [[noreturn]] static void refuse_outside() {
    throw Error("it lies outside the model's folder",
                "save the model again with its data beside it");
  }

  Path folder_;
  /// Links may lead anywhere under the model's folder or, if the model is a link itself, as in the
  /// Hugging Face cache, under the folder that it leads to.
  std::array<Path, 2> homes_;
  std::mutex mutex_;
  std::map<std::string, Bytes> files_;
  std::map<std::string, std::string> checksums_;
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

WeightSource weights_beside(Bytes model, const Path& path) {
  return [model = std::move(model), files = std::make_shared<DataFiles>(path)](
             const ExternalReference& reference, DType dtype, const Shape& shape) {
    const int64_t needed = stored_size(dtype, shape);
    const int64_t offset = number_in(reference, "offset").value_or(0);
    const int64_t length = number_in(reference, "length").value_or(needed);
    require(length == needed, "{}{} needs {} bytes, but {} are stored", dtype, shape, needed,
            length);
    if (length == 0) return Weight(Tensor(dtype, shape));
    if (!reference.contains("location")) {
      require(reference.contains("offset"), "its external data has no location");
      return Weight::stored(dtype, shape,
                            [bytes = model.slice(offset, length)] { return borrowed(bytes); });
    }
    const std::string checksum =
        reference.contains("checksum") ? lower_case(reference.at("checksum")) : "";
    return Weight::stored(dtype, shape, [=, location = reference.at("location")] {
      return with_context([&] { return "external data " + quote(location); },
                          [&] {
                            const Bytes bytes = files->open(location).slice(offset, length);
                            if (!checksum.empty()) files->check(location, bytes, checksum);
                            return borrowed(bytes);
                          });
    });
  };
}

}  // namespace onnxkit
