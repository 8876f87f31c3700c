#include "formats/okm.hpp"

#include <array>
#include <mutex>

#include "core/memory.hpp"
#include "core/progress.hpp"
#include "formats/checksum.hpp"
#include "formats/okm_guards.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/writer.hpp"
#include "graph/weights.hpp"
#include "kernels/pack.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kMagic = "\x89OKM\r\n\x1a\n";
constexpr std::uint32_t kVersion = 2;
/// A smaller tensor stays in the graph's message.
constexpr int64_t kSmallestEntry = 256;
constexpr const char* kEntryKey = "okm";

struct Header {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t reserved;
  int64_t file_size, table_offset, entry_count, graph_offset, graph_size;
  std::uint64_t checksum;
};

struct Entry {
  int64_t offset, size;
  std::uint64_t checksum;
  /// 0 for plain row-major elements, or a ColumnAxis.
  std::uint8_t layout;
  std::uint8_t encoding;
  std::array<std::uint8_t, 6> reserved;
};

static_assert(sizeof(Header) == 64 && sizeof(Entry) == 32);

/// Covers the header up to its checksum, the table, the guards and the graph.
std::uint64_t checksum_with(const Header& header, std::string_view tail) {
  return checksum_of(tail, checksum_of(bytes_of(header).substr(0, offsetof(Header, checksum))));
}

[[noreturn]] void damaged(std::string_view what) {
  throw Error(str("the file is damaged: {}", what), "copy it again, or convert the model again");
}

Header read_header(const Bytes& file) {
  const auto header = file.read<Header>(0);
  if (header.version > kVersion) {
    throw Error(str("it has format version {}, but this onnxkit reads only up to version {}",
                    header.version, kVersion),
                "update onnxkit");
  }
  if (header.file_size > file.size()) {
    throw Error(str("the file is truncated: it has {} of {} bytes", file.size(), header.file_size),
                "download or copy it again");
  }
  const bool fits = header.file_size == file.size() && header.table_offset >= 0 &&
                    header.table_offset <= file.size();
  if (!fits || header.checksum != checksum_with(header, file.view.substr(header.table_offset)))
    damaged("the checksum of its graph is wrong");
  return header;
}

/// An entry's bytes, checked on first use.
class Stored {
 public:
  Stored(const Bytes& file, const Entry& entry)
      : padded_(file.slice(entry.offset,
                           round_up(file.slice(entry.offset, entry.size).size(), kAlignment))),
        entry_(entry) {
    require(entry.offset % kAlignment == 0, "a weight is not aligned");
  }

  Bytes fetch() {
    std::call_once(checked_, [&] {
      intact_ = entry_.checksum == checksum_of(padded_.view.substr(0, entry_.size)) &&
                padded_.view.find_first_not_of('\0', entry_.size) == std::string_view::npos;
    });
    if (!intact_) damaged(str("the checksum of the weight at byte {} is wrong", entry_.offset));
    return borrowed(padded_.slice(0, entry_.size));
  }

 private:
  Bytes padded_;
  Entry entry_;
  std::once_flag checked_;
  bool intact_ = false;
};

Weight weight_of(const Bytes& file, const Entry& entry, DType dtype, const Shape& shape) {
  const auto stored = std::make_shared<Stored>(file, entry);
  if (entry.layout == 0) {
    require(entry.encoding == 0 && entry.size == stored_size(dtype, shape), "its size is wrong");
    return Weight::stored(dtype, shape, [stored] { return stored->fetch(); });
  }
  const Packing packing{static_cast<ColumnAxis>(entry.layout),
                        static_cast<Encoding>(entry.encoding)};
  require(packing.axis <= ColumnAxis::Leading && packing.encoding <= Encoding::Int4 &&
              dtype == DType::Float32 && shape.size() >= 2,
          "its layout is not known");
  const PanelView form = panel_form(shape, packing);
  require(element_count(shape) > 0 && element_count(shape) / 2 <= entry.size &&
              entry.size == form.byte_size(),
          "its size is wrong");
  return packed_weight(shape, packing, [stored, form] {
    const Bytes bytes = stored->fetch();
    Panels panels{form, bytes.owner};
    panels.data = bytes.view.data();
    return panels;
  });
}

