import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
from support import DIGITS, onnxkit, random, refusal, report, save_model

CONV = "g (float[batch,3,8,8] x) => (y) { t = Conv(x, w) y = Relu(t) }"


def save_stack(path="model.onnx", prefix="t", changed=None):
    body = " ".join(
        f"{prefix}m{i} = MatMul({prefix}{i}, {prefix}w{i}) {prefix}{i + 1} = Tanh({prefix}m{i})"
        for i in range(6)
    )
    weights = {f"{prefix}w{i}": random(4, 4, seed=i) + (i == changed) for i in range(6)}
    save_model(
        f"g (float[n,4] x) => (y) {{ {prefix}0 = Neg(x) {body} y = Exp({prefix}6) }}",
        path,
        **weights,
    )


def svg_of(dot):
    done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert not done.stderr
    return ElementTree.fromstring(done.stdout)


def boxes(*flags):
    return len(svg_of(onnxkit("dot", *flags).stdout).findall(".//*[@class='node']"))


def test_inspect_counts_parameters_and_cost():
    save_model(CONV, w=random(5, 3, 3, 3))
    result = report("inspect", "--tensors")
    assert (result["parameters"], result["weight_bytes"], result["macs"]) == (135, 540, None)
    assert result["tensors"][0] == {"name": "t", "dtype": "float32", "shape": ["batch", 5, 6, 6]}
    assert report("inspect", "--dim", "batch=2")["macs"] == 2 * 6 * 6 * 135
    assert "the open sizes are batch" in refusal("inspect", "--dim", "bacth=2")


def test_inspect_needs_the_external_data_only_for_weights():
    onnx.save(
        save_model(CONV, w=random(50, 3, 3, 3)),
        "model.onnx",
        save_as_external_data=True,
        location="w.bin",
    )
    assert report("inspect", "--weights")["weights"][0]["max"] == random(50, 3, 3, 3).max()
    Path("w.bin").unlink()
    assert report("inspect")["parameters"] == 1350
    assert "missing" in refusal("inspect", "--weights")


def test_check_goes_on_past_a_cycle():
    save_model("g (float[2] x) => (b, c) { a = Add(x, b) b = Neg(a) c = Relu <alpha=1.0> (x) }")
    first, second = (problem["message"] for problem in report("check", status=1)["problems"])
    assert "has a cycle" in first
    assert "no attribute 'alpha'" in second


def test_check_lists_every_problem():
    text = """g (float[2] x) => (a, b, c, lost) {
        a = Add(x, w) b = Relu <alpha=1.0> (x) c = my.Thing(x, absent) }"""
    save_model(text, w=np.float32([1, np.nan, 3]))
    found = [(p["severity"], p["message"]) for p in report("check", status=1)["problems"]]
    expected = [
        ("error", "nothing produces its input 'absent'"),
        ("error", "nothing produces the output 'lost'"),
        ("error", "no attribute 'alpha'"),
        ("error", "1 NaN"),
        ("error", "do not broadcast"),
        ("warning", "my::Thing"),
    ]
    assert len(found) == len(expected)
    for (severity, message), (wanted, words) in zip(found, expected, strict=True):
        assert severity == wanted and words in message
    assert report("check", DIGITS)["problems"] == []


def test_dot_folds_a_repeated_block():
    save_stack()
    assert "x6" in onnxkit("dot").stdout
    assert (boxes(), boxes("--expand"), boxes("--around", "t3", "--radius", 1)) == (6, 16, 3)


def test_dot_renders_or_says_how():
    onnxkit("dot", DIGITS, "-o", "m.png")
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    assert "install" in refusal("dot", DIGITS, "-o", "m.svg", env={"PATH": ""})


def test_names_stay_text():
    name = 'a"<b>&\\N\n\x1b[31m'
    model = save_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    onnx.save(model, "model.onnx")
    assert 'a"<b>&\\N\\n\\x1b[31m' in "".join(svg_of(onnxkit("dot").stdout).itertext())
    assert report("inspect")["inputs"][0]["name"] == name
    assert "\x1b" not in onnxkit("inspect", "--nodes").stdout + refusal("run")


def test_diff_matches_renamed_nodes_and_finds_the_divergence():
    save_stack("a.onnx")
    save_stack("b.onnx", prefix="u")
    save_stack("c.onnx", prefix="u", changed=3)
    assert report("diff", "a.onnx", "b.onnx")["same"]
    changes = report("diff", "a.onnx", "c.onnx", status=1)["differences"]
    assert [(change["kind"], change["name"]) for change in changes] == [("weight", "tw3")]
    assert (
        report("diff", "a.onnx", "c.onnx", "--run", status=1)["first_divergence"]["tensor"] == "um3"
    )


def test_every_help_has_an_example():
    commands = re.findall(r"^  ([a-z]+)  ", onnxkit("--help").stdout, re.MULTILINE)
    assert {"inspect", "convert", "run", "dot", "ops"} <= set(commands)
    for command in commands:
        assert f"Example:\n  onnxkit {command}" in onnxkit(command, "--help").stdout
