"""Valid files in rarer forms. ONNX's own package writes or reads each."""

import gzip
import hashlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import evaluate, onnxkit, random, refusal, run, save_model

X, W = random(2, 32), random(32, 32, seed=1)


def product():
    text = "g (float[2,32] x) => (float[2,32] y) { m = MatMul(x, w) y = Add(m, b) }"
    return save_model(text, w=W, b=W[0])


def expect_product(path):
    np.testing.assert_allclose(run(path, x=X)[0], X @ W + W[0], atol=1e-4)


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("form", ["onnxtxt", "json", "textproto"])
def test_text_holds_every_bit(form):
    product()
    onnxkit("convert", "model.onnx", "--no-simplify", "-o", f"m.{form}")
    weights = {t.name: numpy_helper.to_array(t) for t in onnx.load(f"m.{form}").graph.initializer}
    np.testing.assert_array_equal(weights["w"], W)
    text = Path(f"m.{form}").read_text()
    Path("marked").write_text(text, encoding="utf-8-sig")
    expect_product("marked")
    Path("wide").write_text(text, encoding="utf-16")
    assert "UTF-16" in refusal("inspect", "wide")


def test_small_tensors_stay_inside_when_weights_move_out():
    product()
    onnxkit("convert", "model.onnx", "--no-simplify", "--external-data", "-o", "out.onnx")
    tensors = onnx.load("out.onnx", load_external_data=False).graph.initializer
    assert {t.name: bool(t.external_data) for t in tensors} == {"w": True, "b": False}
    np.testing.assert_allclose(evaluate("out.onnx", x=X)[0], X @ W + W[0], atol=1e-4)


def test_gzip_of_several_members():
    content = product().SerializeToString()
    Path("m.gz").write_bytes(gzip.compress(content[:100]) + gzip.compress(content[100:]))
    expect_product("m.gz")


def test_a_model_with_the_signature_of_tar():
    model = product()
    model.doc_string = "ustar" * 100
    for padding in range(5):
        model.producer_name = "x" * padding
        onnx.save(model, "m.onnx")
        expect_product("m.onnx")


def test_the_checksum_of_external_data_is_checked():
    onnx.save(product(), "m.onnx", save_as_external_data=True, location="data")
    model, data = onnx.load("m.onnx", load_external_data=False), Path("data").read_bytes()
    entry = model.graph.initializer[0].external_data.add()
    entry.key, entry.value = "checksum", hashlib.sha1(data).hexdigest()
    Path("m.onnx").write_bytes(model.SerializeToString())
    expect_product("m.onnx")
    Path("data").write_bytes(data[:-1] + b"\0")
    assert "checksum" in refusal("run", "m.onnx", "--input", "inputs.npz")


def test_sparse_inputs_and_annotated_tensors_survive():
    model = product()
    model.graph.input.append(helper.make_sparse_tensor_value_info("s", 1, [4]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(0.5), "scale"))
    annotation = model.graph.quantization_annotation.add(tensor_name="x")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    onnx.save(model, "m.onnx")
    onnxkit("simplify", "m.onnx", "--no-verify", "-o", "out.onnx")
    graph = onnx.load("out.onnx").graph
    assert graph.input[1].type.HasField("sparse_tensor_type")
    assert "scale" in [tensor.name for tensor in graph.initializer]
