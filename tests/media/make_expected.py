"""Write tokenizer_files/ and expected.jsonl, with the results of the `tokenizers` package.

A case names a "file", in which it may replace the members under "with".
"""

import itertools
import json
import random
from pathlib import Path

import configurations as made
from configurations import MARK, added, metaspace, replace, split, step
from samples import cases_of
from tokenizers import Tokenizer

HERE = Path(__file__).parent
LETTERS = (
    " \x01\tÉe\u0301 İΣ \ufb01\uff21\u0301½\xa0a\u0307\u0323\u200b世\u1112\u1161\u1df8\u32ff\n"
)
WORDS = "The café's  1234567²\u180e x--Y_z... \n 世界。カナー|Σ\u2e43\u200d\v~]A  "
TOKENS = [
    "▁a▁",
    "##b",
    " .",
    "c</w>",
    "<pad>",
    "|",
    "Ġx",
    "Ã",
    "©",
    "<0xC3>",
    "<0xA9>",
    "..x..",
    "n't",
]


def normalisers():
    yield from map(step, ["NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase", "StripAccents"])
    yield from [step("ByteLevel"), step("Prepend", prepend=MARK), made.precompiled()]
    yield from [replace("e", "ee"), replace("", "-"), replace(r"\s*", "_", "Regex")]
    for left in (False, True):
        yield step("Strip", strip_left=left, strip_right=not left)
    yield made.bert_normaliser()
    for on in range(4):
        yield made.bert_normaliser(*(option == on for option in range(4)))


def pre_tokenisers():
    yield from map(step, ["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "Punctuation"])
    yield step("CharDelimiterSplit", delimiter="-")
    yield step("Metaspace", replacement=MARK, str_rep=MARK, add_prefix_space=True)
    yield from map(split, made.EXPRESSIONS)
    for on in (False, True):
        yield step("Digits", individual_digits=on)
        yield made.byte_level(space=on, regex=not on)
        yield metaspace("never", on)
        yield from (split(r"[-.]", behavior, on) for behavior in made.BEHAVIORS)


def decoders():
    yield from [None, made.byte_level(), step("ByteFallback"), step("BPEDecoder", suffix="</w>")]
    yield from [metaspace(), metaspace("never")]
    for on in (False, True):
        yield step("WordPiece", prefix="##", cleanup=on)
        yield step("CTC", pad_token="<pad>", word_delimiter_token="|", cleanup=on)
    strip = step("Strip", content=".", start=1, stop=3)
    for last in [replace("...", "!"), replace(r"\.+", "!", "Regex"), strip, metaspace()]:
        yield step("Sequence", decoders=[step("Fuse"), last])
    yield strip


def models():
    flags = ["fuse_unk", "byte_fallback", "ignore_merges"]
    vocabulary = made.numbered(["?", "a", "b", "ab", "aa", "aab", "ba", "<0xC3>", "<0xA9>"])
    plain = step("BPE", vocab=vocabulary, merges=["#version: 0.2", "a b", "a a", "a ab"])
    yield plain
    yield plain | {"merges": ["a b", "a a", "a b"]}
    yield from (plain | {"unk_token": "?", flag: True} for flag in flags)
    yield plain | {
        "vocab": made.numbered(["a", "##a", "##b", "##b</w>", "##ab</w>", "aa"]),
        "merges": [["##a", "##b</w>"], ["a", "##a"]],
        "continuing_subword_prefix": "##",
        "end_of_word_suffix": "</w>",
    }
    scores = [[token, -1.5] for token in vocabulary]
    for fallback in (False, True):
        yield step("Unigram", vocab=scores, unk_id=0, byte_fallback=fallback)
    # Early files do not name the type.
    for model in [plain, made.word_piece(["aab", "ba"]), step("Unigram", vocab=scores, unk_id=0)]:
        yield {name: value for name, value in model.items() if name != "type"}


def round_trips():
    yield from (({"normalizer": each}, LETTERS) for each in normalisers())
    yield from (({"pre_tokenizer": each}, WORDS) for each in pre_tokenisers())
    strip = step("Strip", strip_left=True, strip_right=True)
    first = step("Sequence", pretokenizers=[step("Punctuation"), metaspace("first")])
    fronts = [None, strip, made.precompiled(), replace("\x01a", "b"), step("Prepend", prepend="-")]
    for normaliser, text in itertools.product(fronts, [" a-b", "\x01a-b"]):
        yield {"normalizer": normaliser, "pre_tokenizer": first}, text


def component_cases():
    def tokenizer_with(members):
        return Tokenizer.from_str(json.dumps(made.transparent() | members))

    for members, text in round_trips():
        theirs = tokenizer_with(members)
        yield {"with": members, "text": text, "decoded": theirs.decode(theirs.encode(text).ids)}
    for model in models():
        members = {"model": model, "pre_tokenizer": step("WhitespaceSplit")}
        text = "aaab ba xyaé xéa"
        yield {"with": members, "text": text, "ids": tokenizer_with(members).encode(text).ids}
    for flag in ["single_word", "lstrip", "rstrip", "normalized", "special"]:
        tokens = [added("Ab", flag), added("Abc"), added("\n"), added("<0x41>")]
        members = {"added_tokens": tokens, "normalizer": step("Lowercase")}
        theirs, text = tokenizer_with(members), "Ab \n x  Ab_ AB éAb Abc<0x41>"
        ids = theirs.encode(text).ids
        yield {"with": members, "text": text, "ids": ids, "decoded": theirs.decode(ids)}
    for decoder in decoders():
        model = step("BPE", vocab=made.numbered(TOKENS), merges=[])
        members = {"model": model, "decoder": decoder}
        ids = [11, *range(len(TOKENS)), 0, 0, 4, 0, 7, 6, 9, 10, 9, 3, 11, 11]
        yield {"with": members, "ids": ids, "decoded": tokenizer_with(members).decode(ids)}


def main():
    styles = made.styles()
    (HERE / "tokenizer_files").mkdir(exist_ok=True)
    for name, file in (styles | {"transparent": made.transparent()}).items():
        text = json.dumps(file, ensure_ascii=False, separators=(",", ":"))
        (HERE / f"tokenizer_files/{name}.json").write_text(text + "\n", encoding="utf-8")
    cases = [{"file": "transparent", **case} for case in component_cases()]
    for name, file in styles.items():
        theirs = Tokenizer.from_str(json.dumps(file))
        cases += ({"file": name, **case} for case in cases_of(theirs, random.Random(name), 16))
    lines = (json.dumps(case, separators=(",", ":")) + "\n" for case in cases)
    (HERE / "expected.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
