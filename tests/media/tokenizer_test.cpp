#include "media/tokenizer/tokenizer.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "media/tokenizer/characters.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

using Json = nlohmann::json;
using Ids = std::vector<int64_t>;
using testing::ElementsAre;

Path path_of(const std::string& name) {
  return source_folder() / "tests/media/tokenizer_files" / (name + ".json");
}

/// One of the tiny files, with some of its members replaced.
Tokenizer changed(const std::string& name, const Json& members) {
  Json file = Json::parse(read_file(path_of(name)).view);
  file.update(members);
  return Tokenizer::parse(file.dump());
}

Json split_on(std::string_view expression) {
  return {{"pre_tokenizer",
           {{"type", "Split"},
            {"pattern", {{"Regex", expression}}},
            {"behavior", "Isolated"},
            {"invert", false}}}};
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

std::vector<std::string> streamed(const Tokenizer& tokenizer, const Ids& ids) {
  TextStream stream(tokenizer);
  std::vector<std::string> pieces;
  for (const int64_t id : ids) pieces.push_back(stream.push(id));
  pieces.push_back(stream.finish());
  return pieces;
}

Ids ids_of(const Tokenizer& tokenizer, std::initializer_list<std::string_view> tokens) {
  Ids ids;
  for (const std::string_view token : tokens) ids.push_back(tokenizer.id_of(token).value());
  return ids;
}

void expect_refusal(const Json& members, const std::string& words) {
  const auto parse = [&] { changed("transparent", members); };
  EXPECT_THAT(parse, is_refused(words));
}

TEST(Tokenizer, GivesHuggingFacesIdsAndText) {
  std::ifstream lines(source_folder() / "tests/media/expected.jsonl");
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    SCOPED_TRACE(line);
    const Json expected = Json::parse(line);
    const std::string name = expected["file"];
    const Tokenizer tokenizer = expected.contains("with") ? changed(name, expected["with"])
                                                          : Tokenizer::load(path_of(name));
    const Ids ids = expected.contains("text")
                        ? tokenizer.encode(expected["text"].get<std::string>())
                        : expected["ids"].get<Ids>();
    EXPECT_EQ(ids, expected.value("ids", ids));
    std::string text;
    for (const std::string& piece : streamed(tokenizer, ids)) {
      EXPECT_EQ(tokenizing::valid_length(piece), piece.size());
      text += piece;
    }
    EXPECT_EQ(text, expected.value("decoded", text));
    EXPECT_EQ(tokenizer.decode(ids), text);
  }
  EXPECT_GT(count, 300);
}

// The expected ids are Hugging Face's. With the nearest doubles, the two splits would tie.
TEST(Tokenizer, RoundsScoresAsHuggingFaceDoes) {
  const Tokenizer tokenizer = Tokenizer::parse(
      R"({"model": {"vocab": [["a", -9.004504203796387], ["b", -1.0], ["ab", -10.004504203796387]]}})");
  EXPECT_THAT(tokenizer.encode("ab"), ElementsAre(0, 1));
}

TEST(Tokenizer, FindsIdsOfTokens) {
  const Tokenizer tokenizer = Tokenizer::load(path_of("llama_2"));
  EXPECT_EQ(tokenizer.id_of("</s>"), 2);
  EXPECT_EQ(tokenizer.id_of("<0x00>"), 3);
  EXPECT_EQ(tokenizer.id_of("<PRE>"), tokenizer.encode("<PRE>").back());
  EXPECT_EQ(tokenizer.id_of("<0x"), std::nullopt);
}

TEST(Tokenizer, DecodesUnknownIdsToNothing) {
  const Tokenizer tokenizer = Tokenizer::load(path_of("qwen"));
  const int64_t a = *tokenizer.id_of("a");
  EXPECT_EQ(tokenizer.decode(Ids{-1, a, 100'000, a + (int64_t{1} << 32)}), "a");
}

TEST(Tokenizer, NeitherPadsNorTruncates) {
  const Tokenizer tokenizer = changed("transparent", R"({"truncation": {"max_length": 1},
      "padding": {"strategy": {"Fixed": 9}}})"_json);
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("ab")), "ab¦");
}

TEST(TextStream, PassesOnEachCharacterOnceItIsWhole) {
  const Tokenizer tokenizer = Tokenizer::load(path_of("qwen"));
  EXPECT_THAT(streamed(tokenizer, ids_of(tokenizer, {"a", "Ã", "©", "©", "Ã", "Ġ", "Ã"})),
              ElementsAre("a", "", "é", "�", "", "� ", "", "�"));
}

