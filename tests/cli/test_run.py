import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import DIGITS, SEVEN, evaluate, onnxkit, random, refusal, report, run, save_model

SUBTRACT = "g (float[n] a, float[n] b) => (float[n] y, float[n] z) { y = Sub(a, b) z = Neg(a) }"


@pytest.mark.parametrize("backend", ["auto", "openblas", "reference"])
@pytest.mark.parametrize("simd", ["avx512", "avx2", "portable"])
def test_every_backend_agrees_with_onnx(backend, simd, monkeypatch):
    monkeypatch.setenv("ONNXKIT_SIMD", simd)
    image = random(3, 1, 8, 8)
    actual = run(DIGITS, "--backend", backend, image=image)
    np.testing.assert_allclose(actual, evaluate(DIGITS, image=image), atol=1e-5)


def test_the_example_is_a_seven_with_the_model_left_out():
    shutil.copy(DIGITS, ".")
    assert "using digits.onnx" in onnxkit("convert").stderr
    os.remove("digits.onnx")
    assert report("run", "--input", SEVEN, "--top", 1)["outputs"][0]["top"][0][0]["index"] == 7


def test_a_model_can_come_from_standard_input():
    with open(DIGITS, "rb") as file:
        assert "probabilities" in onnxkit("run", "-", "--input", SEVEN, stdin=file).stdout


@pytest.mark.parametrize(
    "flags", [["b=one.npy", "a=five.npy"], ["b.npy", "five.npy"], ["five.npy", "one.npy"]]
)
def test_inputs_bind_by_name_stem_or_position(flags):
    save_model(SUBTRACT)
    for name, value in {"one": 1, "b": 1, "five": 5}.items():
        np.save(name, np.float32([value]))
    onnxkit("run", *(f"--input={flag}" for flag in flags), "-o", "out/")
    assert np.load("out/y.npy") == 4


def test_wrong_bindings_are_refused():
    save_model(SUBTRACT)
    np.save("a", random(2))
    assert "given twice" in refusal("run", "-i", "a.npy", "-i", "a=a.npy")
    assert "the inputs are 'a', 'b'" in refusal("run", "-i", "c=a.npy")
    assert "holds only one" in refusal("run", "-i", "a.npy", "-i", "b=a.npy", "-o", "y.npy")


@pytest.mark.parametrize("values", [[1.5], [300], [-1]])
def test_a_conversion_that_changes_an_integer_is_refused(values):
    save_model("g (uint8[n] x) => (uint8[n] y) { y = Identity(x) }")
    np.save("x", values)
    assert "cannot represent" in refusal("run", "-i", "x.npy")


def test_strings_go_through_numpy_files():
    save_model("g (string[n] x) => (string[n] y) { y = StringConcat(x, x) }")
    assert run("model.onnx", x=np.array(["é", "", "猫🐈"]))[0].tolist() == ["éé", "", "猫🐈猫🐈"]


def test_unsupported_operators_are_listed_but_still_inspect_and_draw():
    save_model("g (float x) => (float y) { a = my.One(x) b = my.One(a) y = my.Two(b) }")
    assert "my::One (2 nodes), my::Two (1 node)" in refusal("run")
    assert report("inspect")["unsupported"] == ["my::One", "my::Two"]
    assert "my::Two" in onnxkit("dot").stdout


def test_an_inner_tensor_survives_fusion_and_a_typo_gets_its_name():
    w, x = random(4, 16), random(2, 4)
    save_model("g (float[2,4] x) => (y) { product = MatMul(x, w) y = Relu(product) }", w=w)
    np.testing.assert_allclose(run("model.onnx", "--tensor", "product", x=x)[0], x @ w, atol=1e-5)
    assert "did you mean 'product'?" in refusal("run", "--tensor", "prodcut")


def test_einsum_of_three_operands_runs_and_counts_both_products():
    a, b, c = random(2, 3), random(3, 4), random(4, 5)
    text = 'g (float[2,3] a) => (y) { y = Einsum <equation="ij,jk,kl->il"> (a, b, c) }'
    save_model(text, b=b, c=c)
    np.testing.assert_allclose(run("model.onnx", a=a)[0], a @ b @ c, atol=1e-5)
    assert report("inspect")["macs"] == 2 * 3 * 4 + 2 * 4 * 5


def test_resize_takes_sizes_when_its_scales_turn_out_empty():
    text = "g (float[2] x, float[n] scales) => (y) { y = Resize(x, , scales, sizes) }"
    save_model(text, sizes=np.int64([4]))
    assert run("model.onnx", x=np.float32([1, 2]), scales=np.float32([]))[0].tolist() == [
        1,
        1,
        2,
        2,
    ]


def test_a_layer_norm_from_before_its_opset_runs_but_is_flagged():
    x = random(2, 4)
    text = "g (float[2,4] x) => (y) { y = LayerNormalization <epsilon=0.0> (x, s) }"
    save_model(text, opset=13, s=np.ones(4, np.float32))
    expected = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    np.testing.assert_allclose(run("model.onnx", x=x)[0], expected, atol=1e-5)
    assert "does not exist yet in opset 13" in onnxkit("check", status=1).stdout


def test_test_passes_quietly_and_fails_on_another_result():
    data = Path("case/test_data_set_0")
    data.mkdir(parents=True)
    save_model(SUBTRACT, "case/model.onnx")
    for name, value in {"input_0": 5, "input_1": 2, "output_0": 3, "output_1": -5}.items():
        onnx.save_tensor(numpy_helper.from_array(np.float32([value])), data / f"{name}.pb")
    assert onnxkit("test", "case").stderr == ""
    shutil.copy(data / "output_0.pb", data / "output_1.pb")
    assert "'z'" in onnxkit("test", "case", status=1).stdout


def test_each_goes_on_past_a_bad_file():
    Path("in").mkdir()
    shutil.copy(SEVEN, "in/a.npy")
    Path("in/b.npy").write_bytes(b"")
    shutil.copy(SEVEN, "in/c.npy")
    assert "in/b.npy" in refusal("run", DIGITS, "--each", "in", "-o", "out")
    assert sorted(os.listdir("out")) == ["a.npy", "c.npy"]
    assert np.load("out/c.npy").argmax() == 7


def test_find_nan_passes_a_mask_and_names_the_origin():
    text = "g (float[2] x) => (y) { a = Add(x, mask) b = Softmax(a) c = Sqrt(x) y = Mul(b, c) }"
    save_model(text, mask=np.float32([0, -np.inf]))
    np.save("x", np.float32([1, 1]))
    assert report("run", "-i", "x.npy", "--find-nan")["non_finite"] == []
    np.save("x", np.float32([-1, 1]))
    assert report("run", "-i", "x.npy", "--find-nan", status=1)["non_finite"][0]["path"] == [
        "c",
        "y",
    ]


def test_bench_times_the_runs_and_profiles_them():
    result = report("bench", DIGITS, "--runs", 7, "--threads", 2, "--profile")
    assert (result["runs"], result["threads"]) == (7, 2)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p95_ms"]
    assert sum(row["share"] for row in result["operators"]) == pytest.approx(1)


@pytest.mark.parametrize(
    "words",
    [[], ["walk"], ["run", "--threads", "-1"], ["simplify", DIGITS], ["run", "--backend=x"]],
)
def test_a_wrong_command_line_exits_with_2(words):
    assert "--help" in onnxkit(*words, status=2).stderr


def test_a_refusal_is_json_too():
    assert "no such file" in report("inspect", "absent.onnx", status=1)["error"]
