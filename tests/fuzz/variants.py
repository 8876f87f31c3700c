"""Well-formed models with odd attributes, shapes and values, which byte mutations rarely reach."""

import random

import numpy as np
import onnx
from onnx import numpy_helper

INTEGERS = [0, 1, -1, 2, 3, -2, 7, -7, 100, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 1e-30, 1e30, float("inf"), float("nan")]


def odd_array(array, choose):
    if array.ndim and array.size and choose.random() < 0.5:
        shape = list(array.shape)
        shape[choose.randrange(array.ndim)] = choose.choice([0, 1, 2, 5])
        shape = choose.choice([shape, shape, shape[1:], [*shape, 1]])
        return np.resize(array, shape)
    if array.size and array.dtype.kind in "if":
        array = array.copy()
        value = choose.choice(INTEGERS if array.dtype.kind == "i" else FLOATS)
        array.flat[choose.randrange(array.size)] = np.array(value).astype(array.dtype)
    return array


def change_attribute(node, choose):
    schema = onnx.defs.get_schema(node.op_type, domain=node.domain)
    unset = sorted(name for name, a in schema.attributes.items() if a.type == a.type.INT)
    if unset and choose.random() < 0.3:
        node.attribute.append(onnx.helper.make_attribute(choose.choice(unset), 0))
    for attribute in choose.sample(list(node.attribute), min(len(node.attribute), 1)):
        if attribute.ints:
            attribute.ints[choose.randrange(len(attribute.ints))] = choose.choice(INTEGERS)
        elif attribute.type == attribute.INT:
            attribute.i = choose.choice(INTEGERS)
        elif attribute.type == attribute.FLOAT:
            attribute.f = choose.choice(FLOATS)


def variants_of(case, count):
    """A backend test with its inputs as weights, but for the first in every other variant."""
    original = onnx.load(case / "model.onnx")
    graph = original.graph
    if len(graph.node) != 1 or not all(i.type.HasField("tensor_type") for i in graph.input):
        return
    files = [case / f"test_data_set_0/input_{i}.pb" for i in range(len(graph.input))]
    if not files or not all(file.exists() and file.stat().st_size < 5000 for file in files):
        return
    for number in range(count):
        choose = random.Random(f"{case.name} {number}")
        model = onnx.ModelProto.FromString(original.SerializeToString())
        arrays = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
        for _ in range(choose.randint(1, 2)):
            position = choose.randrange(len(arrays))
            if choose.random() < 0.6:
                arrays[position] = odd_array(arrays[position], choose)
            else:
                change_attribute(model.graph.node[0], choose)
        tensors = [
            numpy_helper.from_array(a, i.name) for a, i in zip(arrays, graph.input, strict=True)
        ]
        del model.graph.input[:]
        if number % 2:
            first = tensors.pop(0)
            model.graph.input.append(
                onnx.helper.make_tensor_value_info(first.name, first.data_type, first.dims)
            )
        model.graph.initializer.extend(tensors)
        yield model.SerializeToString()
