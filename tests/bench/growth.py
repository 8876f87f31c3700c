"""Time each command on a model and on one ten times its size, and print a Markdown table.

ONNXKIT=PROGRAM growth.py [KIND...]

Each kind is a shape of model on which a careless loop costs the square of the size. The exit status
is 1 if ten times the size costs more than fifteen times the processor time.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

MOST_GROWTH = 15
ROUNDS = 3
COMMANDS = {
    "run": ["run", "--input", "inputs.npz", "--threads", "1", "-o", "outputs.npz"],
    "simplify": ["simplify", "-o", "out.onnx"],
    "simplify --no-verify": ["simplify", "--no-verify", "-o", "out.onnx"],
    "convert": ["convert", "-o", "out.okm"],
    "inspect": ["inspect"],
    "check": ["check"],
}
OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
RANDOM = np.random.default_rng(1)


def noise(*shape: int) -> NDArray[np.float32]:
    return RANDOM.uniform(-0.2, 0.2, shape).astype(np.float32)


class Model:
    """A graph under construction, with a value for each of its inputs."""

    def __init__(self, prefix: str = "t") -> None:
        self.graph = onnx.GraphProto(name=prefix)
        self.feed: dict[str, NDArray[Any]] = {}
        self.functions: list[onnx.FunctionProto] = []
        self.count = 0

    def name(self) -> str:
        self.count += 1
        return f"{self.graph.name}{self.count}"

    def input(self, value: NDArray[Any], shape: Sequence[int | str]) -> str:
        name, dtype = self.name(), helper.np_dtype_to_tensor_dtype(value.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        self.feed[name] = value
        return name

    def weight(self, value: ArrayLike) -> str:
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return str(self.graph.initializer[-1].name)

    def constant(self, value: ArrayLike) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = self.name()
        self.graph.node.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def output(self, name: str) -> None:
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def save(self, folder: Path) -> None:
        model = helper.make_model(self.graph, opset_imports=OPSETS, functions=self.functions)
        onnx.save(model, folder / "model.onnx")
        np.savez(folder / "inputs.npz", allow_pickle=False, **self.feed)


def alike_weights(m: Model, count: int, differ_at: int) -> None:
    x, common = m.input(noise(2, 1024), ["n", 1024]), noise(1024)
    for index in range(count):
        common[differ_at] = index / count
        x = m.node("Tanh", m.node("Add", x, m.weight(common)))
    m.output(x)


def attributes(m: Model, count: int) -> None:
    x = m.input(noise(2, 4), ["n", 4])
    m.output(m.node("Sum", *(m.node("LeakyRelu", x, alpha=i / count) for i in range(count))))


def concat_chain(m: Model, count: int) -> None:
    step = joined = m.input(noise(2, 1), ["n", 1])
    for _ in range(count):
        step = m.node("Tanh", step)
        joined = m.node("Concat", joined, step, axis=1)
    m.output(joined)


def inputs(m: Model, count: int) -> None:
    # As scikit-learn's exporter writes a table: an input and a needless Cast for each column.
    columns = [m.input(noise(2, 1), ["n", 1]) for _ in range(count)]
    m.output(m.node("Concat", *(m.node("Cast", x, to=TensorProto.FLOAT) for x in columns), axis=1))


def outputs(m: Model, count: int) -> None:
    x = m.input(noise(2, 4), ["n", 4])
    for _ in range(count):
        x = m.node("Tanh", x)
        m.output(m.node("Identity", x))


def functions(m: Model, count: int) -> None:
    x, body = m.input(noise(2, 4), ["n", 4]), [helper.make_node("Tanh", ["x"], ["y"])]
    for name in (f"Block{index}" for index in range(count)):
        m.functions.append(helper.make_function("local", name, ["x"], ["y"], body, OPSETS))
        x = m.node(name, x, domain="local")
    m.output(x)


def appending_loop(m: Model, count: int) -> None:
    x, turns = m.input(noise(64), [64]), m.input(np.array(count), [])
    body = Model("body")
    turn, go_on = body.input(np.array(0), []), body.input(np.array(True), [])
    item = body.node("Add", x, body.node("Cast", turn, to=TensorProto.FLOAT))
    longer = body.node("SequenceInsert", "items", item)
    sequence = partial(helper.make_tensor_sequence_value_info, elem_type=1, shape=[64])
    body.graph.input.append(sequence("items"))
    again = helper.make_tensor_value_info(body.node("Identity", go_on), TensorProto.BOOL, [])
    body.graph.output.extend([again, sequence(longer)])
    items = m.node("Loop", turns, m.weight(True), m.node("SequenceEmpty"), body=body.graph)
    m.output(m.node("ConcatFromSequence", items, axis=0))


class Decoder:
    """Blocks as PyTorch traces them: each size is read from a Shape, each literal is a node."""

    HEADS, DEPTH, WIDTH = 2, 8, 16

    def __init__(self, m: Model, blocks: int) -> None:
        self.m = m
        x = m.input(noise(1, 3, self.WIDTH), ["batch", "sequence", self.WIDTH])
        for _ in range(blocks):
            x = m.node("Add", x, self.attention(self.normalised(x)))
            gate = self.dense(self.normalised(x))
            x = m.node("Add", x, self.dense(m.node("Mul", gate, m.node("Sigmoid", gate))))
        m.output(x)

    def size(self, x: str, axis: int) -> str:
        return self.m.node("Gather", self.m.node("Shape", x), self.m.constant(axis), axis=0)

    def unsqueezed(self, x: str, axis: int = 0) -> str:
        return self.m.node("Unsqueeze", x, self.m.constant([axis]))

    def reshaped(self, x: str, *last: int) -> str:
        sizes = [self.unsqueezed(self.size(x, axis)) for axis in (0, 1)]
        target = self.m.node("Concat", *sizes, self.m.constant(last), axis=0)
        return self.m.node("Reshape", x, target)

    def dense(self, x: str) -> str:
        return self.m.node("MatMul", x, self.m.weight(noise(self.WIDTH, self.WIDTH)))

    def normalised(self, x: str) -> str:
        m = self.m
        mean = m.node("ReduceMean", m.node("Pow", x, m.constant(np.float32(2))), axes=[-1])
        root = m.node("Sqrt", m.node("Add", mean, m.constant(np.float32(1e-5))))
        return m.node("Mul", m.node("Div", x, root), m.weight(1 + noise(self.WIDTH)))

    def heads(self, x: str) -> str:
        split = self.reshaped(self.dense(x), self.HEADS, self.DEPTH)
        return self.m.node("Transpose", split, perm=[0, 2, 1, 3])

    def cached(self, x: str) -> str:
        shape: list[int | str] = ["batch", self.HEADS, "past", self.DEPTH]
        past = self.m.input(noise(1, self.HEADS, 5, self.DEPTH), shape)
        present = self.m.node("Concat", past, self.heads(x), axis=2)
        self.m.output(present)
        return present

    def attention(self, x: str) -> str:
        m = self.m
        query, key, value = self.heads(x), self.cached(x), self.cached(x)
        total = self.size(key, 2)
        rows = m.node("Range", m.node("Sub", total, self.size(query, 2)), total, m.constant(1))
        columns = m.node("Range", m.constant(0), total, m.constant(1))
        is_later = m.node("Greater", columns, self.unsqueezed(rows, 1))
        scores = m.node("MatMul", query, m.node("Transpose", key, perm=[0, 1, 3, 2]))
        scores = m.node("Mul", scores, m.constant(np.float32(self.DEPTH**-0.5)))
        scores = m.node("Where", is_later, m.constant(np.float32(-1e9)), scores)
        mixed = m.node("MatMul", m.node("Softmax", scores, axis=-1), value)
        return self.dense(self.reshaped(m.node("Transpose", mixed, perm=[0, 2, 1, 3]), self.WIDTH))


@dataclass
class Kind:
    build: Callable[[Model, int], object]
    # Large enough that the work outweighs starting the program.
    size: int


KINDS = {
    "weights-differ-in-the-middle": Kind(partial(alike_weights, differ_at=512), size=1000),
    "weights-differ-at-the-end": Kind(partial(alike_weights, differ_at=-1), size=1000),
    "attributes": Kind(attributes, size=2000),
    "concat-chain": Kind(concat_chain, size=1000),
    "inputs": Kind(inputs, size=2000),
    "outputs": Kind(outputs, size=2000),
    "functions": Kind(functions, size=1000),
    "appending-loop": Kind(appending_loop, size=2000),
    "decoder": Kind(Decoder, size=40),
}


def processor_seconds(folder: Path, command: list[str]) -> float:
    arguments = [os.environ["ONNXKIT"], command[0], "model.onnx", "--quiet", *command[1:]]
    child = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(arguments)}")
    return usage.ru_utime + usage.ru_stime


def least_seconds(folder: Path, command: list[str]) -> float:
    # Both sizes get as many tries, or a busy neighbour would count against the larger.
    return min(processor_seconds(folder, command) for _ in range(ROUNDS))


def times_at(kind: Kind, size: int) -> list[float]:
    model = Model()
    kind.build(model, size)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder))
        return [least_seconds(Path(folder), command) for command in COMMANDS.values()]


def main() -> int:
    names = sys.argv[1:] or list(KINDS)
    if not set(names) <= set(KINDS):
        sys.exit(f"the kinds are {', '.join(KINDS)}")
    print("Growth of the processor time for ten times the size, and seconds at the larger size.\n")
    print("| Kind | Larger size |", " | ".join(f"`{name}`" for name in COMMANDS), "|")
    print("| --- |" + " ---: |" * (1 + len(COMMANDS)))
    worst = 0.0
    for name in names:
        kind = KINDS[name]
        pairs = list(zip(times_at(kind, kind.size), times_at(kind, 10 * kind.size), strict=True))
        cells = [f"{large / small:.1f}x ({large:.2f})" for small, large in pairs]
        print(f"| {name} | {10 * kind.size} |", " | ".join(cells), "|", flush=True)
        worst = max(worst, *(large / small for small, large in pairs))
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
