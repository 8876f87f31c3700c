from pathlib import Path

import numpy as np
import onnx
import onnxkit
import onnxruntime
import pytest
from support import DIGITS, SEVEN, save_model

FEED = {"image": np.load(SEVEN)}


def digit_by(model):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, FEED)[0].argmax()


def test_reports_are_dictionaries_that_print():
    report = onnxkit.inspect(onnx.load(DIGITS), input_shapes={"image": [2, 1, 8, 8]})
    assert report["outputs"][0]["shape"] == [2, 10]
    assert "Parameters" in str(report)
    assert onnxkit.check(DIGITS).ok
    assert not onnxkit.check(save_model("g (float x) => (y) { y = Add(x) }")).ok


def test_a_model_comes_back_as_a_message_or_a_path():
    model = save_model("g (float[2] x) => (float[2] y) { a = Identity(x) y = Neg(a) }")
    assert [node.op_type for node in onnxkit.simplify(model).graph.node] == ["Neg"]
    old = onnxkit.convert(DIGITS, opset=11)
    assert (old.opset_import[0].version, digit_by(old)) == (11, 7)
    assert onnxkit.convert(old, Path("m.okm")) == Path("m.okm")
    assert onnxkit.InferenceSession("m.okm").run(None, FEED)[0].argmax() == 7
    with pytest.raises(ValueError, match="int3"):
        onnxkit.convert(old, weights="int3")


def test_quantize_takes_samples_from_memory_and_diff_sees_the_loss():
    small = onnxkit.quantize(DIGITS, calibrate=[FEED] * 4)
    assert "QuantizeLinear" in "".join(node.op_type for node in small.graph.node)
    assert digit_by(small) == 7
    assert onnxkit.diff(DIGITS, DIGITS, inputs=FEED)["same"]
    # Both are all but certain of the clear picture.
    assert not onnxkit.diff(DIGITS, small, inputs={"image": FEED["image"] / 8}).ok
