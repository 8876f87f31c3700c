#include "media/tokenizer/vocabulary.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace onnxkit::tokenizing {
namespace {

/// The numbers below `count` in the order of their keys, with only the last of those that share
/// one.
template <class Key>
std::vector<std::uint32_t> sorted_by(std::size_t count, const Key& key) {
  std::vector<std::uint32_t> order(count);
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, key);
  order.erase(std::ranges::unique(order, {}, key).begin(), order.end());
  return order;
}

}  // namespace

void StringList::push_back(std::string_view text) {
  bytes_ += text;
  require(std::in_range<std::uint32_t>(bytes_.size()), "its tokens take more than 4 GiB");
  bounds_.push_back(bytes_.size());
}

Vocabulary::Vocabulary(StringList tokens, std::vector<TokenId> ids)
    : tokens_(std::move(tokens)),
      ids_(std::move(ids)),
      by_text_(sorted_by(size(), [&](Entry entry) { return tokens_[entry]; })),
      by_id_(sorted_by(size(), [&](Entry entry) { return ids_[entry]; })) {}

std::optional<TokenId> Vocabulary::id_of(std::string_view token) const {
  const auto found =
      std::ranges::lower_bound(by_text_, token, {}, [&](Entry entry) { return tokens_[entry]; });
  if (found == by_text_.end() || tokens_[*found] != token) return std::nullopt;
  return ids_[*found];
}

std::optional<std::string_view> Vocabulary::token_of(TokenId id) const {
  const auto found =
      std::ranges::lower_bound(by_id_, id, {}, [&](Entry entry) { return ids_[entry]; });
  if (found == by_id_.end() || ids_[*found] != id) return std::nullopt;
  return tokens_[*found];
}

std::span<const Vocabulary::Entry> Vocabulary::narrow(std::span<const Entry> entries,
                                                      std::size_t depth, char byte) const {
  const auto byte_at_depth = [&](Entry entry) {
    const std::string_view token = tokens_[entry];
    return depth < token.size() ? static_cast<unsigned char>(token[depth]) : -1;
  };
  return std::ranges::equal_range(entries, int{static_cast<unsigned char>(byte)}, {},
                                  byte_at_depth);
}

void Vocabulary::for_each_prefix(std::string_view marker, std::string_view text, Budget& budget,
                                 FunctionRef<void(Prefix)> visit) const {
  std::span<const Entry> entries = by_text_;
  std::size_t depth = 0;
  for (const char byte : marker) entries = narrow(entries, depth++, byte);
  for (const char byte : text) {
    entries = narrow(entries, depth++, byte);
    if (entries.empty()) break;
    if (tokens_[entries.front()].size() == depth)
      visit({.id = ids_[entries.front()], .length = depth - marker.size()});
  }
  budget.spend(depth);
}

std::optional<Vocabulary::Prefix> Vocabulary::longest_prefix(std::string_view marker,
                                                             std::string_view text,
                                                             Budget& budget) const {
  std::optional<Prefix> longest;
  for_each_prefix(marker, text, budget, [&](Prefix prefix) { longest = prefix; });
  return longest;
}

}  // namespace onnxkit::tokenizing
