"""With --precision bf16, a product is that of its rounded operands, added in float32."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import evaluate, onnxkit, random, report, run, save_model

needs_bfloat16 = pytest.mark.skipif(
    "avx512_bf16" not in Path("/proc/cpuinfo").read_text() or "ONNXKIT_SIMD" in os.environ,
    reason="the processor does not multiply bfloat16",
)
BF16 = ["--precision", "bf16"]


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def kernels():
    return " ".join(step["kernel"] for step in report("inspect", "--plan", *BF16)["plan"])


@needs_bfloat16
@pytest.mark.parametrize(
    ("layer", "x", "w", "kernel"),
    [
        ("MatMul", (1, 1), (1, 3), "Product<bf16,bf16>"),
        ("MatMul", (7, 1091), (1091, 150), "Product<bf16,bf16>"),
        ("MatMul", (2, 700, 49), (49, 33), "Product<bf16,bf16>"),
        ("Gemm <transB=1>", (5, 96), (70, 96), "Product<bf16,bf16>"),
        ("Conv", (2, 7, 9, 9), (8, 7, 1, 1), "Convolution<direct,f32>"),
        ("Conv", (2, 38, 9, 9), (21, 38, 1, 1), "Convolution<direct,bf16,bf16>"),
        ("Conv <strides=[2,1]>", (2, 6, 9, 9), (21, 6, 3, 2), "Convolution<direct,bf16,bf16>"),
        ("Conv <pads=[4,1], dilations=[3]>", (1, 34, 50), (5, 34, 3), "direct,bf16,bf16"),
        ("Conv <group=2, pads=[1,1]>", (1, 36, 20), (10, 18, 3), "grouped,bf16,bf16"),
        ("ConvTranspose <strides=[2]>", (1, 9, 20), (9, 4, 3), "transposed,bf16,bf16"),
    ],
)
def test_both_operands_are_rounded(layer, x, w, kernel):
    text = f"g (float[{','.join(map(str, x))}] x) => (y) {{ p = {layer} (x, w) y = Relu(p) }}"
    x, w = random(*x), random(*w, seed=1)
    narrow = rounded if "bf16" in kernel else np.asarray
    save_model(text, w=narrow(w))
    expected = evaluate("model.onnx", x=narrow(x))[0]
    save_model(text, w=w)
    assert kernel in kernels()
    for threads in (1, 2):
        actual = run("model.onnx", *BF16, "--threads", threads, x=x)[0]
        np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


@needs_bfloat16
@pytest.mark.parametrize("shape", [(3, 6, 7, 7), (1, 6, 60, 17)])
def test_a_bottleneck_rounds_what_it_expands(shape):
    text = f"""g (float[{",".join(map(str, shape))}] x) => (y) {{
        p = Conv(x, w) y = Conv <group=100> (p, d) }}"""
    x, w, d = random(*shape), random(100, 6, 1, 1, seed=1), random(100, 1, 3, 3, seed=2)
    save_model(text, w=rounded(w), d=d)
    expected = evaluate("model.onnx", x=rounded(x))[0]
    save_model(text, w=w, d=d)
    assert "Bottleneck<direct,bf16,bf16;depthwise>" in kernels()
    for threads in (1, 2, 3):
        actual = run("model.onnx", *BF16, "--threads", threads, x=x)[0]
        np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


@needs_bfloat16
def test_attention_and_recurrent_layers_stay_near_float32():
    save_model(
        """g (float[37,1,21] x) => (y) <int64[3] shape = {1, 37, 34}> {
        h = LSTM <hidden_size=17, direction="bidirectional"> (x, w, r) q = Reshape(h, shape)
        k = Transpose <perm=[0,2,1]> (q) s = MatMul(q, k) p = Softmax(s) y = MatMul(p, q) }""",
        w=random(2, 68, 21) / 4,
        r=random(2, 68, 17) / 4,
    )
    assert "Recurrence<lstm,bf16>" in kernels()
    assert "Attention<bf16>" in kernels()
    x = random(37, 1, 21)
    expected = run("model.onnx", "--backend", "reference", x=x)[0]
    error = np.abs(run("model.onnx", *BF16, x=x)[0] - expected).max()
    assert 1e-5 < error < 2**-6 * np.abs(expected).max()


def test_without_the_instruction_it_is_float32_with_a_note():
    save_model("g (float[3,40] x) => (y) { y = MatMul(x, w) }", w=random(40, 5))
    np.save("x", random(3, 40))
    capped = os.environ | {"ONNXKIT_SIMD": "avx2"}
    done = onnxkit("run", "-i", "x.npy", "-o", "y.npy", *BF16, env=capped)
    assert "computing in float32" in done.stderr
    np.testing.assert_allclose(np.load("y.npy"), random(3, 40) @ random(40, 5), atol=1e-5)
