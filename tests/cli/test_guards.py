"""What a rewrite relies on is checked, stored or said."""

from pathlib import Path

import numpy as np
from support import ROOT, evaluate, onnxkit, random, refusal, report, run, save_model

SHUFFLE = """g (float[batch,4,2] x) => (y) <int64[4] split = {1,2,2,2}, int64[3] back = {-1,4,2}> {
    a = Reshape(x, split) b = Transpose <perm=[0,2,1,3]> (a) y = Reshape(b, back) }"""
FLATTEN = """g (float[batch,4] x) => (y) <int64[3] one = {1,2,2}, int64[1] flat = {-1}> {
    a = Reshape(x, one) b = Reshape(a, flat) y = Neg(b) }"""
SHARED = "g (float[n] a, float[n] b) => (y) { s = Shape(b) y = Expand(a, s) }"


def test_a_native_file_names_the_original_node_and_size():
    save_model(FLATTEN)
    onnxkit("convert")
    np.save("x", random(3, 4))
    for flags in ([], ["--backend", "reference"], ["--dim", "batch=3"]):
        message = refusal("run", "model.okm", "-i", "x.npy", *flags)
        assert "Reshape node that makes 'a'" in message and "is 3" in message
    x = random(1, 4)
    np.testing.assert_array_equal(run("model.okm", x=x)[0], -x[0])


def test_guards_last_through_further_rewrites():
    save_model(FLATTEN)
    onnxkit("convert")
    np.save("x", random(3, 4))
    for command in (["convert", "--opset", 22], ["simplify"], ["extract", "--to", "y"]):
        onnxkit(command[0], "model.okm", *command[1:], "-o", "next.okm")
        assert "batch is 3" in refusal("run", "next.okm", "-i", "x.npy")


def test_the_guards_of_format_version_2_still_hold():
    file = ROOT / "tests/cases/okm/v2-guards.okm"
    np.save("ids", np.zeros((3, 2), np.int64))
    assert "batch is 3" in refusal("run", file, "-i", "ids.npy")


def test_a_file_without_guards_gets_a_note_and_no_warning():
    save_model(FLATTEN.replace("{1,2,2}", "{-1,2,4}"))
    for command in (["simplify", "-o", "simple.onnx"], ["codegen", "-o", "source"]):
        notes = onnxkit(command[0], "model.onnx", *command[1:], "--strict").stderr
        assert "assumes" in notes and "needs 8 * (batch // 2) = 4 * batch" in notes


def test_sizes_that_share_a_name_may_differ():
    save_model(SHARED)
    onnxkit("convert")
    for model in ("model.onnx", "model.okm"):
        result = run(model, a=np.float32([7]), b=random(3))[0]
        np.testing.assert_array_equal(result, [7, 7, 7])
    assert "shared name 'n'" in onnxkit("simplify", "model.onnx", "-o", "simple.onnx").stderr


def test_placeholders_name_unrelated_sizes():
    for word in ("None", "?", "", "-1"):
        model = save_model("g (float[a,b] x) => (y) { y = Transpose(x) }")
        for size in model.graph.input[0].type.tensor_type.shape.dim:
            size.dim_param = word
        Path("model.onnx").write_bytes(model.SerializeToString())
        assert report("inspect", "--input-shape", "2,5")["outputs"][0]["shape"] == [5, 2]


def test_a_batch_that_is_open_in_name_only_is_reported():
    save_model(SHUFFLE)
    assert "'batch' is declared open" in report("check")["problems"][0]["message"]
    done = onnxkit("simplify", "-o", "simple.onnx")
    assert "fixes it at 1" in done.stderr and "Not verified at batch=2" in done.stdout
    result = report("simplify", "model.onnx", "-o", "simple.onnx")
    assert result["unverified_sizes"][0]["sizes"] == {"batch": 2}


def test_such_a_batch_opens_on_request():
    save_model(SHUFFLE)
    x = random(3, 4, 2)
    expected = np.concatenate([evaluate("model.onnx", x=row[None])[0] for row in x])
    for flags in (["--input-shape", "n,4,2"], ["--input-shape", "3,4,2"]):
        onnxkit("simplify", "model.onnx", "-o", "open.onnx", *flags)
        np.testing.assert_array_equal(evaluate("open.onnx", x=x)[0], expected)


def test_a_batch_whose_rows_mix_stays_closed():
    save_model("""g (float[n,4] x) => (y) <int64[2] two = {2,4}> {
        a = Reshape(x, two) y = Softmax <axis=0> (a) }""")
    np.save("x", random(3, 4))
    assert "Reshape" in refusal("run", "-i", "x.npy", "--dim", "n=3")
    message = refusal("run", "-i", "x.npy", "--input-shape", "3,4")
    assert "cannot be opened" in message and "mixes the rows" in message


def test_a_native_file_cannot_be_fixed_at_sizes_that_its_original_refuses():
    save_model(FLATTEN.replace("{1,2,2}", "{-1,2,4}"))
    onnxkit("convert")
    for command in (["check"], ["convert", "-o", "fixed.onnx"]):
        assert "is 3" in refusal(command[0], "model.okm", *command[1:], "--dim", "batch=3")
        onnxkit(command[0], "model.okm", *command[1:], "--dim", "batch=4")


def test_a_name_that_cannot_be_right_is_no_obstacle():
    save_model("""g (float[n] past, float[1] new, float[n] mask) => (y) {
        all = Concat <axis=0> (past, new) y = MatMul(all, mask) }""")
    onnxkit("convert")
    onnxkit("simplify", "model.onnx", "-o", "simple.onnx")
    past, new, mask = random(3), random(1), random(4)
    for model in ("model.onnx", "model.okm", "simple.onnx"):
        result = run(model, past=past, new=new, mask=mask)[0]
        np.testing.assert_allclose(result, np.concatenate([past, new]) @ mask, rtol=1e-5)


def test_the_plan_and_the_profile_name_kernels():
    save_model(
        "g (float[1,32,24,24] x) => (y) { a = Conv(x, w) b = Relu(a) y = LRN <size=3> (b) }",
        w=random(32, 32, 3, 3),
    )
    steps = {step["op"]: step for step in report("inspect", "--plan")["plan"]}
    assert steps["Conv"]["kernel"] == "Convolution<winograd>+Relu"
    assert "no fast kernel" in steps["LRN"]["why_slow"]
    assert "On a slow path" in onnxkit("inspect", "--plan").stdout
    timed = report("bench", "--profile", "--runs", 1, "--precision", "exact")["nodes"]
    assert "Convolution<direct,f32>+Relu" in [node["kernel"] for node in timed]
