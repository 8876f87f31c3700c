"""Raising the opset. ONNX's evaluator runs the result, and NumPy says what the original meant."""

import numpy as np
import onnx
import pytest
from support import evaluate, onnxkit, random, refusal, run, save_model

X = random(2, 4, 6)
WIDE = X.astype(np.float64) * 1e39
IMAGE = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
P = np.abs(random(4, 6, seed=1))
ROWS = X.reshape(2, 24)
GROUPS = X.reshape(2, 2, 12)
LARGEST = np.finfo(np.float32).max
MIXED = np.float32([1, 2, 0.7])
PICKED = X.repeat(2, 1)[..., [0, 2, 3, 5]]


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def case(opset, nodes, expected, x=X, **weights):
    return opset, nodes, expected, x, weights


CASES = {
    "batch norm for each position": case(
        7,
        "y = BatchNormalization<spatial=0>(x, p, p, p, p)",
        (X - P) / np.sqrt(P + 1e-5) * P + P,
        p=P,
    ),
    "batched scan": case(
        8,
        """last, y = Scan<num_scan_inputs=1, body=b (float[6] s, float[6] v)
           => (float[6] t, float[6] u) { t = Add(s, v) u = Identity(t) }>("", zero, x)""",
        X.cumsum(1),
        zero=np.zeros((2, 6), np.float32),
    ),
    "upsample": case(7, "y = Upsample<scales=[1.0, 1.0, 3.0]>(x)", X.repeat(3, 2)),
    "dropout": case(7, "d, m = Dropout<ratio=0.3>(x) y = Mul(d, m)", X),
    "slice": case(9, "y = Slice<starts=[1], ends=[-1], axes=[2]>(x)", X[..., 1:-1]),
    "top k": case(9, "y, i = TopK<k=2>(x)", -np.sort(-X)[..., :2]),
    "clip": case(10, "y = Clip<max=0.5>(x)", np.minimum(X, 0.5)),
    "clip of doubles": case(10, "y = Clip<min=0.0>(x)", WIDE.clip(0, LARGEST), WIDE),
    "pad": case(
        10,
        "y = Pad<pads=[0, 0, 1, 0, 0, 1], value=2.0>(x)",
        np.pad(X, [(0, 0), (0, 0), (1, 1)], constant_values=2),
    ),
    "linear resize": case(
        10,
        'y = Resize<mode="linear">(x, s)',
        np.minimum(np.arange(8) / 2, 3).reshape(1, 1, 1, 8),
        IMAGE[:, :, :1],
        s=np.float32([1, 1, 1, 2]),
    ),
    "resize both ways": case(10, "y = Resize(x, s)", PICKED, s=MIXED),
    "resize by computed scales": case(10, "t = Abs(s) y = Resize(x, t)", PICKED, s=MIXED),
    "scatter": case(
        9,
        "y = Scatter(x, i, u)",
        np.float32([0, 9, 2, 3]),
        IMAGE[0, 0, 0],
        i=np.int64([1]),
        u=np.float32([9]),
    ),
    "softmax": case(11, "y = Softmax(x)", softmax(ROWS).reshape(X.shape)),
    "last log softmax": case(11, "y = LogSoftmax<axis=2>(x)", np.log(softmax(X))),
    "hardmax": case(11, "y = Hardmax<axis=-2>(x)", X.max((1, 2), keepdims=True) == X),
    "softmax of one axis": case(13, "y = Softmax<axis=1>(x)", softmax(X, 1)),
    "axes": case(
        11,
        "a = ReduceSum<axes=[1]>(x) b = Squeeze<axes=[1]>(a) y = Unsqueeze<axes=[0]>(b)",
        X.sum(1)[None],
    ),
    "reduction": case(17, "y = ReduceMax<axes=[0], keepdims=0>(x)", X.max(0)),
    "split": case(11, "a, b = Split<axis=2, split=[2, 4]>(x) c, y = Split(b)", X[1:, :, 2:]),
    "roi align": case(
        10,
        "y = RoiAlign<sampling_ratio=1>(x, box, i)",
        np.float32([[[[5]]]]),
        IMAGE,
        box=np.float32([[0, 0, 2, 2]]),
        i=np.int64([0]),
    ),
    "mean and variance": case(
        13, "y = MeanVarianceNormalization(x)", (IMAGE - IMAGE.mean()) / IMAGE.std(), IMAGE
    ),
    "dft": case(
        17,
        "y = DFT(x)",
        np.stack([np.fft.fft(X, axis=1).real, np.fft.fft(X, axis=1).imag], -1),
        X[..., None],
    ),
    "grid sample": case(
        16,
        'y = GridSample<mode="bilinear">(x, grid)',
        np.float32([[[[7.5]]]]),
        IMAGE,
        grid=np.zeros((1, 1, 1, 2), np.float32),
    ),
    "group norm": case(
        18,
        "y = GroupNormalization<num_groups=2>(x, s, s)",
        ((standardised(GROUPS) + 1) * [[2], [3]]).reshape(X.shape),
        s=np.float32([2, 3]),
    ),
    "mask of one column": case(
        23,
        "y = Attention<scale=1.0>(x, x, x, mask)",
        (softmax(X @ X.transpose(0, 2, 1)) @ X)[None],
        X[None],
        mask=np.zeros((4, 1), np.float32),
    ),
    "branches": case(
        9,
        """y = If<then_branch=t () => (float[2,4,6] a) { s = Softmax(x) a = Clip<max=0.1>(s) },
                  else_branch=e () => (float[2,4,6] b) { b = Neg(x) }>(yes)""",
        np.minimum(softmax(ROWS), 0.1).reshape(X.shape),
        yes=np.array(True),
    ),
}


