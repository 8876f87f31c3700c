"""onnxkit generate, against a NumPy transformer that has no cache."""

import json
import os
import pty
import re
import signal
import subprocess

import language_models as models
import numpy as np
import pytest
from language_models import CONTEXT, END, HEAD_SIZE, HEADS, START, decoder, export, logits_of
from onnx import TensorProto, helper, numpy_helper
from support import DIGITS, ONNXKIT, onnxkit, refusal, report

PROMPT = "Naïve café"


def generate(path, *flags, prompt=PROMPT, count=20):
    return report("generate", path, "--prompt", prompt, "--max-tokens", count, *flags)


def refusal_of(path, prompt=PROMPT):
    return refusal("generate", path, "--prompt", prompt)


def ranks_of(made):
    """For each new token, how many were likelier."""
    prompt, tokens = made["prompt_tokens"], made["tokens"]
    logits = logits_of(prompt + tokens[:-1])[len(prompt) - 1 :]
    return [int((row > row[token]).sum()) for row, token in zip(logits, tokens, strict=True)]


def greedy(tokens, count, source=None):
    tokens = list(tokens)
    for _ in range(count):
        tokens.append(int(logits_of(tokens, source)[-1].argmax()))
    return tokens[-count:]


EXPECTED = greedy(PROMPT.encode(), 20)


def text_of(tokens):
    return bytes(token for token in tokens if token < END).decode(errors="replace")


@pytest.fixture
def plain():
    return export({"model.onnx": decoder()})


@pytest.mark.parametrize("flags", [[], ["--backend", "reference"], ["--precision", "exact"]])
def test_picks_the_likeliest_tokens(plain, flags):
    made = generate(plain, *flags)
    assert len(set(EXPECTED)) > 5
    assert made["prompt_tokens"] == list(PROMPT.encode())
    assert (made["tokens"], made["text"]) == (EXPECTED, text_of(EXPECTED))
    assert made["ending"] == "max_tokens" and made["prompt_ms"] > 0 and made["ms_per_token"] > 0


FORMS = {
    "int32 ids and a float mask": {"ids": TensorProto.INT32, "mask": TensorProto.FLOAT},
    "stacked caches": {"stacked": True, "past": "past_{layer}", "present": "present_{layer}"},
    "names that say nothing": {
        "names": ("x", "mask", "positions"),
        "past": "a{layer}{part}",
        "present": "b{layer}{part}",
    },
    "the Attention operator": {"attention_operator": True, "past": "a{layer}{part}"},
    "open heads": {"cache_shape": ("batch", "heads", "past", "size")},
    "sizes without names": {"token_shape": (None, None), "cache_shape": (None, HEADS, None, None)},
    "a batch of one": {"token_shape": (1, "new"), "cache_shape": (1, HEADS, "n", HEAD_SIZE)},
    "one token at a time": {"token_shape": ("batch", 1)},
    "one name for all lengths": {"token_shape": ("batch", "all")},
}


@pytest.mark.parametrize("form", FORMS)
def test_finds_its_way_in_each_form_of_decoder(form):
    model = decoder(**FORMS[form])
    model.graph.output.reverse()
    folder = export({"model.onnx": model})
    done = onnxkit("generate", folder, "--prompt", PROMPT, "--max-tokens", 20, "--json")
    assert json.loads(done.stdout)["tokens"] == EXPECTED
    assert len(done.stderr.splitlines()) == 1, "a note tells of a slower way"


def test_float16_caches_and_logits():
    made = generate(export({"model.onnx": decoder(cache=TensorProto.FLOAT16)}))
    assert ranks_of(made).count(0) >= 18


@pytest.mark.parametrize("make", [decoder, models.merged_decoder])
def test_a_long_prompt(make):
    prompt = "A ferry was late. " * 30
    made = generate(export({"model.onnx": make()}), prompt=prompt, count=5)
    assert made["tokens"] == greedy(prompt.encode(), 5)


def two_parts(suffix="", **config):
    return {
        f"encoder_model{suffix}.onnx": models.encoder(),
        f"decoder_model_merged{suffix}.onnx": models.merged_decoder(has_encoder=True),
        "config.json": {"decoder_start_token_id": START} | config,
    }


def test_an_encoder_decoder():
    folder = export(two_parts())
    expected = greedy([START], 20, list(PROMPT.encode()))
    assert generate(folder)["tokens"] == expected
    for model in folder.glob("*.onnx"):
        onnxkit("convert", model, "--no-verify", "-o", model.with_suffix(".okm"))
        model.unlink()
    assert generate(folder)["tokens"] == expected


