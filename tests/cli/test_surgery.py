"""edit, merge, new sizes and parts of branches. NumPy says what each result must give."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import evaluate, onnxkit, random, refusal, save_model

X, W = random(1, 4), random(4, 3, seed=1)
LAYER = "g (float[1,4] x) => (float[1,3] y) { [mix] m = MatMul(x, w) [act] y = Relu(m) }"


def written(*arguments):
    onnxkit(*arguments, "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    return onnx.load("out.onnx")


def names(ports):
    return [port.name for port in ports]


def test_edits_combine_and_may_use_either_name():
    save_model(LAYER, w=W)
    flags = ["--rename", "x=in", "--rename", "m=raw", "--add-output", "m", "--remove-output", "y"]
    model = written("edit", "model.onnx", *flags, "--metadata", "note=a=b")
    assert (names(model.graph.input), names(model.graph.output)) == (["in"], ["raw"])
    assert [(entry.key, entry.value) for entry in model.metadata_props] == [("note", "a=b")]
    np.testing.assert_allclose(evaluate("out.onnx", **{"in": X})[0], X @ W, rtol=1e-5)


def test_a_removed_node_hands_its_input_on():
    save_model(LAYER, w=W)
    assert names(written("edit", "model.onnx", "--remove-node", "act").graph.output) == ["y"]
    np.testing.assert_allclose(evaluate("out.onnx", x=X)[0], X @ W, rtol=1e-5)


def test_an_input_becomes_a_constant():
    save_model("g (float[1,4] x, float[4] k) => (float[1,4] y) { y = Mul(x, k) }")
    written("edit", "model.onnx", "--set", "k=1,2,3,4")
    np.testing.assert_allclose(evaluate("out.onnx", x=X)[0], X * [1, 2, 3, 4], rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--rename", "x=m"], "'m'"),
        (["--add-output", "mm"], "'mm'"),
        (["--remove-output", "y"], "output"),
        (["--remove-node", "mox"], "mox"),
        (["--set", "x=1,2,3"], "'x'"),
    ],
)
def test_a_bad_edit_writes_nothing(flags, cause):
    save_model(LAYER, w=W)
    assert cause in refusal("edit", "model.onnx", *flags, "-o", "out.onnx")
    assert not Path("out.onnx").exists()


def test_models_of_other_opsets_and_the_same_names_merge():
    first = "g (float[1,4] x) => (float[1,4] y) { m = Clip<min=0.0>(x) y = Add(m, w) }"
    save_model(first, "first.onnx", opset=10, w=X)
    save_model(LAYER, w=W)
    written("merge", "first.onnx", "model.onnx")
    expected = ((X.clip(0) + X) @ W).clip(0)
    np.testing.assert_allclose(evaluate("out.onnx", x=X)[0], expected, rtol=1e-5)


def test_a_merge_needs_to_know_what_goes_where_and_that_it_fits():
    save_model(
        "g (float[4] z) => (float[1,4] a, float[4] b) { a = Unsqueeze<axes=[0]>(z) b = Neg(z) }",
        "first.onnx",
        11,
    )
    save_model(LAYER, w=W)
    assert "--connect" in refusal("merge", "first.onnx", "model.onnx", "-o", "out.onnx")
    assert "'b'" in refusal("merge", "first.onnx", "model.onnx", "--connect=b=x", "-o", "out.onnx")
    model = written("merge", "first.onnx", "model.onnx", "--connect", "a=x")
    assert sorted(names(model.graph.output)) == ["b", "y"]


def test_height_and_width_open_through_a_reshape():
    text = """g (float[1,2,4,6] x) => (float[1,24,2] y) {
        f = Reshape(x, s) y = Transpose<perm=[0,2,1]>(f) }"""
    save_model(text, s=np.int64([1, 2, 24]))
    written("simplify", "model.onnx", "--input-shape", "1,2,h,w")
    x = random(1, 2, 5, 3)
    np.testing.assert_array_equal(evaluate("out.onnx", x=x)[0], x.reshape(1, 2, 15).swapaxes(1, 2))


def test_a_size_that_a_weight_fixes_names_its_node():
    save_model(LAYER, w=W)
    assert "mix" in refusal("simplify", "model.onnx", "--input-shape", "1,5", "-o", "out.onnx")


def test_extract_reaches_into_a_branch():
    branches = """then_branch = t () => (float[1,4] a) { inner = Exp(n) a = Neg(inner) },
                  else_branch = e () => (float[1,4] b) { b = Abs(n) }"""
    save_model(f"g (float[1,4] x, bool c) => (float[1,4] y) {{ n = Neg(x) y = If<{branches}>(c) }}")
    written("extract", "model.onnx", "--to", "inner")
    np.testing.assert_allclose(evaluate("out.onnx", x=X)[0], np.exp(-X), rtol=1e-6)
