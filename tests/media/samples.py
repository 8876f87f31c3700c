"""Seeded texts that are awkward to tokenise, and what Hugging Face makes of them."""

# ruff: noqa: RUF001

PROSE = (
    "The quick brown fox doesn't jump over the lazy dog... I'm sure that they'll say it's 42! "
    "Café naïve Ångström, straße; ΟΔΥΣΣΕΥΣ и привет мир. 你好，世界。 x = f(1234) + y_2\n\n\tend"
)
WORDS = PROSE.split()
SPACES = [" ", " ", " ", "  ", "    ", "\t", "\n", "\n\n", "\r\n", " \n ", "", "", ""]
ODDITIES = [
    *"\0\x01\x0b\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200d\u2028\u3000\ufeff\ufffd\ue000",
    *"▁ĠĊİıſẞǅΣﬁ½²①Ⅷⓐ㍿ﷺ™…—“”¿、$^`|~_#-.",
    *["e\u0301", "\u0301", "a\u0323\u0307\u0328", "\u0958", "\u212b", "\u0345", "ｶﾞ", "Ａ\u0301"],
    *["한국어", "\u1112\u1161\u11ab", "가\u11a7", "ひらがなカタカナー", "\U0002b820", "\uf900"],
    *["नमस्ते", "क्षि", "สวัสดีครับ", "مرحباً", "\u0600a", "שָׁלוֹם", "٣٤٥", "१२"],
    *["😀", "👩\u200d👧", "👍🏽", "🇳🇴🇸🇪", "❤️", "𝒜𝓑", "\U0010ffff", "\u32ff", "\u2e43", "\u1df8"],
    *["'S", "'LL", "n't", " ' ", "do not", "##", "##ing", "</w>", "<0x41>", "3.14159", "1000000"],
    *["....", ".....", "-------", "!!!", "aaaaaaa", "0000000", "HTTPServer", "a" * 101],
]


def random_character(choose):
    code = choose.randrange(choose.choice([0x80, 0x800, 0x3400, 0x10000, 0x20000, 0x110000]))
    return "?" if 0xD800 <= code < 0xE000 else chr(code)


def awkward_text(choose, added=()):
    """`added` are the tokenizer's own added tokens, which also come cut short and in capitals."""
    parts = []
    for _ in range(choose.choice([1, 2, 3, 6, 12])):
        kind = choose.random()
        if kind < 0.2 and added:
            token = choose.choice(added)
            parts.append(choose.choice([token, token, token, token[:-1], token.upper()]))
        elif kind < 0.3:
            parts.append(random_character(choose))
        else:
            parts.append(choose.choice(WORDS if kind < 0.65 else ODDITIES))
    return "".join(choose.choice(SPACES) + part for part in [*parts, ""])


def garbled(choose, ids, vocabulary_size):
    """What a model may write but no text gives: ids dropped, repeated and put in at random."""
    result = []
    for kept in ids[:16]:
        result += [kept] * choose.choice([0, 1, 1, 1, 2])
        if choose.random() < 0.2:
            result.append(choose.randrange(vocabulary_size + 3))
    return result


def decoded(tokenizer, ids):
    try:
        return {"ids": ids, "decoded": tokenizer.decode(ids)}
    except BaseException as error:
        # Its Strip panics on a token of which nothing would be left.
        if type(error).__name__ != "PanicException":
            raise
        return {"ids": ids}


def cases_of(tokenizer, choose, count):
    """Each has "ids", and may have the "text" they come from and what they are "decoded" to."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    added = sorted(token.content for token in tokenizer.get_added_tokens_decoder().values())
    size = tokenizer.get_vocab_size()
    for text in ["", *(awkward_text(choose, added) for _ in range(count))]:
        ids = tokenizer.encode(text).ids
        yield {"text": text, **decoded(tokenizer, ids)}
        yield decoded(tokenizer, garbled(choose, ids, size))