def test_an_encoder_decoder_whose_first_token_is_forced():
    made = generate(export(two_parts("_q4", forced_bos_token_id=65)))
    assert made["tokens"] == [65, *greedy([START, 65], 19, list(PROMPT.encode()))]


def test_a_hubs_layout_and_its_variants():
    other = decoder()
    head = next(weight for weight in other.graph.initializer if weight.name == "head")
    head.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(head), "head"))
    files = {"onnx/model.onnx": decoder(), "onnx/model_q4.onnx": other}
    folder = export(files | {"config.json": {"eos_token_id": EXPECTED[1]}})
    assert generate(folder)["tokens"] == generate(folder / "onnx")["tokens"] == EXPECTED[:2]
    unlikeliest = int(logits_of(list(PROMPT.encode()))[-1].argmin())
    assert generate(folder / "onnx/model_q4.onnx", count=1)["tokens"] == [unlikeliest]
    (folder / "onnx/model.onnx").rename(folder / "onnx/model_fp16.onnx")
    assert "several models: model_fp16.onnx, model_q4.onnx" in refusal_of(folder)


def test_genai_config_names_the_file_and_its_inputs():
    inputs = {"input_ids": "a", "attention_mask": "b", "position_ids": "c"}
    config = {"model": {"decoder": {"filename": "tiny.onnx", "inputs": inputs}}}
    files = {"tiny.onnx": decoder(names=tuple("abc")), "model.onnx": models.encoder()}
    folder = export(files | {"genai_config.json": config})
    assert generate(folder)["tokens"] == EXPECTED
    onnxkit("convert", folder / "tiny.onnx", "--no-verify", "-o", folder / "tiny.okm")
    (folder / "tiny.onnx").unlink()
    assert generate(folder)["tokens"] == EXPECTED


def spelling_of(token):
    return next(k for k, v in models.tokenizer()["model"]["vocab"].items() if v == token)


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": {"eos_token_id": EXPECTED[3]}},
        {"config.json": {"eos_token_id": None, "text_config": {"eos_token_id": EXPECTED[3]}}},
        {"genai_config.json": {"model": {"eos_token_id": EXPECTED[3]}}},
        {
            "generation_config.json": {"eos_token_id": [END, EXPECTED[3]]},
            "config.json": {"eos_token_id": EXPECTED[0]},
        },
        {"tokenizer_config.json": {"eos_token": spelling_of(EXPECTED[3])}},
        {"tokenizer_config.json": {"eos_token": {"content": spelling_of(EXPECTED[3])}}},
    ],
)
def test_stops_at_an_end_token(files):
    folder = export({"model.onnx": decoder()} | files)
    made = generate(folder)
    assert (made["tokens"], made["ending"]) == (EXPECTED[:4], "end_token")
    assert generate(folder, "--ignore-eos")["tokens"] == EXPECTED


@pytest.mark.parametrize(
    ("files", "context"),
    [
        ({}, CONTEXT),
        ({"config.json": {"max_position_embeddings": 40}}, 40),
        ({"config.json": {"n_positions": 4000}}, CONTEXT),
        ({"genai_config.json": {"model": {"context_length": 30}}}, 30),
    ],
)
def test_keeps_within_the_context(files, context):
    folder = export({"model.onnx": decoder()} | files)
    made = generate(folder, prompt="a" * (context - 2))
    assert (ranks_of(made), made["ending"]) == ([0, 0, 0], "context_full")
    message = f"has {context + 1} tokens, but the model's context holds {context}"
    assert message in refusal_of(folder, "a" * (context + 1))


def test_no_tokens_at_all(plain):
    made = generate(plain, count=0)
    assert (made["tokens"], made["text"]) == ([], "")


def test_sampling_repeats_with_its_seed(plain):
    def sample(*flags):
        return generate(plain, "--temperature", 2, *flags)["tokens"]

    assert sample("--seed", 2**63) == sample("--seed", 2**63, "--threads", 1) != sample()
    assert sample() == sample("--seed", 0) != EXPECTED
    assert sample("--top-k", 1) == sample("--top-p", 0) == EXPECTED


def test_top_k_alone_asks_for_sampling(plain):
    assert set(ranks_of(generate(plain, "--top-k", 3, count=100))) == {0, 1, 2}
    assert generate(plain, "--top-k", 3, "--temperature", 0)["tokens"] == EXPECTED


