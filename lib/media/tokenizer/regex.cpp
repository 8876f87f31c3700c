#include "media/tokenizer/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <limits>
#include <utility>

namespace onnxkit::tokenizing {
namespace {

// Lines and nested classes are as in Oniguruma. Callouts meter the work: PCRE2's own limit starts
// afresh at each place in the text, and so lets quadratic time through.
constexpr std::uint32_t kSyntax = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C |
                                  PCRE2_MULTILINE | PCRE2_ALT_EXTENDED_CLASS | PCRE2_AUTO_CALLOUT;
constexpr std::uint32_t kHeapLimitKiB = 256 << 10;

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::shared_ptr<pcre2_code> compile(std::string_view expression, int& error) {
  PCRE2_SIZE offset = 0;
  return {pcre2_compile(units(expression), expression.size(), kSyntax, &error, &offset, nullptr),
          pcre2_code_free};
}

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// Searches in one text.
class Search {
 public:
  Search(const pcre2_code& code, std::string_view text, Budget& budget)
      : code_(&code), text_(text), budget_(&budget) {
    if (!match_ || !context_) throw std::bad_alloc();
    pcre2_set_callout(context_.get(), meter, this);
    pcre2_set_match_limit(context_.get(), std::numeric_limits<std::uint32_t>::max());
    pcre2_set_heap_limit(context_.get(), kHeapLimitKiB);
  }

  std::optional<Span> next(std::size_t from) {
    int status = run(from, 0);
    // The compiled matcher has a small stack, and the interpreter has the heap.
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = run(from, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (status < 0) Budget::refuse();
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match_.get());
    return Span{.begin = bounds[0], .end = bounds[1]};
  }

 private:
  int run(std::size_t from, std::uint32_t options) {
    return pcre2_match(code_, units(text_), text_.size(), from, options | PCRE2_NO_UTF_CHECK,
                       match_.get(), context_.get());
  }

  /// Called before each item of the expression. It charges for the way come since the last.
  static int meter(pcre2_callout_block* block, void* self) {
    Search& search = *static_cast<Search*>(self);
    const std::size_t now = block->current_position;
    const std::size_t before = std::exchange(search.position_, now);
    return search.budget_->try_spend(1 + now - std::min(before, now)) ? 0 : PCRE2_ERROR_CALLOUT;
  }

  const pcre2_code* code_;
  std::string_view text_;
  Budget* budget_;
  std::size_t position_ = 0;
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context_{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

}  // namespace

Regex::Regex(std::string_view expression) {
  int error = 0;
  code_ = compile(expression, error);
  if (!code_) fail("{}", describe(error));
  // Where the system forbids this, matching falls back on the interpreter.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

bool Regex::is_valid(std::string_view expression) {
  int error = 0;
  return compile(expression, error) != nullptr;
}

std::vector<Span> Regex::find_all(std::string_view text, Budget& budget) const {
  std::vector<Span> matches;
  if (text.empty()) return matches;
  Search search(*code_, text, budget);
  std::size_t from = 0;
  while (const std::optional<Span> match = search.next(from)) {
    if (matches.empty() || match->end > matches.back().end) {
      matches.push_back(*match);
      from = match->end;
    } else if (from < text.size()) {
      from += first_character(text.substr(from))->length;
    } else {
      break;
    }
  }
  return matches;
}

}  // namespace onnxkit::tokenizing