TEST(TextStream, HoldsBackOnlyFallbackBytesThoughTokensAreFused) {
  const Tokenizer tokenizer = Tokenizer::load(path_of("llama_2"));
  EXPECT_THAT(
      streamed(tokenizer, ids_of(tokenizer, {"<s>", "▁", "a", "▁", "<0xC3>", "<0xA9>", "b"})),
      ElementsAre("", "", "a", " ", "", "", "éb", ""));
}

TEST(TextStream, OutlivesItsTokenizerAndStartsAfreshAfterFinish) {
  const Ids ids = ids_of(Tokenizer::load(path_of("bert")), {"a"});
  TextStream stream(Tokenizer::load(path_of("bert")));
  EXPECT_EQ(stream.push(ids[0]), "a");
  EXPECT_EQ(stream.push(ids[0]), " a");
  EXPECT_EQ(stream.finish(), "");
  EXPECT_EQ(stream.push(ids[0]), "a");
}

TEST(TokenizerRefusals, NameWhatIsUnsupportedOrDamaged) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"version": "2.0"})", "the version '2.0' is not supported"},
      {R"({"chat": true})", "the option 'chat' is not supported"},
      {R"({"model": null})", "it has no 'model'"},
      {R"({"model": {"type": "WordLevel", "vocab": {"a": 0}}})", "model: the type 'WordLevel'"},
      {R"({"model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1}})", "'dropout'"},
      {R"({"model": {"vocab": {"a": -1}, "merges": []}})", "the token 'a' has no valid id"},
      {R"({"model": {"vocab": {}, "merges": []}})", "'vocab' has no tokens"},
      {R"({"model": {"vocab": {"a": 0}, "merges": ["a a"]}})", "entry 0 of 'merges' needs 'aa'"},
      {R"({"model": {"vocab": {"a": 0}, "merges": ["a"]}})", "'merges' is not two tokens"},
      {R"({"model": {"vocab": {"a": 0}, "merges": "a a"}})", "'merges' must be a list"},
      {R"({"model": {"type": "Unigram", "vocab": {"a": 0}}})", "must list tokens with scores"},
      {R"({"model": {"vocab": [["a"]]}})", "entry 0 of 'vocab' is not a token and a score"},
      {R"({"model": {"vocab": [["a", 0]], "unk_id": 1}})", "'unk_id' is beyond"},
      {R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Up"}]}})",
       "normalizer: normalizers[1]: the type 'Up' is not supported"},
      {R"({"normalizer": {"type": "NFC", "fast": true}})", "normalizer: the option 'fast'"},
      {R"({"normalizer": {"type": "Prepend"}})", "'prepend' is missing"},
      {R"({"normalizer": {"type": "Prepend", "prepend": 1}})", "'prepend' must be a string"},
      {R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "CAAAAAAA"}})",
       "'precompiled_charsmap' is damaged"},
      {R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", "the type 'UnicodeScripts'"},
      {R"({"pre_tokenizer": {"type": "Punctuation", "behavior": "X"}})", "the behavior 'X'"},
      {R"({"pre_tokenizer": {"type": "Metaspace", "replacement": ""}})", "must be one character"},
      {R"({"post_processor": {"type": "TemplateProcessing", "special_tokens": {},
           "single": [{"SpecialToken": {"id": "<s>"}}]}})",
       "'<s>' is not among the 'special_tokens'"},
      {R"({"post_processor": {"type": "TemplateProcessing", "special_tokens": {}, "single": []}})",
       "has the text 0 times"},
      {R"({"post_processor": {"type": "Sequence", "processors": [
           {"type": "BertProcessing", "cls": ["a", 0], "sep": ["b", 1]},
           {"type": "BertProcessing", "cls": ["a", 0], "sep": ["b", 1]}]}})",
       "BertProcessing after a step that adds tokens"},
      {R"({"decoder": {"type": "Morse"}})", "decoder: the type 'Morse'"},
      {R"({"decoder": []})", "decoder: it must be a JSON object"},
      {R"({"added_tokens": [{"content": "a"}]})", "added_tokens[0]: 'special' is missing"},
  };
  for (const auto& [members, words] : cases) expect_refusal(Json::parse(members), words);
}

