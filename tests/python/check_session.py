"""onnxkit.InferenceSession beside ONNX Runtime's."""

import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxkit
import onnxruntime
import pytest
from support import DIGITS, SEVEN, random, save_model

X = random(2, 3)
ENDLESS = """g (float[2,3] x) => (y) <bool go = {1}> { y = Loop<body = b (int64 i, bool c,
    float[2,3] s) => (bool d, float[2,3] t) { d = Identity(c) t = Neg(s) }>("", go, x) }"""


def model_of(text, **weights):
    model = save_model(text, **weights)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return model.SerializeToString()


def unary(kind, op="Identity"):
    return f"g ({kind} x) => ({kind} y) {{ y = {op}(x) }}"


CASES = {
    "transposed": (unary("float[rows,?]", "Neg"), X.T),
    "strided": (unary("double[2,2]", "Neg"), np.float64(X)[:, ::2]),
    "unaligned": (
        unary("float[6]", "Neg"),
        np.frombuffer(b"." + X.tobytes(), np.float32, offset=1),
    ),
    "scalar": (unary("int64", "Neg"), np.array(3)),
    "list": (unary("float[2,2]", "Neg"), [[1, 2], [3.5, 4]]),
    "empty": (unary("float[n,3]", "Neg"), X[:0]),
    "half": (unary("float16[2,3]"), np.float16(X)),
    "bool": (unary("bool[2,3]", "Not"), X > 0),
    "strings": (unary("string[1,2]"), np.array([["é", ""]])),
    "string objects": (unary("string[n]"), np.array(["ab", "c"], object)),
    "sequence": (unary("seq(float[n,3])"), [X, X[:1]]),
    "optional": ("g (optional(float[2,3]) x) => (bool y) { y = OptionalHasElement(x) }", X),
    "map": (
        """g (map(string, float) x) => (float[1,2] y)
           { y = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b"]>(x) }""",
        {"b": 2.0},
    ),
    "maps": (
        """g (float[2,3] x) => (seq(map(int64, float)) y)
           { y = ai.onnx.ml.ZipMap<classlabels_int64s=[4, 5, 6]>(x) }""",
        X,
    ),
}


def described(value):
    if isinstance(value, list):
        return [described(item) for item in value]
    return (value.dtype, value.shape, value.tolist()) if isinstance(value, np.ndarray) else value


def ports(session):
    every = session.get_inputs() + session.get_outputs() + session.get_overridable_initializers()
    return [(port.name, port.type, port.shape) for port in every]


@pytest.mark.parametrize("name", CASES)
def test_values_and_ports_are_those_of_onnx_runtime(name):
    text, x = CASES[name]
    ours, theirs = (runtime.InferenceSession(model_of(text)) for runtime in (onnxkit, onnxruntime))
    assert described(ours.run(None, {"x": x})) == described(theirs.run(None, {"x": x}))
    if name != "optional":
        assert ports(ours) == ports(theirs)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "int4"])
def test_narrow_types_are_those_of_ml_dtypes(name):
    kind = name.replace("_", "")
    text = f"g ({kind}[3] x) => (y, z) {{ y = Cast<to=1>(x) z = Identity(x) }}"
    x = np.array([-2, 0, 3]).astype(getattr(ml_dtypes, name))
    y, z = onnxkit.InferenceSession(model_of(text)).run(None, {"x": x})
    assert y.tolist() == [-2, 0, 3]
    assert described(z) == described(x)


def test_an_ordinary_script():
    model = onnx.load(DIGITS)
    model.model_version = 3
    onnx.save(model, "m.onnx")

    def script(runtime):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = runtime.InferenceSession("m.onnx", options, providers=["CPUExecutionProvider"])
        about = session.get_modelmeta()
        (y,) = session.run([session.get_outputs()[0].name], {"image": np.load(SEVEN)})
        return ports(session), about.producer_name, about.graph_name, about.version, y.argmax()

    assert script(onnxkit) == script(onnxruntime)
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        onnxkit.InferenceSession(DIGITS, providers=[("CUDAExecutionProvider", {})])


@pytest.mark.parametrize(
    ("names", "feed", "cause"),
    [
        (None, {}, "'x'"),
        (None, {"x": X, "z": X}, "'z'"),
        (None, {"x": np.float64(X)}, "'x' needs float32"),
        (None, {"x": X.T}, r"'x' needs float32\[2,3\]"),
        (None, {"x": "words"}, "'x'"),
        (["yy"], {"x": X}, "'yy'"),
    ],
)
def test_a_wrong_input_is_named(names, feed, cause):
    with pytest.raises(onnxkit.InvalidInput, match=cause):
        onnxkit.InferenceSession(model_of(unary("float[2,3]"))).run(names, feed)


def test_failures_to_load_have_their_kind():
    for source, kind in [
        ("missing.onnx", onnxkit.FileError),
        (b"junk", onnxkit.InvalidModel),
        (model_of(unary("float[2]", "my.Magic")), onnxkit.Unsupported),
    ]:
        with pytest.raises(kind):
            onnxkit.InferenceSession(source)


def test_results_outlast_other_runs_the_input_and_the_session():
    session = onnxkit.InferenceSession(model_of(unary("float[2,3]")))
    inputs = [X + k for k in range(64)]
    results = list(ThreadPoolExecutor(4).map(lambda x: session.run(None, {"x": x})[0], inputs))
    for x in inputs:
        x.fill(0)
    session = None
    np.testing.assert_array_equal(results, [X + k for k in range(64)])


def test_another_thread_runs_meanwhile_and_ends_the_run():
    options = onnxkit.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(onnxkit.Error, match="terminate"):
        onnxkit.InferenceSession(model_of(ENDLESS)).run(None, {"x": X}, options)
