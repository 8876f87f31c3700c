#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.hpp"
#include "media/tokenizer/budget.hpp"

namespace onnxkit::tokenizing {

using TokenId = std::uint32_t;
using Ids = std::vector<int64_t>;

/// Short strings, end to end in one block.
class StringList {
 public:
  void push_back(std::string_view text);
  std::size_t size() const { return bounds_.size() - 1; }
  std::string_view operator[](std::size_t index) const {
    return {bytes_.data() + bounds_[index], bounds_[index + 1] - bounds_[index]};
  }

 private:
  std::string bytes_;
  std::vector<std::uint32_t> bounds_{0};
};

/// Tokens and their ids. A sorted list serves as both map and trie, at 16 bytes for a token.
class Vocabulary {
 public:
  Vocabulary() = default;
  /// Of two entries with one text or one id, the later is found.
  Vocabulary(StringList tokens, std::vector<TokenId> ids);

  std::size_t size() const { return ids_.size(); }
  std::optional<TokenId> id_of(std::string_view token) const;
  std::optional<std::string_view> token_of(TokenId id) const;

  struct Prefix {
    TokenId id;
    std::size_t length;
  };

  /// Visits the tokens that are `marker` and then a start of `text`, the shortest first.
  void for_each_prefix(std::string_view marker, std::string_view text, Budget& budget,
                       FunctionRef<void(Prefix)> visit) const;
  std::optional<Prefix> longest_prefix(std::string_view marker, std::string_view text,
                                       Budget& budget) const;

 private:
  using Entry = std::uint32_t;

  /// Of entries that share their first `depth` bytes, those that go on with `byte`.
  std::span<const Entry> narrow(std::span<const Entry> entries, std::size_t depth, char byte) const;

  StringList tokens_;
  std::vector<TokenId> ids_;
  std::vector<Entry> by_text_;
  std::vector<Entry> by_id_;
};

}  // namespace onnxkit::tokenizing
