import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import DIGITS, ROOT, evaluate, onnxkit, random, refusal, report, run, save_model

ENCODINGS = {
    "f32": (1.01, 1e-5),
    "f16": (0.51, 2e-3),
    "bf16": (0.51, 1e-2),
    "int8": (0.3, 2e-2),
    "int4": (0.17, 0.3),
}
IDS = np.array([3, 0, 299])


def save_embedder(opset=21):
    text = "g (int64[n] ids) => (float[n,320] y) { e = Gather(table, ids) y = MatMul(e, w) }"
    return save_model(text, opset=opset, table=random(304, 256), w=random(256, 320, seed=1))


def weights_of(path):
    return {t.name: numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("path", ["small.okm", "small.onnx"])
def test_compact_weights_are_small_and_close(encoding, path):
    save_embedder()
    share, error = ENCODINGS[encoding]
    onnxkit("convert", "model.onnx", "--weights", encoding, "-o", path)
    assert os.path.getsize(path) <= share * os.path.getsize("model.onnx")
    expected = evaluate("model.onnx", ids=IDS)[0]
    results = run(path, ids=IDS)
    if path.endswith(".onnx"):
        onnx.checker.check_model(path, full_check=True)
        results += evaluate(path, ids=IDS)
    for actual in results:
        np.testing.assert_allclose(actual, expected, atol=error * np.abs(expected).max())


def test_loss_fails_only_past_a_limit():
    save_embedder()
    assert "has a cosine of" in refusal("convert", "--weights", "int4", "--min-cosine", 0.9999)
    assert not Path("model.okm").exists()
    assert 0.98 < report("convert", "--weights", "int4")["errors"][0]["cosine"] < 0.9999


def test_weights_that_would_overflow_stay_wide():
    w = random(128, 64) * 1e6
    save_model("g (float[1,128] x) => (float[1,64] y) { y = MatMul(x, w) }", w=w)
    assert report("convert", "--weights", "f16")["errors"][0]["max_abs"] == 0


def test_the_way_back_is_exact():
    onnxkit("convert", DIGITS, "--no-simplify", "-o", "m.okm")
    for path in ("back.onnx", "back.npz"):
        onnxkit("convert", "m.okm", "--no-simplify", "-o", path)
    onnxkit("convert", "m.okm", "-o", "back.safetensors")
    for name, weight in weights_of(DIGITS).items():
        assert weight.tobytes() == weights_of("back.onnx")[name].tobytes()
        assert weight.tobytes() == np.load("back.npz")[name].tobytes()
        assert weight.tobytes() in Path("back.safetensors").read_bytes()


def test_any_damage_to_a_native_file_is_refused():
    save_model(
        "g (float[1,5] x) => (y) { a = MatMul(x, w) y = Add(a, b) }",
        w=random(5, 80),
        b=random(3, 80),
    )
    onnxkit("convert")
    good = Path("model.okm").read_bytes()
    np.save("x", random(1, 5))
    for at in range(0, len(good), 29):
        Path("bad.okm").write_bytes(good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :])
        assert "error" in refusal("run", "bad.okm", "-i", "x.npy")
    Path("bad.okm").write_bytes(good[:-1])
    assert "truncated" in refusal("inspect", "bad.okm")
    Path("bad.okm").write_bytes(good[:8] + b"\x09" + good[9:])
    assert "format version 9" in refusal("inspect", "bad.okm")


@pytest.mark.parametrize(
    "file", sorted((ROOT / "tests/cases/okm").glob("*.okm")), ids=lambda p: p.stem
)
def test_every_released_format_still_runs(file):
    with np.load(file.with_suffix(".npz")) as stored:
        actual = run(file, ids=stored["ids"])[0]
        np.testing.assert_allclose(actual, stored["y"], atol=1e-4 * np.abs(stored["y"]).max())


def test_simplify_keeps_names_and_metadata_and_fills_in_shapes():
    model = save_model(
        "g (float[n,2] x) => (float[n,2] y) { a = Exp(x) b = Neg(a) y = Identity(b) }"
    )
    onnx.helper.set_model_props(model, {"author": "someone"})
    onnx.save(model, "model.onnx")
    assert report("simplify", "-o", "out.onnx")["verified"]
    result = onnx.load("out.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert [node.op_type for node in result.graph.node] == ["Exp", "Neg"]
    assert (result.graph.output, result.metadata_props) == (
        model.graph.output,
        model.metadata_props,
    )
    assert result.graph.value_info[0].type == model.graph.input[0].type


def test_an_unverified_result_is_written_unless_strict():
    save_model("g (float x) => (float y) { y = my.Thing(x) }")
    assert "unverified" in refusal("simplify", "model.onnx", "--strict", "-o", "out.onnx")
    assert not Path("out.onnx").exists()
    assert not report("simplify", "model.onnx", "-o", "out.onnx")["verified"]


def test_a_mismatch_names_the_pass():
    text = "g (float[9,64] x) => (y) { a = Gemm(x, w) y = Div(a, k) }"
    save_model(text, w=random(64, 64), k=np.float32(3))
    assert "the pass 'layers'" in refusal("simplify", "--rtol", 0, "--atol", 0, "-o", "out.onnx")


@pytest.mark.parametrize("shape", ["4,3,8", "batch,3,8"])
def test_a_fixed_batch_changes(shape):
    save_model(
        """g (float[1,3,8] x) => (float[1,32] y) <int64[3] heads = {4,2,4}, int64[2] flat = {1,32}>
        {
          a = Concat <axis=1> (token, x) b = Transpose <perm=[1,0,2]> (a) c = Reshape(b, heads)
          d = Transpose <perm=[1,0,2]> (c) e = Softmax(d) y = Reshape(e, flat) }""",
        token=random(1, 1, 8),
    )
    onnxkit("simplify", "model.onnx", "--input-shape", shape, "-o", "out.onnx")
    x = random(4, 3, 8)
    rows = [evaluate("model.onnx", x=row[None])[0][0] for row in x]
    np.testing.assert_allclose(evaluate("out.onnx", x=x)[0], rows, atol=1e-6)


def test_a_node_that_mixes_rows_stops_a_new_batch():
    save_model("g (float[1,4] x) => (float[1,4] y) { y = Softmax <axis=0> (x) }")
    assert "Softmax" in refusal("simplify", "--dim", "batch=4", "-o", "out.onnx")


@pytest.mark.parametrize("opset", [14, 21])
def test_the_opset_converts(opset):
    onnxkit("convert", DIGITS, "--opset", opset, "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert onnx.load("out.onnx").opset_import[0].version == opset
    image = random(2, 1, 8, 8)
    np.testing.assert_allclose(
        evaluate("out.onnx", image=image), evaluate(DIGITS, image=image), atol=1e-5
    )


def test_extract_gives_a_valid_model_or_names_what_is_missing():
    save_model("g (float[n] x) => (float[n] y) { a = Exp(x) b = Neg(x) c = Add(a, b) y = Relu(c) }")
    assert "also needs 'b'" in refusal("extract", "model.onnx", "--from", "a", "-o", "cut.onnx")
    onnxkit("extract", "model.onnx", "--from", "a", "--from", "b", "--to", "c", "-o", "cut.onnx")
    onnx.checker.check_model("cut.onnx", full_check=True)
    assert evaluate("cut.onnx", a=np.float32([1]), b=np.float32([-3]))[0] == -2