def save(opset, nodes, x=X, shape=X.shape, **weights):
    kind = "double" if x.dtype == np.float64 else "float"
    text = f"g ({kind}{list(x.shape)} x) => ({kind}{list(shape)} y) {{ {nodes} }}"
    model = save_model(text, opset=opset, **weights)
    model.ir_version = 4
    onnx.save(model, "model.onnx")


def raised(opset):
    onnxkit("convert", "model.onnx", "--opset", opset, "-o", "out.onnx")
    model = onnx.load("out.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {entry.domain: entry.version for entry in model.opset_import} == {"": opset, "my": 1}
    return model


@pytest.mark.parametrize("name", CASES)
def test_a_node_keeps_its_meaning_in_the_newest_opset(name):
    opset, nodes, expected, x, weights = CASES[name]
    save(opset, nodes, x, expected.shape, **weights)
    assert raised(27).ir_version == 13
    np.testing.assert_allclose(evaluate("out.onnx", x=x)[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("opset", range(8, 15))
def test_each_opset_on_the_way_is_valid(opset):
    nodes = "u = Upsample<scales=[1.0, 1.0, 2.0]>(x) c = Clip<min=0.0>(u) y = Softmax(c)"
    save(7, nodes, shape=(2, 4, 12))
    raised(opset)
    expected = softmax(ROWS.repeat(2, 1).clip(0)).reshape(2, 4, 12)
    np.testing.assert_allclose(run("out.onnx", x=X)[0], expected, rtol=1e-5)


def test_a_mode_that_is_gone_gets_its_equal():
    mode = 'coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor"'
    nodes = f"y = Resize<{mode}>(x, none, none, sizes)"
    save(11, nodes, shape=(2, 4, 3), none=np.float32([]), sizes=np.int64([2, 4, 3]))
    raised(19)
    np.testing.assert_array_equal(evaluate("out.onnx", x=X)[0], X[..., 1::2])


def test_a_batched_scan_keeps_its_direction():
    opset, nodes, _, _, weights = CASES["batched scan"]
    save(opset, nodes.replace("Scan<", "Scan<directions=[1], "), **weights)
    raised(9)
    np.testing.assert_allclose(run("out.onnx", x=X)[0], X[:, ::-1].cumsum(1), rtol=1e-5)


def test_other_domains_stay_as_they_are():
    save(10, "a = my.Softmax<axis=1>(x) y = Clip<min=0.0>(a)")
    foreign, clip = raised(18).graph.node
    assert foreign == onnx.load("model.onnx").graph.node[0]
    assert len(clip.input) == 2 and not clip.attribute


@pytest.mark.parametrize(
    ("nodes", "why"),
    [
        ("y, a, b, c, d = BatchNormalization(x, p, p, p, p)", "BatchNormalization"),
        ('y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, none, s)', "Resize"),
    ],
)
def test_a_node_with_no_equal_is_refused_by_name(nodes, why):
    save(11, nodes, p=P[:, 0], none=np.float32([]), s=np.float32([1, 1, 1]))
    message = refusal("convert", "model.onnx", "--opset", 14, "-o", "out.onnx")
    assert f"{why} node" in message and "cannot move to opset" in message