@pytest.mark.parametrize("flag", ["--top-p=1.5", "--temperature=-1", "--max-tokens=x"])
def test_settings_out_of_range_are_a_wrong_command_line(plain, flag):
    assert flag.split("=")[0] in onnxkit("generate", plain, "--prompt", "a", flag, status=2).stderr


def test_streams_whole_characters_and_ends_with_the_speed(plain):
    flags = ["generate", plain, "--prompt", PROMPT, "--temperature", 9, "--max-tokens", 300]
    done = onnxkit(*flags, encoding=None)
    made = report(*flags)
    assert done.stdout.decode() == made["text"] + "\n" == text_of(made["tokens"]) + "\n"
    assert re.search(r"[\x80-\u07ff]", made["text"])
    assert re.search(r"300 new tokens at [\d.]+ tokens/s", done.stderr.decode())
    assert onnxkit(*flags, "-q").stderr == ""


def test_a_terminal_gets_no_control_characters(plain):
    flags = ["generate", plain, "--prompt", PROMPT, "--temperature", 9, "--max-tokens", 300]
    text = report(*flags)["text"]
    reader, terminal = pty.openpty()
    onnxkit(*flags, "-q", capture_output=False, stdout=terminal)
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(reader, 4096)
    harmless = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
    assert shown.decode().replace("\r\n", "\n") == harmless + "\nthe end" != text + "\nthe end"


@pytest.fixture
def endless():
    """A process that says 'a' for ever, and has begun to."""
    g = models.Graph("g")
    g.give("logits", g.constant(np.eye(256, dtype=np.float32)[None, 97:98]), rank=3)
    g.give("present", "past", rank=2)
    inputs = [("input_ids", TensorProto.INT64, (1, "n")), ("past", TensorProto.FLOAT, (1, 1))]
    folder = export({"model.onnx": models.model_of(g.proto(inputs))})
    with subprocess.Popen(
        [ONNXKIT, "generate", folder, "--prompt", "a", "--max-tokens", "2000000000"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.read(1) == b"a"
        yield process
        process.kill()


def test_ctrl_c_stops_cleanly(endless):
    endless.send_signal(signal.SIGINT)
    text, notes = endless.communicate(timeout=120)
    assert endless.returncode == 0 and re.fullmatch(b"a*\n", text)
    assert f" {len(text):,} new token".encode() in notes and b"stopped" in notes


def test_stops_when_nobody_reads(endless):
    endless.stdout.close()
    assert endless.wait(timeout=120) == 0


def with_input(model, name):
    model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3]))
    return model


def without_cache():
    form = models.Form()
    g = models.decoder_graph("g", form, has_past=False)
    return models.model_of(g.proto(models.decoder_inputs(form)[:3]))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "has no decoder"),
        ({"model.onnx": models.encoder()}, "not a decoder of text: it has no output 'logits'"),
        ({"model.onnx": without_cache()}, "it has no key-value cache"),
        ({"model.onnx": with_input(decoder(), "image")}, "cannot fill its input 'image'"),
        ({"model.onnx": decoder(token_shape=(4, "new"))}, "takes 4 sequences at once"),
        ({"model.onnx": decoder(token_shape=(1, 64))}, "takes 64 tokens at once"),
        ({"model.onnx": decoder(), "config.json": {"eos_token_id": "x"}}, "json: eos_token_id is"),
        (two_parts(decoder_start_token_id=None), "decoder_start_token_id"),
    ],
)
def test_refuses_what_it_cannot_run(files, cause):
    assert cause in refusal_of(export(files))


def test_refuses_a_model_of_pictures(plain):
    (plain / "model.onnx").write_bytes(DIGITS.read_bytes())
    assert "model.onnx: it is not a decoder of text" in refusal_of(plain)


def test_names_the_file_that_is_missing_or_broken():
    folder = export(two_parts())
    assert "the prompt is empty" in refusal_of(folder, "")
    (folder / "encoder_model.onnx").unlink()
    assert "there is no export/encoder_model.onnx" in refusal_of(folder)
    (folder / "tokenizer.json").unlink()
    assert "there is no tokenizer.json" in refusal_of(folder)
    (folder / "config.json").write_text("{")
    assert "config.json: it does not hold a JSON object" in refusal_of(folder)
    assert "there is no folder or file nowhere" in refusal_of("nowhere")
