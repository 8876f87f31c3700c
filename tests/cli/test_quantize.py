"""onnxkit quantize. ONNX's own evaluator runs what it writes, and NumPy gives the right values."""

import os
from pathlib import Path

import language_models
import numpy as np
import onnx
import pytest
from support import (
    distance,
    evaluate,
    onnxkit,
    peak_kilobytes,
    random,
    refusal,
    report,
    run,
    save_model,
)

UP, DOWN, BIAS = random(96, 128) / 10, random(128, 16, seed=1) / 11, random(128, seed=2)
DENSE = """g (float[n,96] x) => (float[n,16] y) {
    [up] h = MatMul(x, w) b = Add(h, bias) r = Relu(b) [down] y = MatMul(r, v) }"""


def save_dense(opset=21):
    save_model(DENSE, opset=opset, w=UP, bias=BIAS, v=DOWN)


def dense(x):
    return np.maximum(x @ UP + BIAS, 0) @ DOWN


def save_convolutions():
    weights = {"a": random(16, 3, 3, 3) / 5, "b": random(16, 16, 3, 3, seed=1) / 12}
    text = """g (float[n,3,12,12] x) => (float[n,16,6,6] y) {
        c = Conv<pads=[1,1,1,1]>(x, a, bias) r = Relu(c)
        d = Conv<pads=[1,1,1,1]>(r, b) s = Add(d, r)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(s) y = Conv<pads=[1,1,1,1]>(p, b) }"""
    save_model(text, bias=random(16, seed=3), **weights)


def save_samples(samples, folder="samples"):
    Path(folder).mkdir()
    for index, sample in enumerate(samples):
        np.save(f"{folder}/{index:03}.npy", sample)
    return ["--calibrate", folder]


def quantize(*flags):
    made = report("quantize", "model.onnx", "-o", "small.onnx", *flags)
    onnx.checker.check_model("small.onnx", full_check=True)
    assert all(node.domain == "" for node in onnx.load("small.onnx").graph.node)
    return made


def printed(*flags):
    return onnxkit("quantize", "model.onnx", "-o", "small.onnx", *flags).stdout


def error_on(x):
    return distance(evaluate("small.onnx", x=x)[0], evaluate("model.onnx", x=x)[0])


def kernels():
    return [step["kernel"] for step in report("inspect", "small.onnx", "--plan")["plan"]]


@pytest.mark.parametrize("has_samples", [False, True])
def test_products_become_integer_kernels_with_a_scale_for_each_row(has_samples):
    save_dense()
    made = quantize(*(save_samples(random(10, 8, 96) + 2) if has_samples else []))
    assert made["bytes_after"] == os.path.getsize("small.onnx") < 0.4 * made["bytes_before"]
    assert [kernel.split("+")[0] for kernel in kernels()] == [
        "Quantise<u8,rows>",
        "Product<u8,s8>",
    ] * 2
    x = random(7, 96, seed=5) + 2
    x[0] *= 1000
    assert distance(evaluate("small.onnx", x=x)[0][1:], dense(x)[1:]) < 0.02
    assert distance(run("small.onnx", x=x)[0][1:], evaluate("small.onnx", x=x)[0][1:]) < 1e-3


def test_a_nan_spoils_its_own_row_and_zeros_give_the_bias():
    save_dense()
    quantize()
    x = random(3, 96)
    x[0, 95], x[1] = np.nan, 0
    y = run("small.onnx", x=x)[0]
    assert np.isnan(y[0]).all() and distance(y[1:], dense(x[1:])) < 0.02


def test_samples_tame_a_channel_that_is_far_larger():
    sizes = np.where(np.arange(96) == 7, 300, 1).astype(np.float32)
    save_model(DENSE, w=UP / sizes[:, None], bias=BIAS, v=DOWN)
    x = random(50, 96, seed=5) * sizes
    quantize()
    blind = error_on(x)
    quantize(*save_samples(random(10, 20, 96) * sizes))
    assert error_on(x) < min(0.03, blind / 4)
    assert len(kernels()) == 4
    assert distance(run("small.onnx", x=x)[0], evaluate("small.onnx", x=x)[0]) < 1e-3


