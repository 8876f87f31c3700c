"""ONNX Runtime's private operators, which are translated into standard ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from private_cases import CASES, Case, Fed
from support import onnxkit, random, refusal, report, run


def save(case, opset=17):
    onnx.save(case.model(opset), "model.onnx")
    return case


def operators_of(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_every_listed_operator_has_a_case():
    listed = {name.split("::")[-1] for name in report("ops")["private_operators"]}
    assert listed == {case.op for case in CASES.values()} - {"LayerNormalization"}


# Several standard operators are spelled differently in these two.
@pytest.mark.parametrize("opset", [11, 23])
@pytest.mark.parametrize("name", CASES)
def test_it_runs_and_converts(name, opset):
    case = save(CASES[name], opset)
    # By default such a product may round its activations to 8 bits.
    flags = ["--precision", "exact"] if case.op == "MatMulNBits" else []
    case.check(run("model.onnx", *flags, **case.feed))
    # Converting also holds the fast path against the plain one.
    onnxkit("convert", "model.onnx", "--strict")
    case.check(run("model.okm", *flags, **case.feed))
    onnxkit("convert", "model.onnx", "--standard", "-o", "standard.onnx")
    standard = onnx.load("standard.onnx")
    onnx.checker.check_model(standard, full_check=True)
    assert [entry.domain for entry in standard.opset_import] == [""]
    case.check(run("standard.onnx", "--backend", "reference", **case.feed))


@pytest.mark.parametrize("opset", [11, 23])
@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("Attention-scale", ["Product<f32,f32>+bias", "Attention"]),
        ("MultiHeadAttention-cross", ["Attention"]),
        ("SkipLayerNormalization-shared_skip", ["Formula<Add>", "Rows<layer norm>"]),
        ("SimplifiedLayerNormalization-plain", ["Rows<rms norm>"]),
        ("RotaryEmbedding-flat", ["plain"] * 4 + ["Rotary<halves>"]),
        ("BiasGelu-plain", ["Formula<Add,Gelu>"]),
    ],
)
def test_the_parts_fuse_again(name, kernels, opset):
    save(CASES[name], opset)
    assert [step["kernel"] for step in report("inspect", "model.onnx", "--plan")["plan"]] == kernels


@pytest.mark.parametrize(
    ("name", "rotary"),
    [
        ("GroupQueryAttention-padded_token", ["Rotary<halves>"] * 2),
        ("GroupQueryAttention-interleaved", ["Rotary<pairs>"] * 2),
        ("GroupQueryAttention-partial", ["Rotary<halves>"] * 2),
        ("GroupQueryAttention-buffer", ["Rotary<halves>"] * 2),
        ("GroupQueryAttention-window", []),
        ("GroupQueryAttention-soft_cap", []),
        ("MultiHeadAttention-past", []),
    ],
)
def test_attention_with_a_past_reads_its_cache_in_place(name, rotary):
    save(CASES[name])
    onnxkit("convert", "model.onnx")
    for path in ("model.onnx", "model.okm"):
        kernels = [step["kernel"] for step in report("inspect", path, "--plan")["plan"]]
        fused = [kernel for kernel in kernels if kernel.startswith(("Rotary", "Append", "Att"))]
        assert fused == [*rotary, "Append", "Append", "Attention<in place>"]


def test_it_is_counted_and_simplify_keeps_it():
    save(CASES["Attention-ends"])
    assert report("inspect", "model.onnx")["macs"] == 2 * 3 * 6 * 24 + 2 * (2 * 3 * 3 * 8)
    assert report("simplify", "model.onnx", "-o", "simple.onnx")["verified"]
    assert operators_of("simple.onnx") == ["Attention"]


def test_a_long_chain_of_unnamed_nodes():
    case = CASES["QuickGelu-swish"]
    model, x = case.model(17), np.abs(case.feed["x0"]) + 5
    names = ["x0", *(f"t{i}" for i in range(199)), "y0"]
    del model.graph.node[:]
    y = x
    for i in range(200):
        node = helper.make_node("QuickGelu", [names[i]], [names[i + 1]], domain="com.microsoft")
        model.graph.node.append(node)
        y = y / (1 + np.exp(-1.702 * y))
    onnx.save(model, "model.onnx")
    np.testing.assert_allclose(run("model.onnx", x0=x)[0], y, rtol=1e-4)
    onnxkit("convert", "model.onnx", "--standard", "-o", "standard.onnx")
    assert not any(node.name for node in onnx.load("standard.onnx").graph.node)


def without_ranks(model):
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")


def in_a_branch(model):
    node = model.graph.node.pop()
    node.output[0] = "inner"
    body = helper.make_graph([node], "body", [], [helper.make_empty_tensor_value_info("inner")])
    model.graph.node.append(
        helper.make_node("If", ["yes"], ["y0"], then_branch=body, else_branch=body)
    )
    model.graph.initializer.append(numpy_helper.from_array(np.array(True), "yes"))


def in_a_function(model):
    node = model.graph.node.pop()
    given = [name for name in node.input if name]
    model.functions.append(
        helper.make_function("my", "F", given, ["y0"], [node], model.opset_import)
    )
    model.graph.node.append(helper.make_node("F", given, ["y0"], domain="my"))
    model.opset_import.append(helper.make_opsetid("my", 1))


@pytest.mark.parametrize("change", [without_ranks, in_a_branch, in_a_function])
@pytest.mark.parametrize("name", ["Attention-ends", "MatMulNBits-4", "GatherBlockQuantized-4"])
def test_it_runs_wherever_it_stands(name, change):
    case = CASES[name]
    model = case.model(17)
    change(model)
    onnx.save(model, "model.onnx")
    onnxkit("convert", "model.onnx")
    for path in ("model.onnx", "model.okm"):
        case.check(run(path, "--precision", "exact", **case.feed))


def test_a_table_may_be_the_reshaped_weight_of_a_product():
    case = CASES["GatherBlockQuantized-4"]
    model, table = case.model(21), case.operands[0]
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(table.reshape(5, 3, -1), "blocks"))
    model.graph.initializer.append(numpy_helper.from_array(np.int64(table.shape), "rows"))
    model.graph.node.insert(0, helper.make_node("Reshape", ["blocks", "rows"], ["x0"]))
    onnx.save(model, "model.onnx")
    onnxkit("convert", "model.onnx")
    for path in ("model.onnx", "model.okm"):
        case.check(run(path, **case.feed))


def test_a_mask_of_open_length_must_have_one_end_for_each_sequence():
    case = CASES["Attention-ends"]
    model = case.model(17)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "ends"
    onnx.save(model, "model.onnx")
    case.check(run("model.onnx", **case.feed))
    np.savez("bad.npz", x0=case.feed["x0"][:1], x3=case.feed["x3"])
    assert "Reshape" in refusal("run", "model.onnx", "--input", "bad.npz")


@pytest.mark.parametrize(
    ("name", "feed"),
    [
        ("GroupQueryAttention-padded_token", {"x5": np.int32([6, 2])}),
        ("GroupQueryAttention-padded_token", {"x5": np.int32([5, -1])}),
        ("GroupQueryAttention-no_past", {"x5": np.int32([3, 2])}),
        ("GroupQueryAttention-positions", {"x9": np.int64([[3, -1]])}),
        ("RotaryEmbedding-interleaved", {"x1": np.int64([7])}),
        ("RotaryEmbedding-interleaved", {"x1": np.int64([-1])}),
    ],
)
def test_a_position_outside_the_cache_or_the_tables_is_refused(name, feed):
    np.savez("bad.npz", **save(CASES[name]).feed | feed)
    assert "out of range" in refusal("run", "model.onnx", "--input", "bad.npz")


@pytest.mark.parametrize("opset", [17, 21])
def test_a_native_file_keeps_four_bits(opset):
    table = np.random.default_rng(0).integers(0, 256, (512, 16, 16), np.uint8)
    operands = [Fed(random(1, 512)), table, random(512, 16)]
    save(
        Case("MatMulNBits", operands, [random(1, 512)], {"K": 512, "N": 512, "block_size": 32}),
        opset,
    )
    onnxkit("convert", "model.onnx")
    assert Path("model.okm").stat().st_size < 1.1 * Path("model.onnx").stat().st_size


def changed(name, *operands, **attributes):
    case = CASES[name]
    return replace(
        case, operands=[*case.operands, *operands], attributes=case.attributes | attributes
    )


@pytest.mark.parametrize(
    ("case", "why"),
    [
        (replace(CASES["Gelu-plain"], op="PagedAttention"), "PagedAttention"),
        (changed("Gelu-plain", novel=1), "the attribute 'novel' is not supported"),
        (changed("Gelu-plain", random(8)), "input 1 is not supported"),
        (changed("Attention-scale", do_rotary=1), "do_rotary is not supported"),
        (changed("Attention-scale", num_heads=3), "3 heads cannot share a width of 8"),
        (changed("Attention-scale", np.ones((2, 1, 3, 3), np.int32)), "a mask of rank 4"),
        (changed("MultiHeadAttention-cross", unidirectional=1), "as many keys as queries"),
        (changed("GroupQueryAttention-window", sliding_window_cache=1), "sliding_window_cache"),
        (changed("GroupQueryAttention-window", k_quant_type="PER_TENSOR"), "a quantised cache"),
        (changed("GroupQueryAttention-window", kv_num_heads=3), "4 heads do not share 3 evenly"),
        (changed("GroupQueryAttention-window", None, None, random(32)), "input 14"),
        (changed("RotaryEmbedding-flat", is_packed_batching=1), "is_packed_batching"),
        (changed("FusedGemm-leaky", activation="ScaledTanh"), "'ScaledTanh' is not supported"),
        (changed("MatMulNBits-4", random(5, 3)), "zero points that are floats"),
        (changed("MatMulNBits-4", None, np.zeros(40, np.int32)), "g_idx"),
        (changed("MatMulNBits-4", N=6), "does not hold"),
        (changed("GatherBlockQuantized-INT4", gather_axis=1), "only for rows"),
    ],
)
def test_another_form_is_refused_by_name_but_can_be_simplified_around(case, why):
    save(case)
    np.savez("inputs.npz", **case.feed)
    for command in (["run", "--input", "inputs.npz"], ["convert", "--standard", "-o", "out.onnx"]):
        message = refusal(*command, "model.onnx")
        assert f"com.microsoft::{case.op}" in message and why in message
    assert report("inspect", "model.onnx")["unsupported"] == [f"com.microsoft::{case.op}"]
    onnxkit("simplify", "model.onnx", "-o", "simple.onnx")
    assert operators_of("simple.onnx") == [case.op]


def test_standard_raises_the_opset_only_where_it_must_and_can():
    standard = ["convert", "model.onnx", "--standard", "-o", "standard.onnx"]
    for name, opset in (("Attention-ends", 12), ("MatMulNBits-4", 21)):
        save(CASES[name], 12)
        onnxkit(*standard)
        assert report("inspect", "standard.onnx")["opsets"] == {"ai.onnx": opset}
    assert "needs opset 21" in refusal(*standard, "--opset", 17)

    model = CASES["MatMulNBits-4"].model(10)
    model.graph.node.append(helper.make_node("Resize", ["x0", "twice"], ["large"]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 1, 2]), "twice"))
    model.graph.output.append(helper.make_tensor_value_info("large", 1, [2, 3, 80]))
    onnx.save(model, "model.onnx")
    onnxkit(*standard)
    assert report("inspect", "standard.onnx")["opsets"] == {"ai.onnx": 21}
    feed = CASES["MatMulNBits-4"].feed
    np.testing.assert_array_equal(run("standard.onnx", **feed)[-1], feed["x0"].repeat(2, 2))
