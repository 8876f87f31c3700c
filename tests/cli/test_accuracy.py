"""Finding the node at fault, and reports that do not reassure falsely."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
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

LAYERS = [random(64, 64, seed=i) / 8 for i in range(6)]
HEAD = random(64, 10, seed=9)
FINE = 1 / 127


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def rounded(x, scale, low=-128, high=127):
    return np.clip(np.rint(x / np.float32(scale)), low, high) * np.float32(scale)


def stack(x, scales, first=0):
    """What `save_stack` computes, from the layer `first` on."""
    for w, scale in zip(LAYERS[first:], scales, strict=False):
        x = rounded(np.tanh(x @ w), scale) if scale else np.tanh(x @ w)
    return x @ HEAD


def save_stack(path, scales):
    """Dense layers, each followed by a quantiser with this scale, or by none for 0."""
    body, last, weights = "", "x", {"zero": np.int8(0), "head": HEAD}
    for i, scale in enumerate(scales):
        weights |= {f"w{i}": LAYERS[i], f"s{i}": np.float32(scale)}
        body += f"[dense{i}] m{i} = MatMul({last}, w{i}) [act{i}] a{i} = Tanh(m{i}) "
        last = f"d{i}" if scale else f"a{i}"
        if scale:
            body += f"""[round{i}] q{i} = QuantizeLinear(a{i}, s{i}, zero)
                d{i} = DequantizeLinear(q{i}, s{i}, zero) """
    text = f"g (float[n,64] x) => (float[n,10] y) {{ {body} y = MatMul({last}, head) }}"
    save_model(text, path, **weights)


def save_pair(signature, first, second, **weights):
    save_model(f"g {signature} {{ {first} }}", "a.onnx", **weights)
    save_model(f"g {signature} {{ {second} }}", "b.onnx", **weights)


def compare(x, *flags, status=1):
    np.save("x.npy", x)
    return report("diff", "a.onnx", "b.onnx", "--run", "--input", "x.npy", *flags, status=status)


def blamed(found):
    return [culprit["node"] for culprit in found["culprits"]]


def save_folder(rows, folder="in"):
    Path(folder).mkdir()
    for index, row in enumerate(rows):
        np.save(f"{folder}/{index}.npy", row[None])


def test_the_worst_node_is_blamed_and_not_the_first():
    save_stack("a.onnx", [0] * 6)
    save_stack("b.onnx", [FINE, FINE, FINE, 0.001, FINE, FINE])
    exact = x = random(16, 64)
    found = compare(x)
    for w in LAYERS[:4]:
        exact = np.tanh(exact @ w)
    clipped = rounded(exact, 0.001)
    worst, *others = found["culprits"]
    assert (worst["node"], worst["tensor"], worst["overflow"]) == ("round3", "d3", False)
    assert worst["error"] == pytest.approx(distance(clipped, exact), rel=1e-3)
    harm = distance(stack(clipped, [0, 0], first=4), stack(x, [0] * 6))
    assert worst["output_error"] == pytest.approx(harm, rel=1e-3)
    assert all(culprit["error"] < 0.01 for culprit in others)
    assert found["first_divergence"]["tensor"] == "d0"
    assert "to [-0.128, 0.127]" in onnxkit("diff", "a.onnx", "b.onnx", "--run", status=1).stdout


def test_models_that_agree_have_no_culprits():
    save_stack("a.onnx", [0, 0])
    save_stack("b.onnx", [0, 0])
    found = compare(random(4, 64), status=0)
    assert (found["culprits"], found["first_divergence"], found["seeded"]) == ([], None, False)
    assert report("diff", "a.onnx", "b.onnx", "--run")["seeded"]


SQUARE = "(float[n,64] x) => (float[n,64] y)"
W, V = LAYERS[:2]


def test_a_relu_that_a_quantiser_replaces_is_no_error():
    save_pair(
        SQUARE,
        "[up] h = MatMul(x, w) r = Relu(h) [down] y = MatMul(r, v)",
        """[up] r = MatMul(x, w) [round] q = QuantizeLinear(r, s) d = DequantizeLinear(q, s)
           [down] y = MatMul(d, v)""",
        w=W,
        v=V,
        s=np.float32(0.05),
    )
    x = random(8, 64)
    found = compare(x)
    assert blamed(found) == ["round"]
    expected = distance(rounded(x @ W, 0.05, 0, 255), np.maximum(x @ W, 0))
    assert found["culprits"][0]["error"] == pytest.approx(expected, rel=1e-3)


def test_a_dynamically_quantised_layer_is_blamed_as_one():
    save_pair(
        SQUARE,
        "h = MatMul(x, w) t = Tanh(h) y = MatMul(t, v)",
        """q, s, z = DynamicQuantizeLinear(x) [integer] i = MatMulInteger(q, codes, z)
           f = Cast<to=1>(i) both = Mul(s, step) h = Mul(f, both) t = Tanh(h) y = MatMul(t, v)""",
        w=W,
        v=V,
        codes=np.int8(np.rint(W / 0.05)),
        step=np.float32(0.05),
    )
    found = compare(random(8, 64))
    assert blamed(found) == ["integer"]
    assert (found["culprits"][0]["tensor"], found["culprits"][0]["nodes"]) == ("h", 5)


def test_a_changed_operator_is_blamed_among_renamed_nodes():
    save_pair(
        SQUARE,
        "h = MatMul(x, w) t = Tanh(h) y = MatMul(t, v)",
        "k = MatMul(x, w) u = Softsign(k) y = MatMul(u, v)",
        w=W,
        v=V,
    )
    assert blamed(compare(random(8, 64))) == ["u"]


def test_a_scale_that_moves_between_layers_is_no_error():
    save_pair(
        SQUARE,
        "h = MatMul(x, w) r = Relu(h) t = MatMul(r, v) y = Tanh(t)",
        "h = MatMul(x, w4) r = Relu(h) t = MatMul(r, v4) u = Add(t, shift) y = Tanh(u)",
        w=W,
        v=V,
        w4=W * 4,
        v4=V / 4,
        shift=np.float32(0.01),
    )
    found = compare(random(8, 64))
    assert blamed(found) == ["y"] and found["first_divergence"]["tensor"] == "y"


def test_an_error_that_does_no_harm_is_not_blamed():
    body = "m = Mul(hidden, {}) s = Add(x, m) p = Softmax(s) y = MatMul(p, {})"
    save_pair(
        SQUARE,
        body.format("huge", "v"),
        body.format("large", "coarse"),
        hidden=np.float32(np.arange(64) % 2),
        huge=np.float32(-1e30),
        large=np.float32(-1e4),
        v=V,
        coarse=rounded(V, 0.01),
    )
    assert blamed(compare(random(8, 64))) == ["y"]


def save_norms():
    norm = """[square] s = Mul({0}, {0}) [mean] m = ReduceMean(s, last) [root] r = Sqrt(m)
              [scale] {1} = Div({0}, r)"""
    half = f"h = Cast<to=10>(x) {norm.format('h', 'u')} y = Cast<to=1>(u)"
    save_pair(SQUARE, norm.format("x", "y"), half, last=np.int64([-1]))


@pytest.mark.parametrize("flags", [[], ["--backend", "reference"]])
def test_an_overflow_is_named_where_it_arises(flags):
    save_norms()
    x = random(4, 64) * 400
    found = compare(x, *flags)
    assert [(c["node"], c["overflow"]) for c in found["culprits"]] == [("square", True)]
    text = onnxkit("diff", "a.onnx", "b.onnx", "--run", "--input", "x.npy", status=1).stdout
    assert f"float16 overflows: the values reach {(x * x).max():.3g}" in text


@pytest.mark.parametrize("flags", [["--backend", "auto"], ["--precision", "exact"]])
def test_the_fast_path_has_no_such_overflow(flags):
    save_norms()
    assert compare(random(4, 64) * 400, *flags, status=0)["same"]


def test_a_folder_gives_decisions_and_the_worst_sample():
    save_stack("a.onnx", [0, 0, 0])
    save_stack("b.onnx", [0, 0, 0.6])
    rows = random(40, 64)
    save_folder(rows)
    expected, actual = stack(rows, [0, 0, 0]), stack(rows, [0, 0, 0.6])
    found = report("diff", "a.onnx", "b.onnx", "--run", "--each", "in", status=1)
    assert found["top1_agreement"] == np.mean(actual.argmax(1) == expected.argmax(1)) < 0.9
    each = cosines(actual, expected)
    errors = found["errors"][0]
    assert errors["cosine"] == pytest.approx(each.min(), abs=1e-5)
    assert errors["mean_cosine"] == pytest.approx(each.mean(), abs=1e-5)
    assert errors["worst_sample"] == f"in/{each.argmin()}.npy"
    assert found["samples"] == 40 and blamed(found) == ["round2"]


def test_one_bad_file_among_good_ones_is_found():
    save_norms()
    rows = random(5, 64)
    rows[2] *= 400
    save_folder(rows)
    found = report("diff", "a.onnx", "b.onnx", "--each", "in", "--rtol", 0.01, status=1)
    assert found["worst_sample"] == "in/2.npy" and blamed(found) == ["square"]


def test_a_folder_shares_inputs_and_names_a_file_that_does_not_fit():
    signature = "(float[1,4] gain, float[1,4] x) => (float[1,4] y)"
    save_pair(signature, "y = Mul(x, gain)", "y = Add(x, gain)")
    rows, gain = random(3, 4), random(1, 4, seed=1)
    np.save("gain.npy", gain)
    command = ["diff", "a.onnx", "b.onnx", "--run", "--input", "gain.npy", "--each", "in"]
    save_folder([])
    assert "has no files" in refusal(*command)
    Path("in").rmdir()
    save_folder(rows)
    error = report(*command, status=1)["errors"][0]["error"]
    assert error == pytest.approx(distance(rows + gain, rows * gain))
    np.save("in/wide.npy", random(1, 5))
    assert "wide.npy" in refusal(*command)


def test_memory_does_not_grow_with_a_folder():
    save_pair("(float[1,n] x) => (float[1,n] y)", "y = Relu(x)", "y = Abs(x)")

    def peak(files):
        save_folder(random(files, 1 << 18), f"in{files}")
        return peak_kilobytes("diff", "a.onnx", "b.onnx", "--each", f"in{files}")

    assert peak(64) < peak(4) + 30_000


def save_classifier():
    w = random(512, 128)
    save_model("g (float[n,512] x) => (float[n,128] y) { y = MatMul(x, w) }", w=w)
    return w


def test_compact_weights_report_changed_answers_and_the_worst_sample():
    w, x = save_classifier(), random(200, 512, seed=1)
    np.save("x.npy", x)
    command = ["convert", "model.onnx", "--weights", "int4", "--input", "x.npy", "-o", "small.onnx"]
    found = report(*command)
    actual = evaluate("small.onnx", x=x)[0]
    assert found["top1_agreement"] == np.mean(actual.argmax(1) == (x @ w).argmax(1)) < 0.95
    each, errors = cosines(actual, x @ w), found["errors"][0]
    assert errors["cosine"] == pytest.approx(each.min(), abs=1e-6)
    assert errors["mean_cosine"] == pytest.approx(each.mean(), abs=1e-6)
    assert errors["worst_sample"].endswith(f"item {each.argmin()}")
    assert not found["seeded"] and "--each" not in onnxkit(*command).stdout
    assert "has a cosine of" in refusal(*command, "--min-cosine", each.mean() - 1e-4)


def test_seeded_or_few_inputs_do_not_reassure():
    save_classifier()
    assert report("convert", "--weights", "int8")["seeded"]
    assert "real data is not known" in onnxkit("convert", "--weights", "int8").stdout
    np.save("x.npy", random(3, 512))
    assert "So few answers" in onnxkit("convert", "--weights", "int8", "--input", "x.npy").stdout


TIED = """g (int64[n] ids) => ({0}[n,512] y, {0}[n,256] rows) {{
    rows = Gather(table, ids) h = MatMul(rows, w) r = Relu(h)
    flipped = Transpose(table) y = MatMul(r, flipped) }}"""
HALVES = {"float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16}


@pytest.mark.parametrize("path", ["small.okm", "small.onnx"])
@pytest.mark.parametrize(
    ("half", "opset", "encoding", "share", "error"),
    [
        ("float16", 19, "int8", 0.6, 0.02),
        ("float16", 21, "int4", 0.35, 0.2),
        ("bfloat16", 21, "int8", 0.6, 0.02),
    ],
)
def test_a_16_bit_model_shrinks_and_stays_narrow(path, half, opset, encoding, share, error):
    dtype = helper.tensor_dtype_to_np_dtype(HALVES[half])
    table, w = random(512, 256).astype(dtype), (random(256, 256, seed=1) / 16).astype(dtype)
    save_model(TIED.format(half), opset=opset, table=table, w=w)
    onnxkit("convert", "model.onnx", "--weights", encoding, "-o", path)
    assert os.path.getsize(path) < share * os.path.getsize("model.onnx")
    assert [output["dtype"] for output in report("inspect", path)["outputs"]] == [half, half]
    ids, table = np.int64([3, 500, 77]), np.float32(table)
    expected = np.maximum(table[ids] @ np.float32(w), 0) @ table.T
    assert distance(run(path, ids=ids)[0], expected) < error
    if path.endswith(".onnx"):
        onnx.checker.check_model(path, full_check=True)
        assert distance(evaluate(path, ids=ids)[0], expected) < error
    steps = report("inspect", path, "--plan")["plan"]
    kernels = [step["kernel"] for step in steps if step["op"] in ("Gather", "MatMul")]
    assert len(kernels) == 3 and all(encoding[-1] in kernel for kernel in kernels), kernels


@pytest.mark.parametrize("path", ["small.okm", "small.onnx"])
def test_weights_behind_a_cast_shrink_further(path):
    w, x = save_classifier(), random(2, 512)
    onnxkit("convert", "model.onnx", "--weights", "f16", "-o", "half.onnx")
    onnxkit("convert", "half.onnx", "--weights", "int8", "-o", path)
    assert os.path.getsize(path) < 0.6 * os.path.getsize("half.onnx")
    assert distance(run(path, x=x)[0], x @ w) < 0.01
