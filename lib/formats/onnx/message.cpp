#include "formats/onnx/message.hpp"

#include <google/protobuf/descriptor.upb.h>
#include <upb/reflection/def.h>
#include <upb/reflection/message.h>
#include <upb/wire/decode.h>
#include <upb/wire/encode.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/limits.hpp"
#include "onnx_files.hpp"

namespace onnxkit {
namespace {

using Arena = std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)>;

/// upb says that memory has run out by a null pointer, or by false.
template <class Result>
Result allocated(Result result) {
  if (!result) throw std::bad_alloc();
  return result;
}

Arena new_arena() { return {allocated(upb_Arena_New()), upb_Arena_Free}; }

const upb_DefPool* load_definitions() {
  const Arena arena = new_arena();
  upb_DefPool* pool = allocated(upb_DefPool_New());
  const auto* set = allocated(google_protobuf_FileDescriptorSet_parse(
      reinterpret_cast<const char*>(kOnnxFiles.data()), kOnnxFiles.size(), arena.get()));
  size_t count = 0;
  const auto* const* files = google_protobuf_FileDescriptorSet_file(set, &count);
  upb_Status status;
  upb_Status_Clear(&status);
  for (const auto* file : std::span(files, count))
    allocated(upb_DefPool_AddFile(pool, file, &status));
  return pool;
}

const upb_MessageDef* type_named(std::string_view name) {
  static const upb_DefPool* const pool = load_definitions();
  const auto* type = upb_DefPool_FindMessageByName(pool, str("onnx.{}", name).c_str());
  if (type == nullptr) throw std::logic_error(str("ONNX has no message {}", name));
  return type;
}

const upb_FieldDef* field_of(const upb_MessageDef* type, std::string_view name) {
  const auto* field = upb_MessageDef_FindFieldByNameWithSize(type, name.data(), name.size());
  if (field == nullptr)
    throw std::logic_error(str("{} has no field {}", upb_MessageDef_Name(type), name));
  return field;
}

void require_fits(int64_t bytes) {
  require(std::in_range<int>(bytes), "it is too large for protobuf, whose limit is 2 GiB");
}

upb_Message* new_message(const upb_MessageDef* type, upb_Arena* arena) {
  return allocated(upb_Message_New(upb_MessageDef_MiniTable(type), arena));
}

void store(upb_Message* message, const upb_FieldDef* field, upb_MessageValue value,
           upb_Arena* arena) {
  if (upb_FieldDef_IsRepeated(field)) {
    upb_Array* array = allocated(upb_Message_Mutable(message, field, arena).array);
    allocated(upb_Array_Append(array, value, arena));
  } else {
    allocated(upb_Message_SetFieldByDef(message, field, value, arena));
  }
}

}  // namespace

struct Message::Memory {
  Arena arena = new_arena();
  std::vector<Bytes> kept;
  /// Counted so that too many are refused before they are encoded.
  int64_t given_bytes = 0;
};

bool Message::has(Field field) const {
  return upb_Message_HasFieldByDef(data_, field_of(type_, field));
}

bool Message::has_unknown_fields() const { return upb_Message_HasUnknown(data_); }

int64_t Message::integer(Field field) const {
  const upb_FieldDef* found = field_of(type_, field);
  const upb_MessageValue value = upb_Message_GetFieldByDef(data_, found);
  return upb_FieldDef_CType(found) == kUpb_CType_Int64 ? value.int64_val : value.int32_val;
}

float Message::real(Field field) const {
  return upb_Message_GetFieldByDef(data_, field_of(type_, field)).float_val;
}

std::string_view Message::view(Field field) const {
  const upb_StringView text = upb_Message_GetFieldByDef(data_, field_of(type_, field)).str_val;
  return {text.data, text.size};
}

Message Message::part(Field field) const {
  if (has(field)) return put_part(field);
  const upb_MessageDef* type = upb_FieldDef_MessageSubDef(field_of(type_, field));
  return {new_message(type, memory_->arena.get()), type, memory_};
}

std::pair<const void*, size_t> Message::elements(Field field) const {
  const upb_Array* array = upb_Message_GetFieldByDef(data_, field_of(type_, field)).array_val;
  if (array == nullptr) return {};
  return {upb_Array_DataPtr(array), upb_Array_Size(array)};
}

std::vector<std::string_view> Message::texts(Field field) const {
  const auto items = numbers<upb_StringView>(field);
  std::vector<std::string_view> result;
  result.reserve(items.size());
  for (const upb_StringView text : items) result.emplace_back(text.data, text.size);
  return result;
}

std::vector<Message> Message::parts(Field field) const {
  const upb_MessageDef* type = upb_FieldDef_MessageSubDef(field_of(type_, field));
  const auto items = numbers<upb_Message*>(field);
  std::vector<Message> result;
  result.reserve(items.size());
  for (upb_Message* item : items) result.push_back({item, type, memory_});
  return result;
}

