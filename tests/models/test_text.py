import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from peers import assert_agrees, onnxkit, ours, theirs
from tokenizers import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "A compiler translates source code into instructions that a processor can run.",
    "Rain is expected on Tuesday.",
    "How do I reset my password?",
]


@pytest.fixture(scope="module")
def minilm():
    return hf_hub_download(MINILM, "onnx/model.onnx")


@pytest.fixture(scope="module")
def feed():
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(SENTENCES)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.int64([getattr(row, field) for row in rows]) for name, field in fields.items()}


def lowest_cosine(model, original, feed):
    """Between the sentence embeddings, which are the means of the tokens' states."""
    expected = theirs(original, feed)
    both = [
        (y[0] * feed["attention_mask"][..., None]).sum(1)
        for y in (ours(model, feed, expected), expected)
    ]
    a, b = (y / np.linalg.norm(y, axis=1, keepdims=True) for y in both)
    return (a * b).sum(1).min()


def test_minilm(minilm, feed):
    assert_agrees(minilm, feed)


@pytest.mark.parametrize(("weights", "least"), [("f16", 0.99999), ("int8", 0.999), ("int4", 0.95)])
def test_minilm_with_compact_weights(minilm, feed, tmp_path, weights, least):
    onnxkit("convert", minilm, "--weights", weights, "-o", tmp_path / "small.okm")
    cosine = lowest_cosine(tmp_path / "small.okm", minilm, feed)
    print(f"MiniLM with {weights} weights: lowest cosine {cosine:.6f}")
    assert cosine >= least


@pytest.mark.parametrize("weights", ["f16", "int8"])
def test_compact_onnx_runs_in_onnx_runtime(minilm, feed, tmp_path, weights):
    onnxkit("convert", minilm, "--opset", 17, "--weights", weights, "-o", tmp_path / "small.onnx")
    assert lowest_cosine(minilm, tmp_path / "small.onnx", feed) >= 0.998


def test_quantised_minilm(minilm, feed, tmp_path):
    quantised = tmp_path / "quantised.onnx"
    quantize_dynamic(minilm, quantised)
    onnxkit("convert", quantised, "-o", tmp_path / "quantised.okm")
    # A last-bit difference flips a rounding, and the flips add up. So the two runtimes must be
    # closer to each other than quantising leaves either to the original.
    loss = 1 - lowest_cosine(minilm, quantised, feed)
    for model in (quantised, tmp_path / "quantised.okm"):
        assert 1 - lowest_cosine(model, quantised, feed) < loss / 2


class CachedDecoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            "distilbert/distilgpt2", attn_implementation="eager"
        )

    def forward(self, ids, past):
        cache = transformers.DynamicCache()
        for number, layer in enumerate(past):
            cache.update(layer[0], layer[1], number)
        result = self.model(input_ids=ids, past_key_values=cache)
        layers = [
            torch.stack([layer.keys, layer.values]) for layer in result.past_key_values.layers
        ]
        return result.logits, torch.stack(layers)


def test_distilgpt2_with_a_cache_that_starts_empty(tmp_path):
    model, dynamic = tmp_path / "gpt2.onnx", torch.export.Dim.DYNAMIC
    example = (torch.ones(1, 3, dtype=torch.int64), torch.zeros(6, 2, 1, 12, 5, 64))
    torch.onnx.export(
        CachedDecoder().eval(),
        example,
        model,
        dynamic_shapes=({1: dynamic}, {4: dynamic}),
        input_names=["ids", "past"],
        dynamo=True,
    )
    feed = {
        "ids": np.int64([[464, 3139, 286, 4881, 318]]),
        "past": np.zeros((6, 2, 1, 12, 0, 64), np.float32),
    }
    for _ in range(2):
        assert_agrees(model, feed)
        logits, past = theirs(model, feed)
        feed = {"ids": logits[:, -1:].argmax(-1), "past": past}
