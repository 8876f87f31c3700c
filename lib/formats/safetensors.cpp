#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "formats/archives.hpp"

namespace onnxkit {
namespace {

using Json = nlohmann::json;

constexpr auto kNames =
    std::to_array<std::pair<std::string_view, DType>>({{"F16", DType::Float16},
                                                       {"BF16", DType::BFloat16},
                                                       {"F32", DType::Float32},
                                                       {"F64", DType::Float64},
                                                       {"I8", DType::Int8},
                                                       {"I16", DType::Int16},
                                                       {"I32", DType::Int32},
                                                       {"I64", DType::Int64},
                                                       {"U8", DType::UInt8},
                                                       {"U16", DType::UInt16},
                                                       {"U32", DType::UInt32},
                                                       {"U64", DType::UInt64},
                                                       {"BOOL", DType::Bool},
                                                       {"C64", DType::Complex64},
                                                       {"F8_E4M3", DType::Float8E4M3FN},
                                                       {"F8_E5M2", DType::Float8E5M2},
                                                       {"F8_E4M3FNUZ", DType::Float8E4M3FNUZ},
                                                       {"F8_E5M2FNUZ", DType::Float8E5M2FNUZ},
                                                       {"F8_E8M0", DType::Float8E8M0},
                                                       {"F6_E2M3", DType::Float6E2M3},
                                                       {"F6_E3M2", DType::Float6E3M2},
                                                       {"F4", DType::Float4E2M1}});

Tensor read_tensor(const Json& entry, const Bytes& data) {
  const auto name = entry.at("dtype").get<std::string>();
  const auto* known = std::ranges::find(kNames, name, &decltype(kNames)::value_type::first);
  if (known == kNames.end()) fail("its element type {} is not supported", quote(name));
  const auto [begin, end] = entry.at("data_offsets").get<std::array<int64_t, 2>>();
  require(begin >= 0 && end >= begin, "its offsets are damaged");
  return from_stored(known->second, entry.at("shape").get<Shape>(), data.slice(begin, end - begin));
}

}  // namespace

bool is_safetensors(std::string_view content) {
  return content.size() > 9 && content[8] == '{' && content.substr(4, 4) == std::string(4, '\0');
}

std::vector<NamedValue> read_safetensors(const Bytes& file) {
  const Bytes header = file.slice(8, file.read<int64_t>(0));
  const Bytes data = file.slice(8 + header.size(), file.size() - 8 - header.size());
  std::vector<NamedValue> tensors;
  try {
    const Json entries = Json::parse(header.view);
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      if (entry.key() == kSafetensorsMetadata) continue;
      tensors.push_back({entry.key(), with_context([&] { return quote(entry.key()); },
                                                   [&] { return read_tensor(*entry, data); })});
    }
  } catch (const Json::exception&) {
    fail("its safetensors header is damaged");
  }
  return tensors;
}

void write_safetensors(const NamedWeights& tensors, const Path& path) {
  // The format has no padding, so the widest types go first to keep all aligned.
  NamedWeights sorted = tensors;
  std::ranges::stable_sort(sorted, std::greater{},
                           [](const auto& named) { return bit_width(named.second.dtype()); });
  Json entries = Json::object();
  int64_t offset = 0;
  for (const auto& [name, weight] : sorted) {
    const auto* known =
        std::ranges::find(kNames, weight.dtype(), &decltype(kNames)::value_type::second);
    if (name == kSafetensorsMetadata)
      throw Error(str("safetensors keeps the name {} for itself", quote(name)),
                  "write a .npz file");
    if (known == kNames.end() || weight.size() * bit_width(weight.dtype()) % 8 != 0)
      throw Error(str("safetensors cannot hold {}, which is {}{}", quote(name), weight.dtype(),
                      weight.shape()),
                  "write a .npz file");
    entries[name] = {{"dtype", known->first},
                     {"shape", weight.shape()},
                     {"data_offsets", {offset, offset + weight.byte_size()}}};
    offset += weight.byte_size();
  }
  std::string header = entries.dump(-1, ' ', false, Json::error_handler_t::replace);
  header.resize(round_up(std::ssize(header), 8), ' ');
  AtomicFile file(path);
  file.write(bytes_of(static_cast<int64_t>(header.size())));
  file.write(header);
  for (const auto& named : sorted) file.write(named.second.bytes().view);
  file.commit();
}

}  // namespace onnxkit