Bytes content_of(const Weight& weight) {
  if (!weight.packing()) return weight.bytes();
  const Panels panels = weight.panels();
  return {{static_cast<const char*>(panels.data), static_cast<size_t>(panels.byte_size())},
          panels.owner};
}

class WeightWriter {
 public:
  explicit WeightWriter(AtomicFile& file) : file_(file) {}

  std::string table;

  /// The number of the weight's entry. Equal weights share one.
  int64_t add(const Weight& weight) {
    const Bytes bytes = content_of(weight);
    Entry entry{file_.size(), bytes.size(), checksum_of(bytes.view)};
    if (const auto& packing = weight.packing()) {
      entry.layout = static_cast<std::uint8_t>(packing->axis);
      entry.encoding = static_cast<std::uint8_t>(packing->encoding);
    }
    // With a second checksum, 128 bits tell contents apart.
    const std::tuple key(entry.size, entry.checksum, checksum_of(bytes.view, 1), entry.layout,
                         entry.encoding);
    const auto [found, is_new] = numbers_.try_emplace(key, std::ssize(numbers_));
    if (is_new) {
      file_.write(bytes.view);
      file_.align(kAlignment);
      table += bytes_of(entry);
    }
    return found->second;
  }

 private:
  AtomicFile& file_;
  std::map<std::tuple<int64_t, std::uint64_t, std::uint64_t, int, int>, int64_t> numbers_;
};

}  // namespace

bool is_okm(std::string_view content) { return content.starts_with(kMagic); }

Module read_okm(const Bytes& file) {
  const Header header = read_header(file);
  const Bytes table =
      file.slice(header.table_offset, checked_multiply(header.entry_count, sizeof(Entry)));
  std::map<std::tuple<int64_t, DType, Shape>, Weight> weights;
  Module module = read_onnx_message(
      file.slice(header.graph_offset, header.graph_size).view,
      [&](const ExternalReference& reference, DType dtype, const Shape& shape) {
        const int64_t index = number_in(reference, kEntryKey).value_or(-1);
        require(index >= 0 && index < header.entry_count, "it has no entry in the table");
        const auto entry = table.read<Entry>(index * static_cast<int64_t>(sizeof(Entry)));
        return weights.try_emplace({index, dtype, shape}, weight_of(file, entry, dtype, shape))
            .first->second;
      });
  // In version 1 the graph follows the table at once.
  const int64_t guards_offset = header.table_offset + table.size();
  with_context([] { return "its guards"; },
               [&] {
                 read_guards(file.slice(guards_offset, header.graph_offset - guards_offset).view,
                             *module.graph);
               });
  return module;
}

void write_okm(const Module& module, const Path& path) {
  AtomicFile file(path);
  Header header{.version = kVersion};
  file.write(bytes_of(header));
  WeightWriter weights(file);
  Progress progress("writing", weight_bytes(module));
  const std::string graph =
      write_onnx_message(module, [&](const Weight& weight) -> std::optional<ExternalReference> {
        progress.advance(weight.byte_size());
        if (weight.byte_size() < kSmallestEntry) return std::nullopt;
        return ExternalReference{{kEntryKey, std::to_string(weights.add(weight))}};
      });
  const std::string guards = write_guards(*module.graph);
  const std::string tail = weights.table + guards + graph;
  std::ranges::copy(kMagic, header.magic.begin());
  header.table_offset = file.size();
  header.entry_count = static_cast<int64_t>(weights.table.size() / sizeof(Entry));
  header.graph_offset = header.table_offset + std::ssize(weights.table) + std::ssize(guards);
  header.graph_size = std::ssize(graph);
  header.file_size = header.graph_offset + header.graph_size;
  header.checksum = checksum_with(header, tail);
  file.write(tail);
  file.write_at(0, bytes_of(header));
  file.commit();
}

}  // namespace onnxkit
