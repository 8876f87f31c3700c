"""Files that ask for too much, and writes that go wrong."""

import gzip
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import (
    DIGITS,
    ONNXKIT,
    ROOT,
    onnxkit,
    peak_kilobytes,
    random,
    refusal,
    report,
    run,
    save_model,
)


def capped(kind, amount):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


TWO_GIGABYTES = capped(resource.RLIMIT_AS, 2 << 30)
SCALAR = helper.make_tensor_value_info("x", TensorProto.FLOAT, [])


def save_functions(bodies):
    """Function i calls the functions that bodies[i] lists, one after another."""
    functions = "".join(
        f'<domain: "my", opset_import: ["": 21, "my": 1]> F{i} (v0) => (y) {{'
        + " ".join(f"v{k + 1} = my.F{callee}(v{k})" for k, callee in enumerate(callees))
        + f" y = Neg(v{len(callees)}) }}"
        for i, callees in enumerate(bodies)
    )
    save_model("g (float x) => (float y) { y = my.F0(x) }" + functions)


def test_a_terabyte_is_refused_and_not_folded():
    save_model("g () => (y) <int64[2] s = {1000000,1000000}> { y = ConstantOfShape(s) }")
    assert "not enough memory" in refusal("run", **TWO_GIGABYTES)
    assert "unverified" in onnxkit("convert", **TWO_GIGABYTES).stderr
    assert os.path.getsize("model.okm") < 1000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "g () => (y) <int64[2] s = {4611686018427387904,8}> { y = ConstantOfShape(s) }",
            "too many",
        ),
        (f"g (float[{','.join('1' * 65)}] x) => (x) {{}}", "65 axes"),
    ],
)
def test_impossible_sizes_are_refused(text, words):
    save_model(text)
    assert words in refusal("run", **TWO_GIGABYTES)


@pytest.mark.parametrize("command", ["inspect", "run", "convert", "dot"])
@pytest.mark.parametrize(
    ("bodies", "words"),
    [([[0, 0]], "64 deep"), ([[i + 1] * 2 for i in range(40)] + [[]], "expand to more")],
)
def test_runaway_functions_are_refused(command, bodies, words):
    save_functions(bodies)
    assert words in refusal(command, **TWO_GIGABYTES)


def test_deep_nesting_is_refused():
    def field(number, content):
        size, length = len(content), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + content

    graph = b""
    for _ in range(3000):
        graph = field(1, field(5, field(6, graph)))
    Path("model.onnx").write_bytes(b"\x08\x08" + field(7, graph))
    assert "nested too deeply" in refusal("inspect")
    Path("model.onnx").write_text("g () => (y) { y = If(c) <then_branch = " * 100_000)
    assert "nested too deeply" in refusal("inspect")


def test_a_compression_bomb_is_refused():
    Path("model.onnx").write_bytes(gzip.compress(bytes(300 << 20), compresslevel=1))
    assert "unpacks to more than" in refusal("inspect", **TWO_GIGABYTES)


def test_an_endless_loop_times_out_and_is_not_folded():
    save_model(
        "g () => (y) <bool go = {1}, float x = {1}> "
        "{ y = Loop(, go, x) <body = b (i, c, v) => (c, v) {}> }"
    )
    assert "timed out" in refusal("run", "--timeout", 0.2)
    assert report("simplify", "--no-verify", "-o", "out.onnx")["nodes_after"] == 1


@pytest.mark.parametrize("location", ["/etc/hostname", "../secret", "link"])
def test_external_data_stays_in_the_folder(location):
    Path("secret").write_bytes(bytes(4))
    Path("m").mkdir()
    Path("m/link").symlink_to("../secret")
    model = save_model("g () => (y) { y = Neg(w) }", w=np.float32([1]))
    onnx.external_data_helper.set_external_data(
        model.graph.initializer[0], location.replace("/etc/hostname", os.path.abspath("secret"))
    )
    model.graph.initializer[0].ClearField("raw_data")
    Path("m/model.onnx").write_bytes(model.SerializeToString())
    assert "outside the model's folder" in refusal("run", "m/model.onnx")


