#include "formats/onnx/wire.hpp"

#include <array>
#include <optional>

#include "core/integer.hpp"

#include "core/limits.hpp"

namespace onnxkit {
namespace {

/// A smaller tensor is not worth a reference.
constexpr size_t kSmallestView = 256;

enum class Message : std::uint8_t { Model, Graph, Function, Node, Attribute, Tensor };
enum WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

/// The fields of onnx.proto that lead to weights.
struct Route {
  Message from;
  std::uint64_t field;
  Message to;
};
constexpr std::array<Route, 9> kRoutes = {{
    {Message::Function, 11, Message::Attribute},
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
    {Message::Function, 7, Message::Node},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
}};
constexpr std::uint64_t kRawData = 9;
constexpr std::uint64_t kExternalData = 13;
constexpr std::uint64_t kDataLocation = 14;

std::optional<Message> destination(Message from, std::uint64_t field) {
  for (const Route& route : kRoutes) {
    if (route.from == from && route.field == field) return route.to;
  }
  return std::nullopt;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited(std::uint64_t field, const std::string& content) {
  return varint(field << 3 | Delimited) + varint(content.size()) + content;
}

std::string external_entry(const std::string& key, size_t value) {
  return delimited(kExternalData, delimited(1, key) + delimited(2, std::to_string(value)));
}

/// A message in pieces, some of which are weights that have yet to be read.
struct Pieces {
  std::vector<std::variant<std::string, const Weight*>> items;
  int64_t size = 0;

  void add(std::string_view bytes) {
    if (items.empty() || items.back().index() != 0) items.emplace_back(std::string());
    std::get<std::string>(items.back()) += bytes;
    size += std::ssize(bytes);
  }
  void add(const Weight* weight) {
    items.emplace_back(weight);
    size += weight->byte_size();
  }
  void add(std::uint64_t field, const Pieces& inner) {
    add(varint(field << 3 | Delimited) + varint(inner.size));
    for (const auto& item : inner.items) std::visit([&](const auto& piece) { add(piece); }, item);
  }
};

class Splicer {
 public:
  explicit Splicer(std::string_view file) : file_(file) {}

  std::string strip(std::string_view rest, Message message, int depth) const {
    require(depth < kMaxMessageDepth, "its graphs are nested too deeply");
    std::string result;
    bool is_view = false;
    while (!rest.empty()) {
      const char* start = rest.data();
      const std::uint64_t tag = take_varint(rest);
      const std::uint64_t field = tag >> 3;
      const std::string_view content = take_content(rest, tag);
      const bool large = content.size() >= kSmallestView;
      if (const auto inner = destination(message, field); large && inner) {
        result += delimited(field, strip(content, *inner, depth + 1));
      } else if (large && message == Message::Tensor && field == kRawData) {
        result += external_entry("offset", offset_of(content));
        result += external_entry("length", content.size());
        is_view = true;
      } else {
        result.append(start, rest.data());
      }
    }
    // Last, so that it overrides a data_location that the file spells out.
    if (is_view) result += varint(kDataLocation << 3 | Varint) + varint(1);
    return result;
  }

  Pieces fill(std::string_view rest, Message message, std::span<const Weight> weights) const {
    Pieces result;
    while (!rest.empty()) {
      const char* start = rest.data();
      const std::uint64_t tag = take_varint(rest);
      const std::string_view content = take_content(rest, tag);
      const auto inner = destination(message, tag >> 3);
      if (inner && (tag & 7) == Delimited) {
        result.add(tag >> 3, fill(content, *inner, weights));
      } else if (message == Message::Tensor && tag >> 3 == kExternalData) {
        Pieces data;
        data.add(
            &weights[std::stoul(std::string(content.substr(content.find_first_of("0123456789"))))]);
        result.add(kRawData, data);
      } else if (message != Message::Tensor || tag >> 3 != kDataLocation) {
        result.add({start, rest.data()});
      }
    }
    return result;
  }

 private:
  size_t offset_of(std::string_view part) const { return part.data() - file_.data(); }

  std::string_view take(std::string_view& rest, std::uint64_t length) const {
    if (length > rest.size()) {
      if (offset_of(rest) + rest.size() < file_.size()) damaged(rest);
      throw Error(str("the file is truncated: it has {} bytes, but its content needs at least {}",
                      file_.size(), offset_of(rest) + length),
                  "download or copy it again");
    }
    const std::string_view taken = rest.substr(0, length);
    rest.remove_prefix(length);
    return taken;
  }

  std::uint64_t take_varint(std::string_view& rest) const {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(rest, 1)[0]);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    damaged(rest);
  }

  std::string_view take_content(std::string_view& rest, std::uint64_t tag) const {
    if (tag >> 3 == 0) damaged(rest);
    switch (tag & 7) {
      case Varint:
        take_varint(rest);
        return {};
      case Fixed64:
        return take(rest, 8);
      case Fixed32:
        return take(rest, 4);
      case Delimited:
        return take(rest, take_varint(rest));
      default:
        damaged(rest);
    }
  }

  [[noreturn]] void damaged(std::string_view rest) const {
    fail("it is not an ONNX model, or is damaged near byte {}", offset_of(rest));
  }

  std::string_view file_;
};

}  // namespace

std::string without_weights(std::string_view model) {
  return Splicer(model).strip(model, Message::Model, 0);
}

void write_with_weights(std::string_view model, std::span<const Weight> weights,
                        FunctionRef<void(std::string_view)> write) {
  const Pieces pieces = Splicer(model).fill(model, Message::Model, weights);
  require(std::in_range<int>(pieces.size), "the model is too large for protobuf");
  for (const auto& item : pieces.items) {
    if (const auto* weight = std::get_if<const Weight*>(&item)) {
      write((*weight)->bytes().view);
    } else {
      write(std::get<0>(item));
    }
  }
}

}  // namespace onnxkit