TEST(TokenizerRefusals, NameWhatOnigurumaWouldReadOtherwise) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(\d{1,3}+)", "'{1,3}+' is not supported"},
      {"(?m).", "'(?m)' is not supported"},
      {"a(?i)b|c", "'(?i)' is not supported"},
      {"[[:punct:]]", "'[:punct:]' is not supported"},
      {R"(a\Kb)", "K' is not supported"},
      {"(a", "pre_tokenizer: pattern: missing closing parenthesis"},
  };
  for (const auto& [expression, words] : cases) expect_refusal(split_on(expression), words);
}

TEST(TokenizerRefusals, NameTheFileAndWhatItIs) {
  const ScratchFolder folder;
  const Path path = folder / "tokenizer.json";
  const auto load = [&] { Tokenizer::load(path); };
  EXPECT_THAT(load, is_refused("tokenizer.json"));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the file is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"},
      {R"({"model": {"vocab": {"a)", "the file is truncated"},
      {"{\n \"\xE9\": 1}", "it is not valid JSON in UTF-8: see line 2"},
      {"\xFF\xFE{", "it is UTF-16 text"},
      {repeated("[", 100'000), "it nests more than 64 levels deep"},
  };
  for (const auto& [content, words] : cases) {
    write_file(path, content);
    EXPECT_THAT(load, is_refused("tokenizer.json: " + words));
  }
}

TEST(TokenizerRefusals, PointAtInvalidText) {
  const Tokenizer tokenizer = Tokenizer::load(path_of("qwen"));
  for (const char* text : {"ab\xE9 ", "ab\xC3", "ab\xED\xA0\x80", "ab\xC0\x80"})
    EXPECT_THAT([&] { tokenizer.encode(text); }, is_refused("not valid UTF-8 at byte 2"));
}

TEST(TokenizerRefusals, ComeOnlyWhenAMissingUnknownTokenIsNeeded) {
  for (const char* file : {R"({"model": {"vocab": {"a": 0}, "merges": [], "unk_token": "<unk>"}})",
                           R"({"model": {"vocab": [["a", 0]]}})"}) {
    const Tokenizer tokenizer = Tokenizer::parse(file);
    EXPECT_THAT(tokenizer.encode("a"), ElementsAre(0));
    EXPECT_THAT([&] { tokenizer.encode("b"); }, is_refused("unk"));
  }
}

// Work that grew with the square of these lengths would take minutes.
TEST(TokenizerWork, IsLinearOnLongRuns) {
  constexpr int kCount = 100'000;
  for (const char* name : {"llama_2", "llama_3", "qwen", "bert", "t5"}) {
    const Tokenizer tokenizer = Tokenizer::load(path_of(name));
    for (const char* unit : {" ", "th", "\u0301\u0323"}) {
      const std::string text = tokenizer.decode(tokenizer.encode(repeated(unit, kCount) + " fox"));
      EXPECT_THAT(text, testing::EndsWith("fox")) << name;
    }
  }
}

TEST(TokenizerWork, IsLinearWhereAddedTokensTakeSpace) {
  const Tokenizer tokenizer = changed("transparent", R"({"added_tokens": [{"content": " ",
      "special": false, "normalized": false, "single_word": false, "lstrip": true,
      "rstrip": true}]})"_json);
  EXPECT_THAT(tokenizer.encode(repeated(" ", 300'000)), ElementsAre(*tokenizer.id_of(" ")));
}

TEST(TokenizerWork, MayOutgrowTheCompiledMatchersStack) {
  const Tokenizer tokenizer = changed("transparent", split_on("(?:a|bc)+"));
  const std::string word = repeated("abc", 20'000);
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(word + "d")), word + "¦d¦");
}

TEST(TokenizerWork, IsCutShortWhereAFileMakesItExplode) {
  const Json twice = R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})"_json;
  const Json doublings = std::vector(64, twice);
  const std::vector<Json> changes = {
      split_on("(?:a|a)+b?c$"),
      split_on("a(?=a*!c)"),
      {{"normalizer", {{"type", "Sequence"}, {"normalizers", doublings}}}},
      {{"decoder", {{"type", "Sequence"}, {"decoders", doublings}}}},
  };
  for (const Json& members : changes) {
    const Tokenizer tokenizer = changed("qwen", members);
    EXPECT_THAT([&] { tokenizer.decode(tokenizer.encode(repeated("a", 20'000) + "!c!")); },
                is_refused("too much work"))
        << members.begin().key();
  }
}

}  // namespace
}  // namespace onnxkit::test