def test_convolutions_stay_in_bytes_between_layers():
    save_convolutions()
    made = quantize(*save_samples(random(20, 1, 3, 12, 12)))
    assert made["layers"] == {"int8, static": 3}
    assert error_on(random(2, 3, 12, 12, seed=5)) < 0.03
    assert sum("u8,s8" in kernel for kernel in kernels()) == 3
    assert sum(kernel.startswith("Quantise") for kernel in kernels()) == 1


@pytest.mark.parametrize("groups", [1, 4, 16])
def test_a_loud_channel_between_convolutions_leaves_codes_for_the_others(groups):
    loudness = np.float32([40] + [1] * 15).reshape(16, 1, 1, 1)
    a, b = random(16, 3, 3, 3) * loudness, random(16, 16 // groups, 3, 3, seed=1)
    b[: 16 // groups, 0] /= 40
    text = f"""g (float[n,3,12,12] x) => (float[n,16,3,3] y) {{ c = Conv(x, a, bias) r = Relu(c)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r) y = Conv<group={groups}>(p, b) }}"""
    save_model(text, a=a, b=b, bias=random(16, seed=2))
    quantize(*save_samples(random(10, 4, 3, 12, 12, seed=3)))
    x = random(4, 3, 12, 12, seed=4)
    # What rounding to one range for all channels costs by itself.
    rounding = "q, s, z = DynamicQuantizeLinear(p) d = DequantizeLinear(q, s, z) y ="
    plain = text.replace("y =", rounding).replace("(p, b)", "(d, b)")
    error, expected = error_on(x), evaluate("model.onnx", x=x)[0]
    save_model(plain, a=a, b=b, bias=random(16, seed=2))
    assert error < 0.6 * distance(evaluate("model.onnx", x=x)[0], expected)


def test_convolutions_without_samples_find_their_ranges_as_they_run():
    save_convolutions()
    assert quantize()["layers"] == {"int8, dynamic": 3}
    x = random(2, 3, 12, 12, seed=5) * 50
    assert error_on(x) < 0.03
    assert sum("u8,s8" in kernel for kernel in kernels()) == 3
    assert distance(run("small.onnx", x=x)[0], evaluate("small.onnx", x=x)[0]) < 3e-3


def test_no_two_neighbouring_products_saturate_16_bits():
    w = np.abs(UP) + 1
    save_model("g (float[n,96] x) => (float[n,128] y) { y = MatMul(x, w) }", w=w)
    quantize(*save_samples(np.sign(random(10, 20, 96))))
    (codes,) = (t for t in onnx.load("small.onnx").graph.initializer if t.dims == [96, 128])
    pairs = np.int32(onnx.numpy_helper.to_array(codes)).reshape(48, 2, 128).sum(1)
    assert 30_000 < 255 * pairs.max() <= 32_767


def test_four_bits_beat_rounding_to_the_extremes():
    w, x = random(256, 128), random(64, 256, seed=1)
    save_model("g (float[n,256] x) => (float[n,128] y) { y = MatMul(x, w) }", w=w)
    made = quantize("--to", "int4")
    blocks = w.reshape(8, 32, 128)
    step = np.ptp(blocks, axis=1, keepdims=True) / 15
    zero = np.rint(-blocks.min(1, keepdims=True) / step)
    plain = ((np.clip(np.rint(blocks / step) + zero, 0, 15) - zero) * step).reshape(w.shape)
    assert error_on(x) < 0.97 * distance(x @ plain, x @ w)
    assert made["bytes_after"] < 0.18 * made["bytes_before"]
    assert kernels() == ["Product<s8,u4,blocks>"]


def test_four_bits_favour_the_inputs_that_are_large():
    sizes = np.where(np.arange(96) % 32 == 0, 30, 1).astype(np.float32)
    save_model("g (float[n,96] x) => (float[n,128] y) { y = MatMul(x, w) }", w=UP)
    x = random(50, 96, seed=5) * sizes
    quantize("--to", "int4")
    blind = error_on(x)
    quantize("--to", "int4", *save_samples(random(10, 20, 96) * sizes))
    assert error_on(x) < 0.7 * blind


@pytest.mark.parametrize("to", ["int8", "int4", "f16"])
def test_a_table_shrinks(to):
    table, ids = random(500, 64), np.int64([3, 499, 0])
    save_model("g (int64[n] x) => (float[n,64] y) { y = Gather(table, x) }", table=table)
    made = quantize("--to", to)
    assert made["bytes_after"] < (0.51 if to == "f16" else 0.28) * made["bytes_before"]
    assert distance(evaluate("small.onnx", x=ids)[0], table[ids]) < 0.01


def test_a_recurrent_layer_shrinks():
    text = "g (float[t,1,32] x) => (float[t,1,1,32] y) { y = LSTM<hidden_size=32>(x, w, r) }"
    save_model(text, w=random(1, 128, 32) / 6, r=random(1, 128, 32, seed=1) / 6)
    made = quantize()
    assert made["bytes_after"] < 0.35 * made["bytes_before"] and error_on(random(5, 1, 32)) < 0.02


@pytest.mark.parametrize(("to", "before", "after"), [("int8", 11, 13), ("int4", 17, 21)])
def test_the_opset_rises_only_as_far_as_it_must(to, before, after):
    save_dense(before)
    said = onnxkit("quantize", "model.onnx", "-o", "small.onnx", "--to", to).stderr
    assert f"opset {after}" in said and onnx.load("small.onnx").opset_import[0].version == after
    save_dense(after + 1)
    assert quantize("--to", to)["opset"] == after + 1


def test_float16_leaves_out_what_would_overflow():
    text = """g (float[n,96] x) => (float[n,16] y) { h = MatMul(x, w) [square] s = Mul(h, h)
        m = ReduceMean(s, last) r = Sqrt(m) u = Div(h, r) y = MatMul(u, v) }"""
    save_model(text, w=UP, v=DOWN, last=np.int64([-1]))
    x = random(4, 96) * 400
    made = quantize("--to", "f16", *save_samples([x]))
    assert made["overflowing"] == ["square"] and made["layers"] == {"float16": 2}
    assert evaluate("small.onnx", x=x)[0].dtype == np.float32 and error_on(x) < 3e-3


def test_a_float16_model_keeps_the_types_of_its_inputs_and_outputs():
    w, x = np.float16(UP), np.float16(random(4, 96))
    save_model("g (float16[n,96] x) => (float16[n,128] y) { y = MatMul(x, w) }", w=w)
    quantize()
    y = evaluate("small.onnx", x=x)[0]
    assert y.dtype == np.float16 and distance(np.float32(y), np.float32(x) @ UP) < 0.02
    assert "16-bit weights already" in refusal(
        "quantize", "model.onnx", "--to", "f16", "-o", "h.onnx"
    )


def float_weights():
    weights = onnx.load("small.onnx").graph.initializer
    return [
        tuple(w.dims)
        for w in weights
        if w.data_type == 1 and min(w.dims, default=0) > 8 and len(w.dims) == 2
    ]


@pytest.mark.parametrize("to", ["int8", "f16"])
def test_a_kept_node_stays_float(to):
    save_dense()
    quantize("--keep", "down", "--to", to)
    assert float_weights() == [DOWN.shape]
    assert "'down'" in refusal("quantize", "model.onnx", "-o", "x.onnx", "--keep", "dwon")


def test_a_bound_keeps_the_sensitive_layer_in_float():
    # The first layer's results are small differences of large terms.
    w, samples = UP + 20 * np.where(np.arange(96) % 2, 1, -1)[:, None], random(20, 8, 48)
    w[0] *= 40
    w[1] = UP[1] - w[0]
    save_model(DENSE, w=np.float32(w), bias=BIAS, v=DOWN)
    flags = save_samples(np.repeat(samples, 2, axis=-1))
    assert quantize(*flags)["errors"][0]["cosine"] < 0.999
    made = quantize(*flags, "--min-cosine", 0.999)
    assert made["kept"] == ["up"] and float_weights() == [UP.shape]
    assert made["errors"][0]["cosine"] >= 0.999


def test_a_bound_that_cannot_hold_writes_nothing():
    save_dense()
    command = ["quantize", "model.onnx", "-o", "small.onnx", "--to", "int4"]
    flags = save_samples(random(10, 100, 96))
    assert "the worst cosine is" in refusal(*command, *flags, "--min-cosine", 0.99999)
    assert "the top answer agrees in" in refusal(*command, *flags, "--min-top1", 1)
    assert not Path("small.onnx").exists()


def test_the_error_is_that_on_the_samples_that_were_held_out():
    save_dense()
    samples = random(20, 30, 96)
    made = quantize(*save_samples(samples))
    x = samples[4::5].reshape(-1, 96)
    y = evaluate("small.onnx", x=x)[0]
    assert (made["calibrated"], made["held_out"]) == (16, 4)
    assert made["errors"][0]["error"] == pytest.approx(distance(y, dense(x)), rel=0.01)
    assert made["top1_agreement"] == pytest.approx(np.mean(y.argmax(1) == dense(x).argmax(1)))
    assert {layer["node"] for layer in made["worst_layers"]} == {"up", "down"}
    assert made["speed_up"] == pytest.approx(made["ms_before"] / made["ms_after"])


def test_the_report_does_not_reassure_on_seeded_or_few_samples():
    save_dense()
    assert "seeded inputs only" in printed()
    few = printed(*save_samples(random(3, 4, 96), "few"))
    assert "flatters" in few and "too few" in few
    assert "too few" not in printed(*save_samples(random(20, 4, 96), "enough"))


@pytest.mark.parametrize("place", [1, 4])
@pytest.mark.parametrize("bad", [random(4, 95), np.full((4, 96), np.nan, np.float32)])
def test_a_bad_sample_is_named(bad, place):
    save_dense()
    samples = list(random(6, 4, 96))
    samples[place] = bad
    command = ["quantize", "model.onnx", "-o", "small.onnx", *save_samples(samples)]
    assert f"{place:03}.npy" in refusal(*command) and not Path("small.onnx").exists()


def test_an_empty_folder_and_a_quantised_model_are_refused():
    save_dense()
    assert "samples has no files" in refusal("quantize", "-o", "x.onnx", *save_samples([]))
    quantize()
    assert "quantised already" in refusal("quantize", "small.onnx", "-o", "x.onnx")
    onnxkit("convert", "model.onnx", "--weights", "int8")
    assert "quantised already" in refusal("quantize", "model.okm", "-o", "x.onnx")


def test_memory_does_not_grow_with_the_samples():
    save_dense()

    def peak(count):
        flags = save_samples(random(count, 2048, 96), f"in{count}")
        return peak_kilobytes("quantize", "model.onnx", "-o", "small.onnx", *flags)

    assert peak(80) < peak(10) + 20_000


@pytest.mark.parametrize("path", ["model.onnx", "model.okm"])
def test_a_quantised_decoder_generates(path):
    folder = language_models.export({"floats.onnx": language_models.decoder()})
    made = report("quantize", f"{folder}/floats.onnx", "-o", f"{folder}/{path}")
    assert made["bytes_after"] < 0.7 * made["bytes_before"]
    text = report("generate", folder, "--prompt", "Once", "--max-tokens", 20, "--ignore-eos")
    prompt, tokens = text["prompt_tokens"], text["tokens"]
    logits = language_models.logits_of(prompt + tokens[:-1])[len(prompt) - 1 :]
    regret = logits.max(1) - logits[np.arange(20), tokens]
    # A token that is picked by chance would be several deviations below the best.
    assert np.median(regret) == 0 and regret.mean() < 0.05 * logits.std()