void Message::put(Field field, int64_t number) const {
  // A narrower field takes the low bytes, which come first.
  store(data_, field_of(type_, field), {.int64_val = number}, memory_->arena.get());
}

void Message::put_real(Field field, float number) const {
  store(data_, field_of(type_, field), {.float_val = number}, memory_->arena.get());
}

std::string_view Message::kept(std::string_view text) const {
  auto* copy = static_cast<char*>(upb_Arena_Malloc(memory_->arena.get(), text.size() + 1));
  std::ranges::copy(text, allocated(copy));
  return {copy, text.size()};
}

void Message::put(Field field, std::string_view text) const {
  const std::string_view copy = kept(text);
  store(data_, field_of(type_, field), {.str_val = {copy.data(), copy.size()}},
        memory_->arena.get());
}

void Message::put(Field field, const Bytes& bytes) const {
  require_fits(memory_->given_bytes += bytes.size());
  memory_->kept.push_back(bytes);
  store(data_, field_of(type_, field), {.str_val = {bytes.view.data(), bytes.view.size()}},
        memory_->arena.get());
}

Message Message::put_part(Field field) const {
  const upb_FieldDef* found = field_of(type_, field);
  const upb_MessageDef* type = upb_FieldDef_MessageSubDef(found);
  upb_Arena* arena = memory_->arena.get();
  if (!upb_FieldDef_IsRepeated(found))
    return {allocated(upb_Message_Mutable(data_, found, arena).msg), type, memory_};
  upb_Message* item = new_message(type, arena);
  store(data_, found, {.msg_val = item}, arena);
  return {item, type, memory_};
}

void Message::clear(std::initializer_list<Field> fields) const {
  for (const Field field : fields) upb_Message_ClearFieldByDef(data_, field_of(type_, field));
}

void Message::keep_only(std::initializer_list<Field> fields) const {
  for (int i = 0; i < upb_MessageDef_FieldCount(type_); ++i) {
    const upb_FieldDef* field = upb_MessageDef_Field(type_, i);
    if (std::ranges::count(fields, upb_FieldDef_Name(field)) == 0)
      upb_Message_ClearFieldByDef(data_, field);
  }
  upb_Message_DiscardUnknown(data_, type_, nullptr, kMaxMessageDepth);
}

bool Message::merge(std::string_view bytes) const {
  if (!std::in_range<int>(bytes.size())) return false;
  const upb_DecodeStatus status =
      upb_Decode(bytes.data(), bytes.size(), data_, upb_MessageDef_MiniTable(type_), nullptr,
                 static_cast<int>(kUpb_DecodeOption_AliasString |
                                  upb_DecodeOptions_MaxDepth(kMaxMessageDepth)),
                 memory_->arena.get());
  allocated(status != kUpb_DecodeStatus_OutOfMemory);
  require(status != kUpb_DecodeStatus_MaxDepthExceeded, "its graphs are nested too deeply");
  return status == kUpb_DecodeStatus_Ok;
}

void Message::restore(std::string_view bytes) const {
  require(bytes.empty() || merge(kept(bytes)), "a part of the model is damaged");
}

std::string Message::serialised() const {
  const Arena arena = new_arena();
  char* bytes = nullptr;
  size_t size = 0;
  const upb_EncodeStatus status = upb_Encode(
      data_, upb_MessageDef_MiniTable(type_),
      static_cast<int>(upb_EncodeOptions_MaxDepth(std::numeric_limits<std::int16_t>::max())),
      arena.get(), &bytes, &size);
  allocated(status != kUpb_EncodeStatus_OutOfMemory);
  require(status == kUpb_EncodeStatus_Ok, "its graphs are nested too deeply");
  require_fits(static_cast<int64_t>(size));
  return {bytes, size};
}

void Message::for_each_inside(std::string_view type, FunctionRef<void(Message)> visit) const {
  visit_all(type_named(type), visit);
}

void Message::visit_all(const upb_MessageDef* wanted, FunctionRef<void(Message)> visit) const {
  if (type_ == wanted) visit(*this);
  for (int i = 0; i < upb_MessageDef_FieldCount(type_); ++i) {
    const upb_FieldDef* field = upb_MessageDef_Field(type_, i);
    if (!upb_FieldDef_IsSubMessage(field)) continue;
    const Field name = upb_FieldDef_Name(field);
    if (upb_FieldDef_IsRepeated(field)) {
      for (const Message item : parts(name)) item.visit_all(wanted, visit);
    } else if (has(name)) {
      part(name).visit_all(wanted, visit);
    }
  }
}

Messages::Messages() : memory_(std::make_unique<Message::Memory>()) {}
Messages::~Messages() = default;

Message Messages::make(std::string_view type) {
  const upb_MessageDef* found = type_named(type);
  return {new_message(found, memory_->arena.get()), found, memory_.get()};
}

Message Messages::parse(std::string_view type, std::string_view bytes) {
  const Message message = make(type);
  message.restore(bytes);
  return message;
}

}  // namespace onnxkit
