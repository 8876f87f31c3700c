"""Each spelling of quantisation runs on integer kernels, and agrees with ONNX's own evaluator."""

import os
import re

import numpy as np
import onnx
import pytest
from support import evaluate, onnxkit, random, refusal, report, run, save_model

STEP = np.float32(0.05)


def codes(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(count):
    return np.linspace(0.001, 0.003, count, dtype=np.float32)


def check(kernels, x, steps=1):
    """A sum that falls on a tie may round either way, and a later layer can enlarge that step."""
    plan = report("inspect", "model.onnx", "--plan")["plan"]
    assert [s["op"] if s["kernel"] == "plain" else s["kernel"] for s in plan] == re.findall(
        r"\S*<.*?>\S*|\S+", kernels
    )
    expected = evaluate("model.onnx", x=x)[0]
    onnxkit("convert", "model.onnx", "--no-verify")
    for model in ("model.onnx", "model.okm"):
        error = np.abs(run(model, x=x)[0] - expected)
        assert error.max() <= steps * STEP * 1.001 + 1e-5 * np.abs(expected).max()
        assert np.mean(error > STEP / 100) < 0.01


def rounded(name, source):
    return f"{name}_q = QuantizeLinear({source}, s, z) {name} = DequantizeLinear({name}_q, s, z)"


@pytest.mark.parametrize("zero", [np.uint8(120), np.int8(-3)], ids=["unsigned", "signed"])
def test_a_qdq_network_stays_in_bytes(zero):
    save_model(
        f"""g (float[n,5,9,8] x) => (y) {{
        {rounded("a", "x")}
        w = DequantizeLinear <axis=0> (wq, ws) c = Conv <pads=[1,1,1,1]> (a, w, bias) r = Relu(c)
        {rounded("b", "r")}
        v = DequantizeLinear(vq, vs, vz) d = Conv <group=18, pads=[1,1,1,1]> (b, v)
        {rounded("e", "d")}
        f = Add(b, e) {rounded("g", "f")}
        h = Sigmoid(g) {rounded("i", "h")}
        p = MaxPool <kernel_shape=[2,2], strides=[2,2]> (i) {rounded("y", "p")} }}""",
        s=STEP,
        z=zero,
        wq=codes(np.int8, 18, 5, 3, 3),
        ws=scales(18),
        bias=random(18),
        vq=codes(np.uint8, 18, 1, 3, 3),
        vs=np.float32(0.002),
        vz=np.uint8(131),
    )
    check(
        """Transpose Quantise<u8> Convolution<direct,u8,s8>+bias+Relu+quantise
        Convolution<depthwise,u8,s8>+quantise Sum<u8> Table<u8> Pool<max,u8>
        Dequantise<u8> Transpose""",
        random(2, 5, 9, 8),
    )


def test_gates_and_joins_stay_in_bytes_with_the_channels_last():
    save_model(
        f"""g (float[n,5,7,9] x) => (y) {{
        {rounded("a", "x")} w = DequantizeLinear <axis=0> (wq, ws)
        c = Conv(a, w) {rounded("b", "c")}
        t = Sigmoid(b) tq = QuantizeLinear(t, fine) td = DequantizeLinear(tq, fine)
        u = Mul(b, td) {rounded("silu", "u")}
        m = GlobalAveragePool(b) mq = QuantizeLinear(m, fine, z) md = DequantizeLinear(mq, fine, z)
        v = Mul(md, silu) vq = QuantizeLinear(v, fine, z) vd = DequantizeLinear(vq, fine, z)
        j = Concat <axis=1> (vd, b) {rounded("y", "j")} }}""",
        s=STEP,
        fine=np.float32(0.00413),
        z=np.uint8(120),
        wq=codes(np.int8, 70, 5, 1, 1),
        ws=scales(70),
    )
    check(
        """Transpose Quantise<u8> Convolution<direct,u8,s8>+quantise Table<u8> Pool<global mean,u8>
        Times<u8> Table<u8> Concat Dequantise<u8> Transpose""",
        random(2, 5, 7, 9),
    )


def test_qlinear_operators():
    save_model(
        """g (float[2,3,11] x) => (y) {
        a = QuantizeLinear(x, s, z) b = QLinearConv <strides=[2]> (a, s, z, w, ws, wz, s, z, bias)
        c = QLinearMatMul(b, s, z, v, vs, vz, s, z) y = DequantizeLinear(c, s, z) }""",
        s=STEP,
        z=np.uint8(128),
        w=codes(np.int8, 4, 3, 3),
        ws=np.float32(0.003),
        wz=np.int8(2),
        bias=np.int32([900, -700, 0, 4000]),
        v=codes(np.uint8, 5, 70),
        vs=np.float32(0.004),
        vz=np.uint8(125),
    )
    check(
        """Transpose Quantise<u8> Convolution<direct,u8,s8>+bias+quantise Transpose
        Product<u8,s8>+quantise Dequantise<u8>""",
        random(2, 3, 11),
    )


def save_dynamic_product():
    save_model(
        """g (float[n,7,33] x) => (y) {
        q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, z, wz) f = Cast <to=1> (p)
        both = Mul(s, ws) m = Mul(f, both) a = Add(m, bias) r = Add(a, x) y = Tanh(r) }""",
        w=codes(np.int8, 33, 33),
        wz=codes(np.int8, 33) // 8,
        ws=scales(33),
        bias=random(33),
    )


def test_a_dynamically_quantised_product():
    save_dynamic_product()
    check("Quantise<u8,dynamic> Product<u8,s8>+bias+residual+Tanh", random(3, 7, 33), steps=0)


def test_a_dynamically_quantised_convolution():
    save_model(
        """g (float[1,3,6,6] x) => (y) {
        q, s, z = DynamicQuantizeLinear(x) p = ConvInteger <pads=[1,0,1,2]> (q, w, z, wz)
        f = Cast <to=1> (p) both = Mul(s, ws) y = Mul(f, both) }""",
        w=codes(np.uint8, 5, 3, 3, 3),
        wz=np.uint8(120),
        ws=np.float32(0.002),
    )
    kernels = "Quantise<u8,dynamic> Transpose Convolution<direct,u8,s8> Transpose"
    check(kernels, random(1, 3, 6, 6), steps=0)


def test_grouped_and_volume_convolutions_and_averages_stay_in_bytes():
    """Averages of an odd number of codes fall on no tie."""
    save_model(
        f"""g (float[n,12,5,5,7] x) => (y) {{
        {rounded("a", "x")}
        w = DequantizeLinear <axis=0> (wq, ws)
        c = Conv <group=4, pads=[1,1,1,1,1,1]> (a, w, bias) {rounded("b", "c")}
        p = AveragePool <kernel_shape=[3,3,1], pads=[0,1,0,0,1,0], count_include_pad=1> (b)
        {rounded("d", "p")}
        m = GlobalAveragePool(d) {rounded("y", "m")} }}""",
        s=STEP,
        z=np.uint8(120),
        wq=codes(np.int8, 24, 3, 3, 3, 3),
        ws=scales(24),
        bias=random(24),
    )
    check(
        """Transpose Quantise<u8> Convolution<grouped,u8,s8>+bias+quantise Pool<mean,u8>
        Pool<global mean,u8> Dequantise<u8>""",
        random(9, 12, 5, 5, 7),
    )


def small_codes(kind, *shape):
    """As ONNX's type of that name, and as plain integers."""
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    count = 2 ** int(kind[-1])
    numbers = codes(np.uint8, *shape).astype(int) % count - (0 if kind[0] == "U" else count // 2)
    return numbers.astype(dtype), numbers


@pytest.mark.parametrize(
    ("layer", "x", "w", "axis", "kind", "zero", "kernel"),
    [
        ("MatMul", (3, 8), (8, 20), 1, "INT8", 0, "Product<f32,f32>"),
        ("MatMul", (3, 131), (131, 150), 1, "INT8", 0, "Product<f32,int8>"),
        ("MatMul", (1, 131), (131, 150), 1, "UINT8", 128, "Product<f32,int8>"),
        ("MatMul", (3, 131), (131, 150), 1, "UINT8", 127, "Product<f32,f32>"),
        ("MatMul", (3, 131), (131, 150), 0, "INT8", 0, "Product<f32,f32>"),
        ("Gemm <transB=1>", (3, 131), (150, 131), 0, "INT4", 0, "Product<f32,int4>"),
        ("Gemm <transB=1>", (3, 131), (150, 131), 0, "UINT4", 3, "Product<f32,int8>"),
        ("Conv", (1, 45, 4, 4), (70, 45, 3, 2), 0, "INT8", 0, "Convolution<direct,int8>"),
    ],
)
def test_quantised_weights_alone_stay_narrow_beside_floats(layer, x, w, axis, kind, zero, kernel):
    weights, numbers = small_codes(kind, *w)
    text = f"""g (float[{",".join(map(str, x))}] x) => (y) {{ %s y = {layer} (x, w) }}"""
    steps = scales(w[axis])
    save_model(
        text % "",
        w=np.float32(numbers - zero)
        * np.expand_dims(steps, [i for i in range(len(w)) if i != axis]),
    )
    expected = evaluate("model.onnx", x=random(*x))[0]
    zeros = np.full(w[axis], zero).astype(weights.dtype)
    save_model(text % f"w = DequantizeLinear <axis={axis}> (q, s, z)", q=weights, s=steps, z=zeros)
    assert kernel in [step["kernel"] for step in report("inspect", "--plan")["plan"]]
    np.testing.assert_allclose(run("model.onnx", x=random(*x))[0], expected, atol=2e-5)


@pytest.mark.parametrize("level", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("has_zeros", [True, False])
@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT8", "UINT8"])
def test_weights_in_blocks(kind, has_zeros, level, monkeypatch):
    monkeypatch.setenv("ONNXKIT_SIMD", level)
    (weights, numbers), (zeros, origins) = small_codes(kind, 150, 145), small_codes(kind, 3, 145)
    weights[:, 0] = numbers[:, 0] = numbers.max()
    # Scales keep 11 bits, however small they are.
    steps = np.abs(random(3, 145)).astype(np.float16).astype(np.float32) * np.float32(2**-30)
    save_model(
        f"""g (float[n,150] x, float[n,145] r) => (y) {{
        w = DequantizeLinear <axis=0, block_size=64> (wq, ws {", wz" * has_zeros}) p = MatMul(x, w)
        a = Add(p, bias) b = Add(a, r) y = Relu(b) }}""",
        wq=weights,
        ws=steps,
        wz=zeros,
        bias=np.full(145, 2**-29, np.float32),
    )
    plan = report("inspect", "--plan")["plan"]
    assert [s["kernel"] for s in plan] == [f"Product<s8,u{kind[-1]},blocks>+bias+residual+Relu"]
    wide = (numbers - has_zeros * origins.repeat(64, 0)[:150]) * steps.repeat(64, 0)[:150]
    r = random(151, 145) * np.float32(2**-30)
    # Rounding leaves whole numbers alone in a block that reaches 127.
    whole = np.clip(codes(np.int8, 151, 150), -127, 127).astype(np.float32)
    whole[:, ::32], whole[0] = 127, 127
    for x, flags in ((whole, []), (random(151, 150), ["--precision", "exact"])):
        expected = np.maximum(x @ wide + 2**-29 + r, 0)
        actual = run("model.onnx", *flags, x=x, r=r)[0]
        np.testing.assert_allclose(actual, expected, atol=1e-6 * expected.max())
    x = random(151, 150)
    x[3, 40] = np.inf
    actual = run("model.onnx", x=x, r=r)[0]
    assert np.isnan(actual[3]).all()
    half_steps = np.abs(x[4:]).max(axis=1, keepdims=True) / 254
    error = np.abs(actual[4:] - np.maximum(x[4:] @ wide + 2**-29 + r[4:], 0))
    assert (error <= half_steps * np.abs(wide).sum(axis=0)).all()


def test_blocks_in_a_float16_model_are_multiplied_from_their_packed_form():
    weights, numbers = small_codes("INT4", 40, 64)
    steps = np.abs(random(40, 2)).astype(np.float16)
    save_model(
        """g (float16[2,64] x) => (y) {
        w = DequantizeLinear <axis=1, block_size=32> (wq, ws) y = Gemm <transB=1> (x, w) }""",
        wq=weights,
        ws=steps,
    )
    assert "Product<s8,u4,blocks>" in [s["kernel"] for s in report("inspect", "--plan")["plan"]]
    x = np.float16(np.clip(codes(np.int8, 2, 64), -127, 127))
    x[:, ::32] = 127
    expected = np.float64(x) @ (numbers * steps.repeat(32, 1)).T
    np.testing.assert_allclose(run("model.onnx", x=x)[0], expected, rtol=2**-10)


@pytest.mark.parametrize(("layer", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent_layers_multiply_blocks_from_their_packed_form(layer, gates):
    rows = 2 * gates * 20
    save_model(
        f"""g (float[9,3,45] x) => (y) {{
        wd = DequantizeLinear <axis=1, block_size=32> (wq, ws, wz) w = Reshape(wd, stacked)
        rd = DequantizeLinear <axis=1, block_size=32> (rq, rs) r = Reshape(rd, stacked)
        y = {layer} <hidden_size=20, direction="bidirectional"
                     {", linear_before_reset=1" * (layer == "GRU")}> (x, w, r) }}""",
        wq=codes(np.uint8, rows, 45),
        ws=scales(2 * rows).reshape(rows, 2),
        wz=codes(np.uint8, rows, 2) // 8 + 110,
        rq=codes(np.int8, rows, 20),
        rs=scales(rows)[:, None],
        stacked=np.int64([2, gates * 20, -1]),
    )
    plan = report("inspect", "--plan")["plan"]
    assert [step["kernel"] for step in plan] == [f"Recurrence<{layer.lower()},blocks>"]
    x = random(9, 3, 45)
    expected = run("model.onnx", "--backend", "reference", x=x)[0]
    np.testing.assert_allclose(
        run("model.onnx", "--precision", "exact", x=x)[0], expected, atol=1e-5
    )
    # Each of 45 inputs is off by up to 0.01, and meets a weight of about 0.15.
    np.testing.assert_allclose(run("model.onnx", x=x)[0], expected, atol=0.03)


def test_simplify_keeps_quantisers_and_their_weights():
    model = save_model(
        f"""g (float[n,33] x) => (y) {{ {rounded("a", "x")} same = Identity(a)
        w = DequantizeLinear(wq, ws) p = MatMul(same, w) {rounded("y", "p")} }}""",
        s=STEP,
        z=np.uint8(120),
        wq=codes(np.int8, 33, 20),
        ws=scales(20),
    )
    onnxkit("simplify", "model.onnx", "-o", "simple.onnx")
    simple = onnx.load("simple.onnx").graph
    kept = sorted(node.op_type for node in model.graph.node if node.op_type != "Identity")
    assert sorted(node.op_type for node in simple.node) == kept
    assert {w.name: w.raw_data for w in simple.initializer} == {
        w.name: w.raw_data for w in model.graph.initializer
    }


def test_every_instruction_set_can_be_chosen():
    save_dynamic_product()
    x = random(3, 7, 33)
    np.save("x", x)
    for level in ("portable", "avx2", "avxvnni", "avx512"):
        onnxkit("run", "-i", "x.npy", "-o", "y.npy", env=os.environ | {"ONNXKIT_SIMD": level})
        np.testing.assert_allclose(np.load("y.npy"), evaluate("model.onnx", x=x)[0], atol=1e-5)
    assert "avxvnni" in refusal("run", "-i", "x.npy", env=os.environ | {"ONNXKIT_SIMD": "neon"})
