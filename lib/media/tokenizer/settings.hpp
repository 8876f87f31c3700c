#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "media/tokenizer/vocabulary.hpp"

namespace onnxkit::tokenizing {

/// One object of the file. It notes which members were read, so that none is skipped in silence.
/// A null counts as absent, and a member that is asked for without a default must be there.
class Settings {
 public:
  using Reader = FunctionRef<void(Settings&)>;

  explicit Settings(const nlohmann::json& object);

  bool has(std::string_view name) const;
  bool flag(std::string_view name);
  bool flag(std::string_view name, bool otherwise) { return has(name) ? flag(name) : otherwise; }
  double real(std::string_view name);
  std::uint32_t whole(std::string_view name);
  Ids ids(std::string_view name);
  /// The id of a ["token", id].
  TokenId id_in_pair(std::string_view name);
  std::string character(std::string_view name);
  /// Its length is limited, since it may be copied or compared for each character of a text.
  std::string text(std::string_view name);
  std::string text(std::string_view name, std::string_view otherwise) {
    return has(name) ? text(name) : std::string(otherwise);
  }
  const std::string& long_text(std::string_view name);

  /// What `choices` has for the member's text.
  template <class T>
  const T& choose(std::string_view name, const std::map<std::string_view, T>& choices) {
    const std::string choice = text(name);
    if (const auto found = choices.find(choice); found != choices.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& entry : choices) known.emplace_back(entry.first);
    refuse_choice(name, choice, known);
  }

  /// These give `read` an object inside this one, and refuse what it leaves unread.
  void read_object(std::string_view name, Reader read);
  void read_list(std::string_view name, Reader read);
  void read_members(std::string_view name, FunctionRef<void(const std::string&, Settings&)> read);
  /// For a component that may be absent, or a Sequence with its steps under `list`.
  void read_steps(std::string_view name, std::string_view list, Reader read);

  /// For members that have no effect on ids or text.
  void ignore(std::initializer_list<std::string_view> names);
  void refuse_unread() const;

 private:
  const nlohmann::json& take(std::string_view name);
  [[noreturn]] static void refuse_choice(std::string_view name, std::string_view choice,
                                         const std::vector<std::string>& known);

  const nlohmann::json* object_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace onnxkit::tokenizing
