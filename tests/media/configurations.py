"""Tiny tokenizer files: in the styles of known models, and with components picked at random."""

import base64
import collections
import itertools
import json
import struct

from samples import PROSE
from tokenizers import Tokenizer, pre_tokenizers

MARK = "▁"
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
BYTE_ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA_3_WORDS = (
    CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
EXPRESSIONS = [
    LLAMA_3_WORDS,
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lo}\p{M}]+" + CONTRACTIONS + "?",
    r" ?[^(\s|[.,!?…。、])]+",
    r"[\p{Han}]+|[\p{L}&&[^\p{Han}\p{Lu}]]+|\p{Katakana}|\P{^Greek}",
    r"[一-龥぀-ゟ\u30a0-\u30ff]+|[!\"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+",
    *[r"\s+$", r"^\s", r" {2,}", r"\w+", r"\W", r"[\w']+", r"[^\W\d]", r"\b", r"\h{,2}", r"a*"],
    *[r"(?<=e).", r"(\d{3})+(?=\D)", r"[]|~]|\x41|\x{3A3}|\v", r"(?i)the|caf", r"\A.|.\z"],
    r"(?i:\p{Lu}h?)",
]
BEHAVIORS = ["Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext"]


def step(kind, **options):
    return {"type": kind, **options}


def replace(old, new, form="String"):
    return step("Replace", pattern={form: old}, content=new)


def split(pattern, behavior="Isolated", invert=False, form="Regex"):
    return step("Split", pattern={form: pattern}, behavior=behavior, invert=invert)


def byte_level(space=False, regex=True):
    return step("ByteLevel", add_prefix_space=space, trim_offsets=True, use_regex=regex)


def metaspace(scheme="always", splits=True):
    return step("Metaspace", replacement=MARK, prepend_scheme=scheme, split=splits)


def bert_normaliser(clean=True, ideographs=True, accents=None, lower=True):
    options = {"handle_chinese_chars": ideographs, "strip_accents": accents, "lowercase": lower}
    return step("BertNormalizer", clean_text=clean, **options)


def added(content, *flags):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content, **{name: name in flags for name in names}}


def template(*parts):
    """The text is "A", and a tuple is a special token's ids."""
    single = [
        {"Sequence" if part == "A" else "SpecialToken": {"id": str(part), "type_id": 0}}
        for part in parts
    ]
    special = {
        str(ids): {"id": str(ids), "ids": ids, "tokens": [""] * len(ids)}
        for ids in parts
        if ids != "A"
    }
    return step("TemplateProcessing", single=single, pair=single, special_tokens=special)


def precompiled():
    """A few rules in SentencePiece's double-array trie, whose nodes take the first free places."""
    rules = {"\x01": "", "\n": " ", "\xa0": " ", "\ufb01": "fi", "\uff21": "A", "e\u0301": "é"}
    keys = [key.encode() + b"\0" for key in rules]
    units, bases, texts = {}, {0}, b""

    def add(node, place, own_label):
        nonlocal texts
        labels = sorted({key[len(node)] for key in keys if key.startswith(node)})
        free = set(range(256)) - {place, *units}
        base = min(b for b in set(range(256)) - bases if all(b ^ c in free for c in labels))
        bases.add(base)
        units[place] = (place ^ base) << 10 | (labels[0] == 0) << 8 | own_label
        units.update({base ^ label: 1 << 31 | len(texts) for label in labels})
        if labels[0] == 0:
            texts += rules[node.decode()].encode() + b"\0"
        for label in filter(None, labels):
            add(node + bytes([label]), base ^ label, label)

    add(b"", 0, 0)
    packed = struct.pack("<257I", 1024, *(units.get(place, 0) for place in range(256))) + texts
    return step("Precompiled", precompiled_charsmap=base64.b64encode(packed).decode())


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def bpe(extra=(), legacy=False, **options):
    prefix = options.get("continuing_subword_prefix", "")
    suffix = options.get("end_of_word_suffix", "")

    def spell(word):
        symbols = [word[0], *(prefix + character for character in word[1:])]
        return [*symbols[:-1], symbols[-1] + suffix]

    def train(words):
        spelled = [spell(word) for word in words]
        tokens, merges = [*extra, *itertools.chain(*spelled)], []
        for _ in range(40):
            pairs = collections.Counter(p for word in spelled for p in itertools.pairwise(word))
            for (left, right), _ in pairs.most_common(1):
                merges.append(f"{left} {right}" if legacy else [left, right])
                tokens.append(left + right[len(prefix) :])
                for word in spelled:
                    for i in range(len(word)):
                        if word[i : i + 2] == [left, right]:
                            word[i : i + 2] = [tokens[-1]]
        # No merge leads to these, so only "ignore_merges" finds them.
        tokens += words[-12:]
        return step("BPE", vocab=numbered(tokens), merges=merges, **options)

    return train


