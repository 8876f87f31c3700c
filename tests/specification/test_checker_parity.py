"""Seeded damage to ONNX's node tests: what its full checker finds, `check --strict` must find."""

import os
import random
import subprocess
from pathlib import Path

import onnx
import pytest
from onnx import helper
from support import ONNXKIT, onnxkit, save_model

CASES = sorted(Path(os.environ["ONNXKIT_JUDGES"], "node").iterdir())
STRIDE = int(os.environ.get("ONNXKIT_STRIDE", 9))


def retype(port, dice):
    port.type.tensor_type.elem_type = dice.randrange(1, 17)


def leave_out(names, dice):
    names[dice.choice(range(len(names)))] = ""


def change_attribute(node, dice, value):
    attribute = dice.choice(node.attribute)
    attribute.CopyFrom(helper.make_attribute(attribute.name, value))


def swap_nodes(graph):
    nodes = list(graph.node)[::-1]
    graph.ClearField("node")
    graph.node.extend(nodes)


DAMAGE = {
    "input type": lambda m, g, n, d: retype(d.choice(g.input), d),
    "output type": lambda m, g, n, d: retype(d.choice(g.output), d),
    "output rank": lambda m, g, n, d: d.choice(g.output).type.tensor_type.shape.dim.add(),
    "input rank": lambda m, g, n, d: d.choice(g.input).type.tensor_type.shape.dim.pop(),
    "output size": lambda m, g, n, d: setattr(
        d.choice(d.choice(g.output).type.tensor_type.shape.dim), "dim_value", 77
    ),
    "no type": lambda m, g, n, d: d.choice(g.input).ClearField("type"),
    "no shape": lambda m, g, n, d: d.choice(g.output).type.tensor_type.ClearField("shape"),
    "input left out": lambda m, g, n, d: leave_out(n.input, d),
    "output left out": lambda m, g, n, d: leave_out(n.output, d),
    "input dropped": lambda m, g, n, d: n.input.pop(),
    "input added": lambda m, g, n, d: n.input.append(n.input[0]),
    "output added": lambda m, g, n, d: n.output.append("more"),
    "unknown input": lambda m, g, n, d: n.input.__setitem__(0, "nowhere"),
    "name made twice": lambda m, g, n, d: g.node.append(n),
    "attribute dropped": lambda m, g, n, d: n.attribute.pop(),
    "attribute twice": lambda m, g, n, d: n.attribute.append(n.attribute[0]),
    "unknown attribute": lambda m, g, n, d: n.attribute.append(helper.make_attribute("odd", 1)),
    "attribute kind": lambda m, g, n, d: change_attribute(n, d, d.choice(["a", 0.5, [1], 1])),
    "attribute value": lambda m, g, n, d: change_attribute(n, d, d.choice([99, -99])),
    "old opset": lambda m, g, n, d: setattr(m.opset_import[0], "version", d.randrange(1, 29)),
    "no opset": lambda m, g, n, d: m.ClearField("opset_import"),
    "no IR version": lambda m, g, n, d: m.ClearField("ir_version"),
    "no graph name": lambda m, g, n, d: g.ClearField("name"),
    "order": lambda m, g, n, d: swap_nodes(g),
}


def complaint(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return str(error)
    return None


def strict_check(model):
    command = [ONNXKIT, "check", "--strict", "-"]
    done = subprocess.run(command, input=model.SerializeToString(), capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done


@pytest.mark.parametrize("kind", DAMAGE)
def test_nothing_gets_past_that_onnx_finds(kind):
    dice, found, missed = random.Random(kind), 0, []
    for case in dice.sample(CASES, len(CASES)):
        model = onnx.load(case / "model.onnx")
        try:
            DAMAGE[kind](model, model.graph, dice.choice(model.graph.node), dice)
        except IndexError:
            continue  # The case lacks what was to be damaged.
        if why := complaint(model):
            found += 1
            if strict_check(model).returncode == 0:
                missed.append(f"{case.name}: {why[:200]}")
        if found == 200 // STRIDE:
            break
    assert found > 0
    assert not missed, "\n".join(missed)


def test_undamaged_cases_pass():
    models = {case.name: onnx.load(case / "model.onnx") for case in CASES[::STRIDE]}
    checks = {name: strict_check(model) for name, model in models.items() if not complaint(model)}
    faults = [f"{name}: {done.stdout[:200]}" for name, done in checks.items() if done.returncode]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "kind", ["output type", "output rank", "no shape", "no graph name", "order", "no IR version"]
)
def test_simplify_repairs_what_has_one_sure_repair(kind):
    model = save_model("g (float[2] x) => (float[2] y) { a = Exp(x) y = Neg(a) }")
    DAMAGE[kind](model, model.graph, model.graph.node[0], random.Random(1))
    assert complaint(model)
    onnx.save(model, "model.onnx")
    onnxkit("simplify", "model.onnx", "-o", "mended.onnx")
    assert not complaint(onnx.load("mended.onnx"))


def test_a_loop_keeps_the_type_of_a_value_that_starts_as_an_optional():
    onnxkit("simplify", CASES[0].parent / "test_loop16_seq_none/model.onnx", "-o", "out.onnx")
    assert onnx.load("out.onnx").graph.output[0].type.HasField("sequence_type")
