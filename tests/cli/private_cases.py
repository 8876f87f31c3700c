"""One-node models of ONNX Runtime's private operators, with results worked out in NumPy.

tests/models holds these results against ONNX Runtime itself.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, helper, numpy_helper

rng = np.random.default_rng(0)
F = np.float32
LOWEST = float(np.finfo(F).min)


@dataclass
class Fed:
    """An input of the graph. All other operands are initializers."""

    value: np.ndarray


@dataclass
class Case:
    op: str
    operands: list
    results: list
    attributes: dict = field(default_factory=dict)
    domain: str = "com.microsoft"
    # A result of integers may be this far off, where a tie is rounded the other way.
    steps: int = 0

    @property
    def feed(self):
        return {f"x{i}": x.value for i, x in enumerate(self.operands) if isinstance(x, Fed)}

    def model(self, opset):
        def declare(name, value):
            dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
            return helper.make_tensor_value_info(name, dtype, value.shape)

        def names(letter, values):
            return ["" if x is None else f"{letter}{i}" for i, x in enumerate(values)]

        inputs, outputs = names("x", self.operands), names("y", self.results)
        graph = helper.make_graph(
            [helper.make_node(self.op, inputs, outputs, domain=self.domain, **self.attributes)],
            "case",
            [declare(name, value) for name, value in self.feed.items()],
            [declare(name, y) for name, y in zip(outputs, self.results, strict=True) if name],
            [
                numpy_helper.from_array(np.asarray(x), name)
                for name, x in zip(inputs, self.operands, strict=True)
                if name and not isinstance(x, Fed)
            ],
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def check(self, outputs):
        expected = [y for y in self.results if y is not None]
        for actual, y in zip(outputs, expected, strict=True):
            assert (actual.dtype, actual.shape) == (y.dtype, y.shape)
            if y.dtype.kind == "f":
                scaled = 2e-3 if y.dtype == np.float16 else 1e-5
                np.testing.assert_allclose(actual, y, rtol=0, atol=scaled * np.abs(y).max())
            else:
                assert np.abs(actual.astype(int) - y).max() <= self.steps


def floats(*shape):
    return rng.standard_normal(shape, dtype=F)


def codes(dtype, *shape):
    # Signed weights keep to 7 bits, with which ONNX Runtime's AVX2 products cannot saturate.
    low, high = (-64, 64) if dtype == np.int8 else (0, 256)
    return rng.integers(low, high, shape).astype(dtype)


def scales(*shape):
    return rng.uniform(0.01, 0.02, shape).astype(F)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def activations():
    x, b = floats(2, 3, 8), floats(8)

    def gelu(v):
        return F(v / 2 * (1 + np.vectorize(math.erf)(v / math.sqrt(2))))

    def fast(v):
        return v / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)))

    yield "plain", Case("Gelu", [Fed(x)], [gelu(x)])
    yield "plain", Case("BiasGelu", [Fed(x), b], [gelu(x + b)])
    yield "plain", Case("FastGelu", [Fed(x)], [fast(x)])
    yield "bias", Case("FastGelu", [Fed(x), b], [fast(x + b)])
    yield "plain", Case("QuickGelu", [Fed(x)], [x * sigmoid(1.702 * x)])
    yield "swish", Case("QuickGelu", [Fed(x)], [x * sigmoid(x)], {"alpha": 1.0})


def normalisations():
    x, skip, gamma, beta, bias = floats(2, 3, 8), floats(2, 3, 8), *floats(3, 8)

    def rms(v, epsilon=1e-12, axes=-1):
        return v / np.sqrt((v * v).mean(axes, keepdims=True) + epsilon)

    def norm(v, epsilon=1e-12):
        return rms(v - v.mean(-1, keepdims=True), epsilon) * gamma + beta

    op, total = "SkipLayerNormalization", x + skip + bias
    results = [norm(total, 0.1), None, None, total]
    yield "sum", Case(op, [Fed(x), Fed(skip), gamma, beta, bias], results, {"epsilon": 0.1})
    yield "shared_skip", Case(op, [Fed(x), Fed(skip[0]), gamma], [norm(x + skip[0]) - beta])
    op, results = "SkipSimplifiedLayerNormalization", [rms(total) * gamma, None, None, total]
    yield "sum", Case(op, [Fed(x), Fed(skip), gamma, bias], results)

    op = "SimplifiedLayerNormalization"
    yield "plain", Case(op, [Fed(x), gamma], [rms(x, 1e-5) * gamma], domain="")
    results = [rms(x, 1e-5, (1, 2)) * skip[0]]
    yield "two_axes", Case(op, [Fed(x), skip[0]], results, {"axis": 1}, domain="")
    large, half = np.float16(x * 1000), np.float16(gamma)
    yield "float16", Case(op, [Fed(large), half], [np.float16(rms(F(large)) * half)], domain="")
    op = "LayerNormalization"
    yield "early", Case(op, [Fed(x), gamma, beta], [norm(x, 1e-5)], domain="")

    op, words, places, segments = "EmbedLayerNormalization", *floats(3, 5, 8)
    ids, kinds, order = rng.integers(0, 5, (3, 2, 3), np.int32)
    mask, total = np.int32([[1, 1, 1], [1, 0, 0]]), words[ids] + places[:3] + segments[kinds]
    operands = [Fed(ids), Fed(kinds), words, places, segments, gamma, beta, Fed(mask)]
    yield "mask", Case(op, operands, [norm(total), np.int32([3, 1]), total])
    operands = [Fed(ids), None, words, places, None, gamma, beta, None, Fed(order)]
    yield "positions", Case(op, operands, [norm(words[ids] + places[order]), np.int32([0, 0])])


def in_heads(x):
    return x.reshape(*x.shape[:2], 2, -1).transpose(0, 2, 1, 3)


def attend(q, k, v, added=0, scale=None):
    scores = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5) + F(added)
    return (softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(len(q), q.shape[2], -1)


def attention():
    x, w, b, bias = floats(2, 3, 6), floats(6, 24) / 2, floats(24), floats(1, 2, 3, 3)
    q, k, v = map(in_heads, np.split(x @ w + b, 3, -1))
    heads = {"num_heads": 2}

    def case(operands, results, **attributes):
        return Case("Attention", [Fed(x), w, b, *operands], results, heads | attributes)

    def penalty(keep, value=-10000):
        return np.where(keep, 0, value).reshape(2, 1, -1, keep.shape[-1])

    keep = np.int32([[1, 1, 0], [1, 0, 0]])
    masked = attend(q, k, v, penalty(keep))
    left, square = np.int32([[0, 1, 1], [1, 1, 0]]), np.int32([np.tri(3), np.tri(3).T])
    yield "scale", case([], [attend(q, k, v, scale=0.2)], scale=0.2)
    yield "ends", case([Fed(np.int32([2, 1]))], [masked], mask_filter_value=LOWEST)
    operands = [Fed(np.int32([[0], [1]]))]
    yield "placeholder", case(operands, [attend(q, k, v)], mask_filter_value=LOWEST)
    yield "starts", case([Fed(np.int32([3, 2, 1, 0]))], [attend(q, k, v, penalty(left))])
    yield "mild", case([Fed(keep)], [attend(q, k, v, penalty(keep, -2))], mask_filter_value=-2.0)
    results = [attend(q, k, v, penalty(square) + bias)]
    yield "square_and_bias", case([Fed(square), None, Fed(bias)], results)
    results = [attend(*map(in_heads, np.split(x @ w + b, [6, 12], -1)))]
    yield "widths", case([], results, qkv_hidden_sizes=[6, 6, 12])

    past, padded = floats(2, 2, 2, 2, 4), np.int32([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])
    present = np.concatenate([past, [k, v]], 3)
    causal = attend(q, *present, np.where(np.tri(3, 5, 2), penalty(padded), LOWEST))
    yield "past", case([Fed(padded), Fed(past)], [causal, present], unidirectional=1)

    op, parts = "MultiHeadAttention", [Fed(part) for part in np.split(x @ w, 3, -1)]
    yield "mask", Case(op, [*parts, b, Fed(keep)], [masked], heads)
    yield "bias", Case(op, [*parts, b, None, Fed(bias)], [attend(q, k, v, bias)], heads)
    operands = [*parts, b, Fed(padded), None, *map(Fed, past)]
    yield "past", Case(op, operands, [causal, *present], heads | {"unidirectional": 1})
    yield "ready", Case(op, [parts[0], *map(Fed, past), b], [attend(q, *past)], heads)
    keys, values = floats(2, 5, 8), floats(2, 5, 4)
    results = [attend(*map(in_heads, (parts[0].value, keys, values)))]
    yield "cross", Case(op, [parts[0], Fed(keys), Fed(values)], results, heads)

    a, weights, zeros = codes(np.uint8, 2, 3, 6), codes(np.int8, 6, 24), codes(np.int8, 24) // 8
    scale = scales(24)
    qkv = (F(a) - 120) * F(0.01) @ ((F(weights) - zeros) * scale) + b
    operands = [Fed(a), weights, b, F(0.01), scale, Fed(keep), np.uint8(120), zeros]
    results = [attend(*map(in_heads, np.split(qkv, 3, -1)), penalty(keep))]
    yield "by_column", Case("QAttention", operands, results, heads)


def turned(x, cos, sin, interleaved=False):
    """Rotary embedding, as a product of complex numbers. The tables broadcast against the heads."""
    pairs = cos.shape[-1]
    real, imaginary = np.arange(2 * pairs).reshape((2, -1), order="F" if interleaved else "C")
    z, y = (x[..., real] + 1j * x[..., imaginary]) * (cos + 1j * sin), x.copy()
    y[..., real], y[..., imaginary] = z.real, z.imag
    return y


def rotary_embedding():
    op, x, (cos, sin) = "RotaryEmbedding", floats(2, 3, 2, 8), floats(2, 9, 4)
    flat, ids = x.reshape(2, 3, 16), np.int64([[4, 0, 8], [1, 2, 2]])
    y = turned(x, cos[ids, None], sin[ids, None])
    yield "flat", Case(op, [Fed(flat), Fed(ids), cos, sin], [y.reshape(flat.shape)])
    y = turned(x, cos[5:8, None], sin[5:8, None], interleaved=True)
    operands = [Fed(x.swapaxes(1, 2)), Fed(np.int64([5])), cos, sin]
    yield "interleaved", Case(op, operands, [y.swapaxes(1, 2)], {"interleaved": 1})
    for interleaved in (0, 1):
        y = turned(x, cos[ids, None, :3], sin[ids, None, :3], interleaved)
        operands = [Fed(flat), Fed(ids), cos[:, :3], sin[:, :3]]
        attributes = {"num_heads": 2, "rotary_embedding_dim": 6, "interleaved": interleaved}
        yield f"partial_{interleaved}", Case(op, operands, [y.reshape(flat.shape)], attributes)


def grouped(
    lengths, added, past, *, packed=False, pairs=0, ids=None, bias=False, sinks=False, **how
):
    """Four heads share two. `lengths` count the real rows afterwards; `past` is a shape's size."""
    batch, depth, total = len(lengths), 32, max(*lengths, added)
    q, (k, v) = floats(batch, added, 4, depth), floats(2, batch, added, 2, depth)
    old, (cos, sin) = floats(2, batch, 2, past or 0, depth), floats(2, 12, pairs)
    bias = floats(1, 4, added, total) if bias else None
    sinks = floats(4) if sinks else None
    parts = [x.reshape(batch, added, -1) for x in (q, k, v)]
    operands = [
        *([Fed(np.concatenate(parts, -1)), None, None] if packed else map(Fed, parts)),
        *([None, None] if past is None else map(Fed, old)),
        Fed(np.int32(lengths) - 1),
        np.array(total, np.int32),
        *([cos, sin] if pairs else [None, None]),
        *(None if x is None else Fed(x) for x in (ids, bias, sinks)),
    ]
    y, present = np.zeros_like(q), np.zeros((2, batch, 2, max(total, past or 0), depth), F)
    for b, length in enumerate(lengths):
        start = max(length - added, 0)
        at = start + np.arange(added)
        if ids is not None:
            at = ids[0, 0] + at if added == total else ids[b]
        rotation = cos[at, None], sin[at, None], how.get("rotary_interleaved")
        present[:, b, :, :start] = old[:, b, :, :start]
        present[:, b, :, start : start + added] = np.swapaxes([turned(k[b], *rotation), v[b]], 1, 2)
        for s, head in np.ndindex(added, 4):
            end = start + s + 1 if how.get("causal", 1) else length
            seen = np.arange(max(end - how.get("local_window_size", end), 0), min(end, length))
            keys, values = present[:, b, head // 2, seen]
            scores = keys @ turned(q[b], *rotation)[s, head] * how.get("scale", depth**-0.5)
            if cap := how.get("softcap"):
                scores = cap * np.tanh(scores / cap)
            weights = np.exp(scores + (0 if bias is None else bias[0, head, s, seen]))
            spare = how.get("smooth_softmax", 0) if sinks is None else np.exp(sinks[head])
            y[b, s, head] = weights / (weights.sum() + spare) @ values
    how |= {"num_heads": 4, "kv_num_heads": 2, "do_rotary": int(pairs > 0)}
    return Case("GroupQueryAttention", operands, [y.reshape(batch, added, -1), *present], how)


def grouped_attention():
    yield "no_past", grouped([3, 3], 3, None)
    yield "padded_prompt", grouped([4, 2], 4, 0, pairs=16)
    yield "padded_token", grouped([6, 3], 1, 5, packed=True, pairs=16)
    yield "interleaved", grouped([7], 3, 4, packed=True, pairs=16, rotary_interleaved=1)
    yield "partial", grouped([7], 3, 4, pairs=8, scale=0.1)
    yield "buffer", grouped([4, 2], 1, 9, pairs=16)
    yield "window", grouped([7], 3, 4, local_window_size=2)
    yield "window_in_padding", grouped([5, 1], 5, 0, local_window_size=2)
    yield "soft_cap", grouped([7], 3, 4, softcap=0.7, bias=True)
    yield "positions", grouped([5], 2, 3, pairs=16, ids=np.int64([[9, 4]]))
    yield "first_position", grouped([2, 2], 2, 0, pairs=16, ids=np.int64([[9, 4], [1, 2]]))
    yield "both_ways", grouped([4, 3], 4, 0, causal=0)
    yield "smooth", grouped([5], 2, 3, smooth_softmax=1)
    yield "sinks", grouped([5], 2, 3, sinks=True)


def convolve(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, w)


def fused_layers():
    x, w, b, z = floats(1, 3, 5, 5), floats(4, 3, 2, 2), floats(4), floats(1, 4, 4, 4)
    y = convolve(x, w) + b[:, None, None]
    results = [np.maximum(y + z, 0)]
    yield "sum", Case("FusedConv", [Fed(x), w, b, Fed(z)], results, {"activation": "Relu"})
    for name, parameters, result in [
        ("Clip", [-1.0, 2.0], y.clip(-1, 2)),
        ("LeakyRelu", [0.3], np.maximum(y, 0.3 * y)),
        ("HardSigmoid", [0.1, 0.4], (0.1 * y + 0.4).clip(0, 1)),
    ]:
        attributes = {"activation": name, "activation_params": parameters}
        yield name, Case("FusedConv", [Fed(x), w, b], [result], attributes)

    x, w = floats(3, 5), floats(4, 5)
    y = 2 * x @ w.T + b
    attributes = {"activation": "LeakyRelu", "activation_alpha": 0.3, "alpha": 2.0, "transB": 1}
    yield "leaky", Case("FusedGemm", [Fed(x), w, b], [np.maximum(y, 0.3 * y)], attributes)

    a, b = floats(2, 3, 4, 5), floats(2, 3, 5, 6)
    operands = [Fed(a), Fed(b.swapaxes(2, 3))]
    yield "scaled", Case("FusedMatMul", operands, [a @ b / 2], {"alpha": 0.5, "transB": 1})
    operands = [Fed(a.transpose(3, 0, 1, 2)), Fed(b.transpose(2, 0, 1, 3))]
    attributes = {"transA": 1, "transBatchA": 1, "transBatchB": 1}
    yield "batches", Case("FusedMatMul", operands, [a @ b], attributes)


def integer_products():
    a, w, bias = codes(np.uint8, 2, 3, 8), codes(np.int8, 8, 4), floats(4)
    scale, zeros = scales(4), codes(np.int8, 4) // 8
    # With the whole range in use, dynamic quantisation finds these very codes.
    a[0, 0, :2] = 0, 255
    x = (F(a) - 100) / 16
    y = x @ ((F(w) - zeros) * scale) + bias
    yield "by_column", Case("DynamicQuantizeMatMul", [Fed(x), w, scale, zeros, bias], [y])
    yield "plain", Case("DynamicQuantizeMatMul", [Fed(x), w, F(0.5)], [x @ F(w) / 2])
    operands = [Fed(a), w, F(1 / 16), scale, np.uint8(100), zeros, bias]
    yield "by_column", Case("MatMulIntegerToFloat", operands, [y])

    # One step, from a state that 8 bits hold exactly too.
    x, h, c = x[:1], x[:1, :, :2].copy(), floats(1, 3, 2)
    h[0, 1:] = h[0, 0, ::-1]
    w, r, bias = codes(np.int8, 1, 8, 8), codes(np.int8, 1, 2, 8), floats(1, 16)
    scale, zeros = scales(1, 8) / 8, np.zeros((1, 8), np.int8)
    i, o, f, g = np.split((x @ F(w) + h @ F(r)) * scale + bias[:, :8] + bias[:, 8:], 4, -1)
    cell = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    y = sigmoid(o) * np.tanh(cell)
    operands = [Fed(x), w, r, bias, None, Fed(h), Fed(c), None, scale, zeros, scale, zeros]
    yield "step", Case("DynamicQuantizeLSTM", operands, [y[None], y, cell], {"hidden_size": 2})


def quantised(y, scale, zero):
    limits = np.iinfo(zero.dtype)
    return (np.rint(y / scale) + zero).clip(limits.min, limits.max).astype(zero.dtype)


def qlinear(dtype):
    middle = 0 if dtype == np.int8 else 128
    out = [F(0.031), dtype(middle - 9)]

    def operand(scale, zero, *shape):
        values = codes(dtype, *shape)
        return [Fed(values), F(scale), dtype(middle + zero)], (F(values) - middle - zero) * F(scale)

    def case(op, operands, y, out=out, **attributes):
        return Case(op, [*operands, *out], [quantised(y, *out)], attributes, steps=1)

    (qa, a), (qb, b) = operand(0.02, 3, 2, 3, 4, 4), operand(0.013, -5, 2, 3, 4, 4)
    yield "plain", case("QLinearAdd", qa + qb, a + b)
    results = [quantised((F(qa[0].value) * qa[1] + F(qb[0].value) * qb[1]), out[0], dtype(0))]
    operands = [*qa[:2], None, *qb[:2], None, out[0]]
    yield "no_zero_points", Case("QLinearAdd", operands, results, steps=1)
    yield "plain", case("QLinearMul", qa + qb, a * b)
    yield "plain", case("QLinearSigmoid", qa, sigmoid(a))
    yield "plain", case("QLinearLeakyRelu", qa, np.maximum(a, 0.3 * a), alpha=0.3)
    yield "plain", case("QLinearWhere", [Fed(a > b), *qa, *qb], np.maximum(a, b))
    results = [quantised(np.concatenate([a, b], 1), *out)]
    yield "plain", Case("QLinearConcat", out + qa + qb, results, {"axis": 1}, steps=1)
    unit = [F(1 / 256), dtype(middle - 128)]
    yield "axis", case("QLinearSoftmax", qa, softmax(a, 1), unit, axis=1, opset=13)
    yield "flat", case("QLinearSoftmax", qa, softmax(a, (2, 3)), unit, axis=2, opset=11)
    yield "plain", case("QLinearReduceMean", qa, a.mean(2), axes=[2], keepdims=0)
    op = "QLinearGlobalAveragePool"
    yield "plain", case(op, qa, a.mean((2, 3), keepdims=True))
    yield "channels_last", case(op, qa, a.mean((1, 2), keepdims=True), channels_last=1)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield (
        "plain",
        case("QLinearAveragePool", qa, a.reshape(2, 3, 2, 2, 2, 2).mean((3, 5)), **window),
    )
    y = np.stack([a[:, :2], a[:, 2:].repeat(2, 1)], 1).reshape(2, 2, 2, 2, 2, 4).mean((2, 4))
    yield "ceil", case("QLinearAveragePool", qa, y, ceil_mode=1, channels_last=1, **window)

    w = codes(np.int8, 5, 4, 2, 2)
    y = convolve(a.transpose(0, 3, 1, 2), F(w) * F(0.01)).transpose(0, 2, 3, 1)
    yield "last", case("QLinearConv", [*qa, w, F(0.01), np.int8(0)], y, channels_last=1)

    (qa, a), w, scale = operand(0.02, 3, 3, 8), codes(np.int8, 4, 8), scales(4)
    c = rng.integers(-5000, 5000, 4, np.int32)
    y = (a @ F(w.T) + F(c) * qa[1]) * scale / 2
    operands = [*qa, w, scale, np.zeros(4, np.int8), c]
    yield "by_column", case("QGemm", operands, y, alpha=0.5, transB=1)
    y = (a @ F(w.T) + F(c[:3, None]) * qa[1]) * scale
    yield "float", Case("QGemm", [*qa, w.T, scale, np.zeros(4, np.int8), c[:3, None]], [y])
    operands = [*qa, w.T, F(0.01), np.int8(1), None]
    yield "one_scale", case("QGemm", operands, a @ (F(w.T) - 1) * F(0.01))


def conversions():
    x, scale, zeros = floats(2, 3), scales(3) / 100, np.int16([5, -7, 0])
    y = quantised(x, scale, zeros)
    yield "int16", Case("QuantizeLinear", [Fed(x), scale, zeros], [y], {"axis": 1})
    results = [(F(y) - zeros) * scale]
    yield "int16", Case("DequantizeLinear", [Fed(y), scale, zeros], results, {"axis": 1})


def packed(values, bits):
    per_byte = 8 // bits
    values = np.pad(values, [(0, 0), (0, -values.shape[1] % per_byte)])
    shifted = values.reshape(len(values), -1, per_byte) << bits * np.arange(per_byte)
    return shifted.sum(-1).astype(np.uint8)


def block_weights():
    # Three blocks, of which the last is not full, so that rows of both kinds are padded.
    x, bias, scale, picks = floats(2, 3, 40), floats(5), scales(5, 3), np.int64([[4, 0], [-2, 1]])

    def widened(values, zeros):
        return F(values - zeros.repeat(16, 1)) * scale.repeat(16, 1)

    for bits in (2, 4, 8):
        values, zeros = rng.integers(0, 2**bits, (5, 48)), rng.integers(0, 2**bits, (5, 3))
        plain = widened(values, np.full((5, 3), 2 ** (bits - 1)))
        shifted = widened(values, zeros)
        table, blocks = packed(values, bits), {"bits": bits, "block_size": 16}
        op, sizes = "MatMulNBits", blocks | {"K": 40, "N": 5}
        operands = [Fed(x), table.reshape(5, 3, -1), scale]
        yield f"{bits}", Case(op, operands, [x @ plain[:, :40].T], sizes)
        operands = [*operands, packed(zeros, bits), None, bias]
        yield f"{bits}_shifted", Case(op, operands, [x @ shifted[:, :40].T + bias], sizes)
        op, operands = "GatherBlockQuantized", [table, Fed(picks), scale]
        yield f"{bits}", Case(op, operands, [plain[picks]], blocks)
        operands = [*operands, packed(zeros, bits)]
        yield f"{bits}_shifted", Case(op, operands, [shifted[picks]], blocks)

    for name, low in (("INT4", -8), ("UINT4", 0)):
        dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
        values, zeros = rng.integers(low, low + 16, (5, 48)), rng.integers(low, low + 16, (5, 3))
        operands, blocks = [values.astype(dtype), Fed(picks), scale], {"block_size": 16}
        yield name, Case(op, operands, [widened(values, 0 * zeros)[picks]], blocks)
        operands = [*operands, zeros.astype(dtype)]
        yield f"{name}_shifted", Case(op, operands, [widened(values, zeros)[picks]], blocks)


FAMILIES = [
    activations,
    normalisations,
    attention,
    fused_layers,
    integer_products,
    conversions,
    block_weights,
    rotary_embedding,
    grouped_attention,
]
CASES = {f"{case.op}-{name}": case for family in FAMILIES for name, case in family()} | {
    f"{case.op}-{name}-{dtype.__name__}": case
    for dtype in (np.uint8, np.int8)
    for name, case in qlinear(dtype)
}
