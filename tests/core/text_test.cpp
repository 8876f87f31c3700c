#include "core/text.hpp"

#include <gtest/gtest.h>

#include "core/unicode.hpp"
#include "onnxkit/diagnostics.hpp"

namespace onnxkit::test {
namespace {

TEST(Text, NamesAreMadePrintable) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", ""},
      {"conv/1.weight", "conv/1.weight"},
      {"é漢😀", "é漢😀"},
      {"a\nb\t", R"(a\nb\x09)"},
      {std::string("a\0b", 3), R"(a\x00b)"},
      {"\x1b[2J\x7f", R"(\x1b[2J\x7f)"},
      {"\xc2\x9b", R"(\xc2\x9b)"},                  // the one-character form of ESC [
      {"\xc2\xa0", "\xc2\xa0"},                     // the first character after the controls
      {"\xc0\xaf", R"(\xc0\xaf)"},                  // an overlong slash
      {"\xed\xa0\x80", R"(\xed\xa0\x80)"},          // a surrogate
      {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},  // beyond U+10FFFF
      {"\xe6\xbc!", R"(\xe6\xbc!)"},                // cut short
  };
  for (const auto& [name, shown] : cases) EXPECT_EQ(printable(name), shown);
}

TEST(Text, Utf8HasEachLengthBothWays) {
  const std::vector<std::pair<char32_t, std::string>> cases = {{0, std::string(1, '\0')},
                                                               {0x7F, "\x7f"},
                                                               {0x80, "\xc2\x80"},
                                                               {0x7FF, "\xdf\xbf"},
                                                               {0x800, "\xe0\xa0\x80"},
                                                               {0xFFFF, "\xef\xbf\xbf"},
                                                               {0x10000, "\xf0\x90\x80\x80"},
                                                               {0x10FFFF, "\xf4\x8f\xbf\xbf"}};
  for (const auto& [code, bytes] : cases) {
    EXPECT_EQ(to_utf8(code), bytes);
    EXPECT_EQ(from_utf8(bytes), std::u32string(1, code));
  }
}

TEST(Text, WhatIsNotUnicodeIsReplaced) {
  EXPECT_EQ(from_utf8("a\xff\xe6\xbcz"), U"a\uFFFD\uFFFD\uFFFDz");
  EXPECT_EQ(to_utf8(0x110000), "\uFFFD");
  EXPECT_EQ(to_utf8(0xFFFFFFFF), "\uFFFD");
}

TEST(Text, WidthCountsColumns) {
  const std::vector<std::pair<std::string, size_t>> cases = {
      {"", 0}, {"abc", 3}, {"\u00e9", 1}, {"e\u0301", 1}, {"漢字", 4}};
  for (const auto& [text, width] : cases) EXPECT_EQ(display_width(text), width) << text;
}

TEST(Text, NumbersAreWorded) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {with_commas(999), "999"},        {with_commas(1000), "1,000"},
      {with_commas(-100), "-100"},      {with_commas(INT64_MIN), "-9,223,372,036,854,775,808"},
      {plural(0, "node"), "0 nodes"},   {plural(1, "node"), "1 node"},
      {in_bytes(1023), "1,023 bytes"},  {in_bytes(1536), "1.5 KiB"},
      {in_bytes(INT64_MAX), "8.0 EiB"}, {abbreviated(999), "999"},
      {abbreviated(999.6), "1 k"},      {abbreviated(4.089e9), "4.09 G"}};
  for (const auto& [actual, expected] : cases) EXPECT_EQ(actual, expected);
}

TEST(Text, IdentifiersAreAscii) {
  for (const char* name : {"x", "_", "layer_1"}) EXPECT_TRUE(is_identifier(name)) << name;
  for (const char* name : {"", "1x", "a.b", "é"}) EXPECT_FALSE(is_identifier(name)) << name;
}

TEST(Text, OnlyTheNearestNamesAreOffered) {
  EXPECT_EQ(did_you_mean("logit", {"attention", "legit", "model/logits"}),
            "did you mean 'model/logits'?");
  EXPECT_EQ(did_you_mean("rnu", {"dot", "run"}), "did you mean 'run'?");
  EXPECT_EQ(did_you_mean("CONV_", {"conv1", "conv2", "pool"}), "did you mean 'conv1' or 'conv2'?");
  EXPECT_EQ(did_you_mean("x", {"", "y"}), "");
}

}  // namespace
}  // namespace onnxkit::test
