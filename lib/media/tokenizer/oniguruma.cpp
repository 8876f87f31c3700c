#include "media/tokenizer/oniguruma.hpp"

#include "core/annex.hpp"
#include "core/text.hpp"
#include "media/tokenizer/regex.hpp"

namespace onnxkit::tokenizing {
namespace {

using Form = std::unique_ptr<const Re2>;

/// Reads an expression one construct at a time.
class Translator {
 public:
  explicit Translator(std::string_view expression) : rest_(expression) {}

  std::string translate() {
    std::string result;
    while (!rest_.empty()) {
      if (rest_.starts_with('\\')) {
        result += escape();
      } else {
        result += open_classes_ > 0 ? inside_class() : outside_class();
      }
    }
    return result;
  }

 private:
  /// Moves past `form` if it comes next. Its first group, if any, goes to `inner_`.
  bool take(const Form& form) {
    const auto found = form->at_start_of(rest_);
    if (!found) return false;
    taken_ = (*found)[0];
    inner_ = (*found)[1];
    rest_.remove_prefix(taken_.size());
    return true;
  }

  std::string take_character() {
    taken_ = rest_.substr(0, first_character(rest_)->length);
    rest_.remove_prefix(taken_.size());
    return taken_;
  }

  [[noreturn]] void refuse() const { fail("{} is not supported", quote(taken_)); }

  std::string escape() {
    static const Form alike =
        annex().compile(R"(\\(?:[^[:alnum:]]|[AzZdDRafnrte]|x[0-7][[:xdigit:]]|x\{\w+\}))");
    static const Form code = annex().compile(R"(\\u([[:xdigit:]]{4}))");
    static const Form property = annex().compile(R"(\\[pP]\{\^?([\w ]+)\})");
    if (take(alike)) return taken_;
    if (take(code)) return str("\\x{{{}}}", inner_);
    if (take(property)) return named_class();
    rest_.remove_prefix(1);
    require(!rest_.empty(), "it ends in a backslash");
    return shorthand(take_character().front());
  }

  std::string named_class() {
    // Outside brackets, Oniguruma keeps the cases apart even where it ignores case.
    if (open_classes_ == 0 && (inner_ == "Lu" || inner_ == "Ll" || inner_ == "Lt"))
      return str("(?-i:{})", taken_);
    // To PCRE2, a script's bare name also means the punctuation that it shares with others.
    const bool is_script = Regex::is_valid(str("\\p{{sc:{}}}", inner_));
    return is_script ? taken_.insert(taken_.size() - inner_.size() - 1, "sc:") : taken_;
  }

  std::string shorthand(char letter) {
    // Oniguruma has a table of its own for Latin-1, which it consults only outside classes.
    const std::string word =
        str(R"(\p{{Alphabetic}}\p{{M}}\p{{Nd}}\p{{Pc}}{})", open_classes_ > 0 ? "" : "²³¹¼½¾");
    switch (letter) {
      // PCRE2's own \s has U+180E too.
      case 's':
        return R"(\p{White_Space})";
      case 'S':
        return R"(\P{White_Space})";
      case 'h':
        return "[0-9A-Fa-f]";
      case 'H':
        return "[^0-9A-Fa-f]";
      case 'v':
        return R"(\x0B)";
      case 'w':
        return str("[{}]", word);
      case 'W':
        return str("[^{}]", word);
      case 'b':
        if (open_classes_ > 0) return R"(\x08)";
        return str("(?:(?<=[{0}])(?![{0}])|(?<![{0}])(?=[{0}]))", word);
      default:
        taken_.insert(0, "\\");
        refuse();
    }
  }

  std::string open_class() {
    ++open_classes_;
    // A bracket that comes first is a member.
    return taken_.ends_with(']') ? taken_.insert(taken_.size() - 1, "\\") : taken_;
  }

  std::string inside_class() {
    static const Form posix_class = annex().compile(R"(\[:\^?\w+:\]|--)");
    if (take(posix_class)) refuse();
    if (take(class_start())) return open_class();
    const std::string member = take_character();
    if (member == "]") --open_classes_;
    // Doubled, these would be PCRE2's operators.
    return member == "|" || member == "~" ? "\\" + member : member;
  }

  std::string outside_class() {
    static const Form alike_group = annex().compile(R"(\(\?(?:[:=!>]|<[=!]|<\w+>|-?i:))");
    static const Form other_group = annex().compile(R"(\([?*][\w-]*.?)");
    static const Form repeated_count = annex().compile(R"(\{\d*,?\d*\}\+|\{\d+\}\?)");
    if (take(class_start())) return open_class();
    if (take(alike_group)) return taken_;
    // A switch of case takes in the alternatives after it, which is alike only at the start.
    if (taken_.empty() && rest_.starts_with("(?i)") && take(other_group)) return taken_;
    if (take(other_group) || take(repeated_count)) refuse();
    return take_character();
  }

  static const Form& class_start() {
    static const Form form = annex().compile(R"(\[\^?\]?)");
    return form;
  }

  std::string_view rest_;
  std::string taken_;
  std::string inner_;
  int open_classes_ = 0;
};

}  // namespace

std::string from_oniguruma(std::string_view expression) {
  // PCRE2 could not hold a longer one anyway.
  constexpr std::size_t kLongest = 1 << 15;
  require(expression.size() <= kLongest, "it is longer than {} bytes", kLongest);
  return Translator(expression).translate();
}

}  // namespace onnxkit::tokenizing