def word_piece(words):
    tokens = ["[UNK]", "[CLS]", "[SEP]", *words[::3], *"".join(words)]
    tokens += ["##" + word[i : i + n] for word in words for i in range(len(word)) for n in (1, 3)]
    options = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 12}
    return step("WordPiece", vocab=numbered(tokens), unk_token="[UNK]", **options)


def unigram(fallback=False):
    def train(words):
        parts = [word[i : i + n] for word in words for i in range(len(word)) for n in (1, 2)]
        counts = collections.Counter([*parts, *words[::3], "aa", "00", "--"])
        # Widened from float32, as SentencePiece's are.
        scores = struct.unpack(
            f"{len(counts)}f",
            struct.pack(f"{len(counts)}f", *(-12.3 / n**0.5 for n in counts.values())),
        )
        fixed = [[token, 0.0] for token in ["<unk>", "</s>", *(BYTE_TOKENS if fallback else [])]]
        vocabulary = fixed + [list(entry) for entry in zip(counts, scores, strict=True)]
        return step("Unigram", vocab=vocabulary, unk_id=0, byte_fallback=fallback)

    return train


def tokenizer_file(train, added_tokens=(), **components):
    """A list stands for a Sequence. The model is trained on the words that the others make."""
    lists = {
        "normalizer": "normalizers",
        "pre_tokenizer": "pretokenizers",
        "post_processor": "processors",
        "decoder": "decoders",
    }
    file = {
        name: step("Sequence", **{lists[name]: value}) if isinstance(value, list) else value
        for name, value in components.items()
    }
    front = Tokenizer.from_str(json.dumps(file | {"model": bpe()(["a"])}))
    text = front.normalizer.normalize_str(PROSE) if front.normalizer else PROSE
    words = front.pre_tokenizer.pre_tokenize_str(text) if front.pre_tokenizer else [(text, 0)]
    model = train([word for word, _ in words if word] or ["a"])
    return {"version": "1.0", "added_tokens": list(added_tokens), **file, "model": model}


def styles():
    sentence_pieces = ["<unk>", "<s>", "</s>", *BYTE_TOKENS]
    with_fallback = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    specials = [added(token, "special") for token in sentence_pieces[:3]]
    unmark = [replace(MARK, " "), step("ByteFallback"), step("Fuse")]
    strip_space = step("Strip", content=" ", start=1, stop=0)
    return {
        "llama_2": tokenizer_file(
            bpe(sentence_pieces, legacy=True, **with_fallback),
            [*specials, added("<PRE>", "normalized")],
            normalizer=[step("Prepend", prepend=MARK), replace(" ", MARK)],
            post_processor=template((1,), "A"),
            decoder=[*unmark, strip_space],
        ),
        "mistral": tokenizer_file(
            bpe(sentence_pieces, **with_fallback),
            [*specials, added("<|end|>", "special", "rstrip")],
            pre_tokenizer=metaspace("first", splits=False),
            post_processor=template((1,), "A"),
            decoder=[*unmark, strip_space],
        ),
        "gemma": tokenizer_file(
            bpe(sentence_pieces, **with_fallback),
            [*specials, added("\n"), added("\n\n"), added(MARK * 2), added("<table>")],
            normalizer=replace(" ", MARK),
            pre_tokenizer=split(" ", "MergedWithPrevious", form="String"),
            post_processor=template((1,), "A"),
            decoder=unmark,
        ),
        "llama_3": tokenizer_file(
            bpe(BYTE_ALPHABET, ignore_merges=True),
            [added("<|begin_of_text|>", "special"), added("<|eot_id|>", "special")],
            pre_tokenizer=[split(LLAMA_3_WORDS), byte_level(regex=False)],
            post_processor=[byte_level(), template((0,), "A")],
            decoder=byte_level(),
        ),
        "qwen": tokenizer_file(
            bpe(BYTE_ALPHABET, legacy=True),
            [added("<|im_start|>", "special"), added("<tool call é>")],
            normalizer=step("NFC"),
            pre_tokenizer=[split(LLAMA_3_WORDS.replace("{1,3}", "")), byte_level(regex=False)],
            post_processor=byte_level(),
            decoder=byte_level(),
        ),
        "roberta": tokenizer_file(
            bpe(["<s>", "</s>", *BYTE_ALPHABET]),
            [*specials[1:], added("<mask>", "special", "lstrip")],
            pre_tokenizer=[step("Digits", individual_digits=True), byte_level(space=True)],
            post_processor=step("RobertaProcessing", cls=["<s>", 0], sep=["</s>", 1]),
            decoder=byte_level(),
        ),
        "bert": tokenizer_file(
            word_piece,
            [added("[CLS]", "special"), added("[SEP]", "special"), added("Fox", "normalized")],
            normalizer=bert_normaliser(),
            pre_tokenizer=step("BertPreTokenizer"),
            post_processor=step("BertProcessing", cls=["[CLS]", 1], sep=["[SEP]", 2]),
            decoder=step("WordPiece", prefix="##", cleanup=True),
        ),
        "t5": tokenizer_file(
            unigram(),
            [added("</s>", "special"), added("<extra_id_0>", "special")],
            normalizer=[precompiled(), replace(" {2,}", " ", "Regex")],
            pre_tokenizer=[step("WhitespaceSplit"), metaspace()],
            post_processor=template("A", (1,)),
            decoder=metaspace(),
        ),
    }


