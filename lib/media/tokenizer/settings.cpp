#include "media/tokenizer/settings.hpp"

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "media/tokenizer/characters.hpp"

namespace onnxkit::tokenizing {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLongestText = 1024;
constexpr int kMostSteps = 256;

void expect(bool holds, std::string_view name, std::string_view what) {
  require(holds, "'{}' must be {}", name, what);
}

bool is_whole(const Json& value) {
  return value.is_number_unsigned() && std::in_range<std::uint32_t>(value.get<std::uint64_t>());
}

void read_fully(const Json& object, FunctionRef<std::string()> place, Settings::Reader read) {
  with_context(place, [&] {
    Settings settings(object);
    read(settings);
    settings.refuse_unread();
  });
}

void read_flattened(Settings& step, std::string_view list, Settings::Reader read) {
  if (step.text("type") != "Sequence") return read(step);
  step.read_list(list, [&](Settings& inner) { read_flattened(inner, list, read); });
}

}  // namespace

Settings::Settings(const Json& object) : object_(&object) {
  require(object.is_object(), "it must be a JSON object");
}

bool Settings::has(std::string_view name) const {
  const auto found = object_->find(name);
  return found != object_->end() && !found->is_null();
}

const Json& Settings::take(std::string_view name) {
  require(has(name), "'{}' is missing", name);
  read_.emplace(name);
  return *object_->find(name);
}

bool Settings::flag(std::string_view name) {
  const Json& value = take(name);
  expect(value.is_boolean(), name, "true or false");
  return value.get<bool>();
}

double Settings::real(std::string_view name) {
  const Json& value = take(name);
  expect(value.is_number(), name, "a number");
  return value.get<double>();
}

std::uint32_t Settings::whole(std::string_view name) {
  const Json& value = take(name);
  expect(is_whole(value), name, "a whole number below 2^32");
  return value.get<std::uint32_t>();
}

Ids Settings::ids(std::string_view name) {
  const Json& value = take(name);
  expect(value.is_array() && std::ranges::all_of(value, is_whole), name, "a list of ids");
  return value.get<Ids>();
}

TokenId Settings::id_in_pair(std::string_view name) {
  const Json& value = take(name);
  expect(value.is_array() && value.size() == 2 && is_whole(value[1]), name, "a token and its id");
  return value[1].get<TokenId>();
}

std::string Settings::character(std::string_view name) {
  const std::string& value = long_text(name);
  expect(count_characters(value) == 1, name, "one character");
  return value;
}

std::string Settings::text(std::string_view name) {
  const std::string& value = long_text(name);
  require(value.size() <= kLongestText, "'{}' is longer than {} bytes", name, kLongestText);
  return value;
}

const std::string& Settings::long_text(std::string_view name) {
  const Json& value = take(name);
  expect(value.is_string(), name, "a string");
  return value.get_ref<const std::string&>();
}

void Settings::read_object(std::string_view name, Reader read) {
  read_fully(take(name), [&] { return std::string(name); }, read);
}

void Settings::read_list(std::string_view name, Reader read) {
  const Json& list = take(name);
  expect(list.is_array(), name, "a list");
  for (std::size_t i = 0; i < list.size(); ++i)
    read_fully(list[i], [&] { return str("{}[{}]", name, i); }, read);
}

void Settings::read_members(std::string_view name,
                            FunctionRef<void(const std::string&, Settings&)> read) {
  const Json& members = take(name);
  expect(members.is_object(), name, "an object");
  for (auto member = members.begin(); member != members.end(); ++member) {
    read_fully(
        *member, [&] { return str("{}[{}]", name, quote(member.key())); },
        [&](Settings& settings) { read(member.key(), settings); });
  }
}

void Settings::read_steps(std::string_view name, std::string_view list, Reader read) {
  if (!has(name)) return;
  int count = 0;
  read_object(name, [&](Settings& component) {
    read_flattened(component, list, [&](Settings& step) {
      require(++count <= kMostSteps, "a Sequence may have at most {} steps", kMostSteps);
      read(step);
    });
  });
}

void Settings::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) read_.emplace(name);
}

void Settings::refuse_unread() const {
  for (auto member = object_->begin(); member != object_->end(); ++member) {
    if (!member->is_null() && !read_.contains(member.key()))
      fail("the option {} is not supported", quote(member.key()));
  }
}

void Settings::refuse_choice(std::string_view name, std::string_view choice,
                             const std::vector<std::string>& known) {
  throw Error(str("the {} {} is not supported", name, quote(choice)),
              "these are: " + join(known, ", "));
}

}  // namespace onnxkit::tokenizing
