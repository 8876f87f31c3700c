import numpy as np
import pytest
import torch
import transformers
from language import MODELS, PeerDecoder, exported
from peers import onnxkit

TASK = "translate English to German: A café by the harbour sells bread for €2."
# More tokens than go into one slice.
LONG_TASK = "summarize: " + " ".join(f"Boat {n} leaves at {n % 24} o'clock." for n in range(32))
COUNT = 24


def generate(path, prompt):
    return onnxkit("generate", path, "--prompt", prompt, "--max-tokens", COUNT)


@pytest.mark.parametrize("prompt", [TASK, LONG_TASK], ids=["short", "long"])
@pytest.mark.parametrize("name", ["distilgpt2", "t5_small", "smollm2", "smollm2_genai"])
def test_picks_pytorchs_tokens(name, prompt):
    repo, _ = MODELS[name]
    has_encoder = transformers.AutoConfig.from_pretrained(repo).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(repo)
    given = tokenizer(prompt, return_tensors="pt")
    model = kind.from_pretrained(repo, dtype=torch.float32)
    tokens = model.generate(**given, max_new_tokens=COUNT, do_sample=False)[0].tolist()
    expected = tokens[1 if has_encoder else given.input_ids.shape[1] :]

    made = generate(exported(name), prompt)
    assert made["prompt_tokens"] == given.input_ids[0].tolist()
    assert made["tokens"] == expected
    assert made["text"] == tokenizer.backend_tokenizer.decode(expected)


def mean_regret(folder, made):
    """How far the tokens' logits are below the best, by ONNX Runtime."""
    peer, unread, gaps = PeerDecoder(folder), made["prompt_tokens"], []
    for token in made["tokens"]:
        logits, unread = peer.read(unread), [token]
        gaps.append(logits.max() - logits[token])
    return np.mean(gaps)


@pytest.mark.parametrize("prompt", ["The three largest planets are", LONG_TASK], ids=len)
def test_four_bits_pick_tokens_that_onnx_runtime_finds_near_the_best(prompt):
    folder = exported("smollm2_genai_int4")
    assert mean_regret(folder, generate(folder, prompt)) < 0.15


def test_a_native_file_with_compact_weights(tmp_path):
    folder = exported("distilgpt2")
    (tmp_path / "tokenizer.json").symlink_to(folder / "tokenizer.json")
    flags = ["--weights", "int8", "--no-verify", "-o", tmp_path / "model.okm"]
    onnxkit("convert", folder / "model.onnx", *flags)
    assert mean_regret(folder, generate(tmp_path, TASK)) < 0.15