def transparent():
    """Encoding and decoding with it show the normalised words, each with a "¦" after it."""
    model = step("BPE", vocab=numbered(BYTE_TOKENS), merges=[], byte_fallback=True)
    return {"model": model | {"end_of_word_suffix": "¦"}, "decoder": step("ByteFallback")}


def random_file(choose):
    def coin():
        return choose.random() < 0.5

    def some(steps, most):
        return choose.sample(steps, choose.randint(0, most))

    def pattern():
        if coin():
            return {"Regex": choose.choice(EXPRESSIONS)}
        return {"String": choose.choice([" ", "..", "aa", "e ", "é", MARK])}

    scheme = choose.choice(["always", "first", "never"])
    plain = ["NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase", "StripAccents", "ByteLevel"]
    normalisers = [
        *map(step, plain),
        bert_normaliser(coin(), coin(), choose.choice([None, True, False]), coin()),
        step("Strip", strip_left=coin(), strip_right=coin()),
        step("Prepend", prepend=choose.choice([MARK, "a "])),
        step("Replace", pattern=pattern(), content=choose.choice(["", " ", "ab"])),
        precompiled(),
    ]
    pre_tokenisers = [
        *map(step, ["BertPreTokenizer", "Whitespace", "WhitespaceSplit"]),
        byte_level(coin(), coin()),
        metaspace(scheme, coin()),
        step("Split", pattern=pattern(), behavior=choose.choice(BEHAVIORS), invert=coin()),
        step("Split", pattern=pattern(), behavior=choose.choice(BEHAVIORS), invert=False),
        step("Punctuation", behavior=choose.choice(BEHAVIORS)),
        step("Digits", individual_digits=coin()),
        step("CharDelimiterSplit", delimiter=choose.choice(" e")),
    ]
    decoders = [
        *map(step, ["ByteFallback", "Fuse"]),
        byte_level(),
        metaspace(scheme),
        step("WordPiece", prefix="##", cleanup=coin()),
        step("BPEDecoder", suffix="</w>"),
        step("CTC", pad_token="e", word_delimiter_token="o", cleanup=coin()),
        step("Replace", pattern=pattern(), content=choose.choice(["", " ", "ab"])),
        step(
            "Strip", content=choose.choice(" ." + MARK), start=choose.randrange(3), stop=coin() + 0
        ),
    ]
    merging = bpe(
        ["<unk>", *choose.choice([[], [], BYTE_TOKENS[:0xE0]])],
        unk_token=choose.choice(["<unk>", "<unk>", None]),
        continuing_subword_prefix=choose.choice(["", "##"]),
        end_of_word_suffix=choose.choice(["", "</w>"]),
        **{name: coin() for name in ("fuse_unk", "byte_fallback", "ignore_merges")},
    )
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return tokenizer_file(
        choose.choice([merging, merging, word_piece, unigram(coin() and coin())]),
        [added(text, *some(flags, 3)) for text in some(["<S>", "<S>x", "e d", "é!", "7 "], 4)],
        normalizer=some(normalisers, 3),
        pre_tokenizer=some(pre_tokenisers, 3),
        post_processor=choose.choice([None, template((1, 2), "A", (0,), (3,))]),
        decoder=some(decoders, 4) or None,
    )
