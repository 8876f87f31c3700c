"""The tokenizers against Hugging Face's: published files, made-up ones, and every character."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/media"))

import configurations as made  # noqa: E402
from samples import cases_of  # noqa: E402

PUBLISHED = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google/flan-t5-small",
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-mpnet-base-v2",
    "openai/whisper-tiny",
]
STYLES = made.styles()


@pytest.fixture(scope="module")
def program():
    if "ONNXKIT_TOKENIZE" in os.environ:
        return os.environ["ONNXKIT_TOKENIZE"]
    build = Path(os.environ["ONNXKIT"]).parents[1]
    command = [ROOT / "dev", "exec", "cmake", "--build", build, "--target", "onnxkit_tokenize"]
    subprocess.run(command, check=True)
    return build / "bin/onnxkit_tokenize"


def ask(program, requests):
    lines = "\n".join(map(json.dumps, requests)).encode()
    return list(map(json.loads, subprocess.check_output([program], input=lines).splitlines()))


def assert_agrees(program, path, cases):
    exchanges = [({"load": str(path)}, None)]
    for case in cases:
        if "text" in case:
            exchanges.append(({"encode": case["text"]}, case["ids"]))
        if "decoded" in case:
            exchanges.append(({"decode": case["ids"]}, case["decoded"]))
    answers = ask(program, [request for request, _ in exchanges])
    for (request, expected), answer in zip(exchanges, answers, strict=True):
        assert answer == expected, ascii(request)


def saved(file, folder):
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(file))
    return path, Tokenizer.from_file(str(path))


@pytest.mark.parametrize("name", PUBLISHED)
def test_published(program, name):
    path = hf_hub_download(name, "tokenizer.json")
    assert_agrees(program, path, cases_of(Tokenizer.from_file(path), random.Random(name), 5000))


@pytest.mark.parametrize("name", STYLES)
def test_style(program, tmp_path, name):
    path, theirs = saved(STYLES[name], tmp_path)
    assert_agrees(program, path, cases_of(theirs, random.Random(name), 3000))


@pytest.mark.parametrize("seed", range(500))
def test_random_components(program, tmp_path, seed):
    choose = random.Random(seed)
    try:
        path, theirs = saved(made.random_file(choose), tmp_path)
    except Exception:
        # A normaliser may leave nothing of an added token.
        assert ask(program, [{"load": str(tmp_path / "tokenizer.json")}])[0]["error"]
    else:
        assert_agrees(program, path, cases_of(theirs, choose, 100))


BY_CHARACTER = {
    **{
        kind: {"normalizer": made.step(kind)}
        for kind in ["NFC", "NFKD", "Lowercase", "StripAccents", "Nmt"]
    },
    **{
        kind: {"pre_tokenizer": made.step(kind)}
        for kind in ["BertPreTokenizer", "Whitespace", "WhitespaceSplit"]
    },
    "Bert": {"normalizer": made.bert_normaliser()},
    "Digits": {"pre_tokenizer": made.step("Digits", individual_digits=True)},
    "ByteLevel": {"pre_tokenizer": made.byte_level()},
    "Llama 3": {"pre_tokenizer": made.split(made.LLAMA_3_WORDS)},
    "word": {"pre_tokenizer": made.split(r"\w", "Removed")},
    "word in a class": {"pre_tokenizer": made.split(r"[\w]", "Removed")},
}


@pytest.mark.parametrize("name", BY_CHARACTER)
def test_every_character(program, tmp_path, name):
    path, theirs = saved(made.transparent() | BY_CHARACTER[name], tmp_path)
    # The other planes are empty, or all of one kind.
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200), 0xF0000, 0x10FFFF]
    texts = [
        "".join(f"a{c}a\u0345{c}\u0334 1{c}" for c in map(chr, codes[start : start + 32]))
        for start in range(0, len(codes), 32)
    ]
    assert_agrees(program, path, ({"text": text, "ids": theirs.encode(text).ids} for text in texts))
