#pragma once

#include <bit>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "core/integer.hpp"

namespace onnxkit {

static_assert(std::endian::native == std::endian::little,
              "files are little-endian and are used in place");

/// Read-only bytes that keep their storage alive. They have no particular alignment.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
  /// Whether they are pages of a file, which the system can read again.
  bool mapped = false;

  static Bytes of(std::string content) {
    auto held = std::make_shared<const std::string>(std::move(content));
    return {*held, held};
  }

  int64_t size() const { return std::ssize(view); }

  /// Refuses a range that the bytes do not cover.
  Bytes slice(int64_t offset, int64_t length) const {
    if (offset < 0 || length < 0 || offset > size() || length > size() - offset) {
      throw Error(str("the file is truncated: it has {} bytes, but {} are needed at offset {}",
                      size(), length, offset),
                  "download or copy it again");
    }
    return {view.substr(offset, length), owner, mapped};
  }

  template <class T>
  T read(int64_t offset) const {
    T value;
    std::memcpy(&value, slice(offset, sizeof(T)).view.data(), sizeof(T));
    return value;
  }
};

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

}  // namespace onnxkit
