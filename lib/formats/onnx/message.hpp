// One of ONNX's protobuf messages, with its fields by their names in onnx.proto.
//
// This rests on upb, protobuf's small runtime in C. The one in C++ takes too long to load.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.hpp"
#include "core/function_ref.hpp"

struct upb_Message;
struct upb_MessageDef;

namespace onnxkit {

/// A handle: copies are the same message. It and its texts live as long as their `Messages`.
class Message {
 public:
  using Field = std::string_view;

  bool has(Field field) const;
  bool has_unknown_fields() const;

  // A field that is not there reads as zero or as empty. Such a part belongs to no message.
  int64_t integer(Field field) const;
  float real(Field field) const;
  std::string_view view(Field field) const;
  std::string text(Field field) const { return std::string(view(field)); }
  Message part(Field field) const;

  /// `Number` is the field's own type.
  template <class Number>
  std::span<const Number> numbers(Field field) const {
    const auto [data, count] = elements(field);
    return {static_cast<const Number*>(data), count};
  }
  std::vector<std::string_view> texts(Field field) const;
  std::vector<Message> parts(Field field) const;

  // For a repeated field, these append.
  void put(Field field, int64_t number) const;
  void put_real(Field field, float number) const;
  void put(Field field, std::string_view text) const;
  /// The bytes are kept, and not copied.
  void put(Field field, const Bytes& bytes) const;
  /// Gives the part that is there already, unless the field is repeated.
  Message put_part(Field field) const;

  template <class Items>
  void put_all(Field field, const Items& items) const {
    for (const auto& item : items) put(field, item);
  }

  void clear(std::initializer_list<Field> fields) const;
  /// Clears all others, and those that are not known.
  void keep_only(std::initializer_list<Field> fields) const;

  /// Adds the fields of a serialised message, whose bytes must outlive this one. False if they are
  /// damaged.
  [[nodiscard]] bool merge(std::string_view bytes) const;
  /// The same for bytes that may go, and that were part of a model.
  void restore(std::string_view bytes) const;
  std::string serialised() const;

  /// Visits each message of a type such as "TensorProto", this one included, at any depth.
  void for_each_inside(std::string_view type, FunctionRef<void(Message)> visit) const;

 private:
  friend class Messages;
  struct Memory;

  Message(upb_Message* data, const upb_MessageDef* type, Memory* memory)
      : data_(data), type_(type), memory_(memory) {}

  std::pair<const void*, size_t> elements(Field field) const;
  std::string_view kept(std::string_view text) const;
  void visit_all(const upb_MessageDef* wanted, FunctionRef<void(Message)> visit) const;

  upb_Message* data_;
  const upb_MessageDef* type_;
  Memory* memory_;
};

/// The memory of some messages.
class Messages {
 public:
  Messages();
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;
  ~Messages();

  /// An empty one of a type such as "ModelProto".
  Message make(std::string_view type);
  /// The same with the fields of `bytes`, of which it keeps a copy.
  Message parse(std::string_view type, std::string_view bytes);

 private:
  std::unique_ptr<Message::Memory> memory_;
};

}  // namespace onnxkit