def test_a_long_chain_goes_through_every_command():
    count = 100_000
    nodes = [
        helper.make_node(("Neg", "Tanh")[i % 2], [f"t{i}" if i else "x"], [f"t{i + 1}"])
        for i in range(count)
    ]
    result = helper.make_tensor_value_info(f"t{count}", TensorProto.FLOAT, [])
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [SCALAR], [result])), "chain.onnx")
    for command in (["inspect"], ["check"], ["dot"], ["simplify", "-o", "out.onnx"], ["convert"]):
        onnxkit(*command, "chain.onnx")
    expected = 1.0
    for _ in range(count // 2):
        expected = np.tanh(-expected)
    assert run("chain.okm", x=np.float32(1))[0] == pytest.approx(expected, rel=1e-2)


def test_a_full_disk_leaves_the_old_output_even_if_it_is_the_input():
    Path("model.onnx").write_bytes(DIGITS.read_bytes())
    assert "cannot write" in refusal(
        "simplify", "-o", "model.onnx", **capped(resource.RLIMIT_FSIZE, 1000)
    )
    assert os.listdir() == ["model.onnx"]
    assert Path("model.onnx").read_bytes() == DIGITS.read_bytes()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_kill_while_writing_leaves_the_old_output(how):
    save_model("g (float[1,4096] x) => (y) { y = MatMul(x, w) }", w=random(4096, 8192))
    Path("model.okm").write_text("old")
    child = subprocess.Popen([ONNXKIT, "convert", "--no-verify", "model.onnx"])
    while "wchar: 0\n" in Path(f"/proc/{child.pid}/io").read_text():
        pass
    child.send_signal(how)
    assert child.wait() == -how
    assert sorted(os.listdir()) == ["model.okm", "model.onnx"]
    assert Path("model.okm").read_text() == "old"


def test_a_closed_pipe_is_quiet_and_a_failed_write_is_not():
    reader, writer = os.pipe()
    os.close(reader)
    options = {"capture_output": False, "stderr": subprocess.PIPE}
    assert onnxkit("dot", DIGITS, stdout=writer, **options).stderr == ""
    with open("out", "w") as file:
        assert "standard output" in refusal(
            "dot", DIGITS, stdout=file, **options, **capped(resource.RLIMIT_FSIZE, 0)
        )


def test_the_walk_through_works():
    script = (ROOT / "docs/guide.md").read_text().split("```sh\n")[1:]
    for file in DIGITS.parent.glob("*.*"):
        Path(file.name).write_bytes(file.read_bytes())
    path = f"{Path(ONNXKIT).parent}:{os.environ['PATH']}"
    assert len(script) > 5
    for block in script:
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", block.split("```")[0]],
            env=os.environ | {"PATH": path},
            check=True,
        )


@pytest.mark.parametrize("length", ["s", "6000"])
@pytest.mark.parametrize("reach", ["is_causal = 1", "left_window_size = 9, right_window_size = 4"])
def test_attention_by_position_builds_no_square_mask(length, reach):
    np.save("q.npy", random(1, 1, 6000, 4))
    peaks = []
    for attributes in ("scale = 0.5", reach):
        body = f"y = Attention <{attributes}> (q, q, q)"
        save_model(f"g (float[1,1,{length},4] q) => (y) {{ {body} }}", opset=25)
        peaks.append(peak_kilobytes("run", "model.onnx", "--input", "q.npy"))
    # Even as bytes, the mask would take 35,000.
    assert peaks[1] < peaks[0] + 10_000


def test_text_that_is_nested_too_deeply_is_refused_as_such():
    body = "y0 = Neg(x)"
    for depth in range(1, 41):
        otherwise = f"else_branch = e () => (z{depth}) {{ z{depth} = Abs(x) }}"
        body = f"y{depth} = If (c) <then_branch = t () => (y{depth - 1}) {{ {body} }}, {otherwise}>"
    header = '<ir_version: 10, opset_import: ["": 21]>'
    Path("deep.onnxtxt").write_text(f"{header} g (bool c, float x) => (float y40) {{ {body} }}")
    assert "nested too deeply" in refusal("inspect", "deep.onnxtxt")


def test_a_field_of_a_later_onnx_does_not_spoil_a_text_file():
    Path("later.onnx").write_bytes(DIGITS.read_bytes() + bytes([0xF8, 0x07, 0x01]))
    onnxkit("convert", "later.onnx", "-o", "later.textproto")
    assert onnx.load("later.textproto").graph.node


def test_what_describes_an_input_is_written_from_memory_that_is_still_held():
    model = save_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.input[0].doc_string = "Long enough for the heap. " * 99
    onnx.save(model, "model.onnx")
    # glibc then overwrites what is freed.
    onnxkit("convert", "model.onnx", "-o", "out.onnx", env=os.environ | {"MALLOC_PERTURB_": "1"})
    assert onnx.load("out.onnx").graph.input[0] == model.graph.input[0]
