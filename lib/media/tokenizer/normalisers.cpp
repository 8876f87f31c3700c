#include "media/tokenizer/normalisers.hpp"

#include "media/tokenizer/byte_spellings.hpp"
#include "media/tokenizer/character_map.hpp"
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/normal_forms.hpp"
#include "media/tokenizer/pattern.hpp"

namespace onnxkit::tokenizing {
namespace {

using Step = Normaliser::Step;

void drop(Piece& piece, Pattern::CharacterClass is_dropped) {
  piece.rewrite([&](char32_t code, std::string_view bytes, std::string& out) {
    if (!is_dropped(code)) out += bytes;
  });
}

void blank(Piece& piece, Pattern::CharacterClass is_blanked) {
  piece.rewrite([&](char32_t code, std::string_view bytes, std::string& out) {
    out += is_blanked(code) ? " " : bytes;
  });
}

template <NormalForm form>
void normalise(Piece& piece) {
  // The lead may compose with what follows it, so it is measured in characters.
  std::size_t characters = count_characters(in_normal_form(piece.text.substr(0, piece.lead), form));
  piece = {.text = in_normal_form(piece.text, form)};
  for (; characters > 0 && piece.lead < piece.text.size(); --characters)
    piece.lead += first_character(std::string_view(piece.text).substr(piece.lead))->length;
}

void lower(Piece& piece) {
  piece.rewrite([](char32_t code, std::string_view, std::string& out) { out += to_lower(code); });
}

void strip_marks(Piece& piece) { drop(piece, is_mark); }

void clean_for_translation(Piece& piece) {
  drop(piece, [](char32_t code) {
    return (code >= 0x01 && code <= 0x08) || code == 0x0B || (code >= 0x0E && code <= 0x1F) ||
           code == 0x7F || code == 0x8F || code == 0x9F;
  });
  blank(piece, [](char32_t code) {
    constexpr std::u32string_view kBlanked = U"\t\n\f\r\u1680\u2028\u2029\u2581\uFEFF\uFFFD";
    return (code >= 0x200B && code <= 0x200F) || kBlanked.find(code) != std::u32string_view::npos;
  });
}

void clean_for_bert(Piece& piece) {
  drop(piece, [](char32_t code) {
    return code == U'\uFFFD' ||
           (is_unprintable(code) && code != '\t' && code != '\n' && code != '\r');
  });
  blank(piece, is_space);
}

void set_ideographs_apart(Piece& piece) {
  piece.rewrite([](char32_t code, std::string_view bytes, std::string& out) {
    const std::string_view gap = is_ideograph(code) ? " " : "";
    out.append(gap).append(bytes).append(gap);
  });
}

Step read_bert(Settings& settings) {
  const bool cleans = settings.flag("clean_text");
  const bool spaces_ideographs = settings.flag("handle_chinese_chars");
  const bool lowers = settings.flag("lowercase");
  const bool strips_accents = settings.flag("strip_accents", lowers);
  return [=](Piece& piece, Budget&) {
    if (cleans) clean_for_bert(piece);
    if (spaces_ideographs) set_ideographs_apart(piece);
    if (strips_accents) {
      normalise<kNfd>(piece);
      drop(piece, is_nonspacing_mark);
    }
    if (lowers) lower(piece);
  };
}

Step read_strip(Settings& settings) {
  const bool left = settings.flag("strip_left");
  const bool right = settings.flag("strip_right");
  return [=](Piece& piece, Budget&) {
    const std::size_t begin = left ? leading_space(piece.text) : 0;
    const std::size_t end = piece.text.size() - (right ? trailing_space(piece.text) : 0);
    piece = piece.slice({.begin = begin, .end = std::max(begin, end)});
  };
}

Step read_replace(Settings& settings) {
  return [pattern = Pattern::read(settings), content = settings.text("content")](
             Piece& piece, Budget& budget) { pattern.replace_all(piece, content, budget); };
}

Step read_prepend(Settings& settings) {
  return [prefix = settings.text("prepend")](Piece& piece, Budget&) { piece.prepend(prefix); };
}

Step read_precompiled(Settings& settings) {
  return [map = CharacterMap(settings.long_text("precompiled_charsmap"))](
             Piece& piece, Budget& budget) { map.apply(piece, budget); };
}

template <void (*change)(Piece&)>
Step without_options(Settings& /*settings*/) {
  return [](Piece& piece, Budget&) { change(piece); };
}

}  // namespace

Normaliser::Normaliser(Settings& file) {
  const std::map<std::string_view, Step (*)(Settings&)> readers = {
      {"BertNormalizer", read_bert},
      {"ByteLevel", without_options<spell_bytes>},
      {"Lowercase", without_options<lower>},
      {"NFC", without_options<normalise<kNfc>>},
      {"NFD", without_options<normalise<kNfd>>},
      {"NFKC", without_options<normalise<kNfkc>>},
      {"NFKD", without_options<normalise<kNfkd>>},
      {"Nmt", without_options<clean_for_translation>},
      {"Precompiled", read_precompiled},
      {"Prepend", read_prepend},
      {"Replace", read_replace},
      {"Strip", read_strip},
      {"StripAccents", without_options<strip_marks>},
  };
  file.read_steps("normalizer", "normalizers",
                  [&](Settings& step) { steps_.push_back(step.choose("type", readers)(step)); });
}

void Normaliser::apply(Piece& piece, Budget& budget) const {
  for (const Step& step : steps_) {
    const std::size_t before = piece.text.size();
    step(piece, budget);
    budget.spend_on_pass(before, piece.text.size());
  }
}

}  // namespace onnxkit::tokenizing
