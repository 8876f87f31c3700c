"""Write ONNX's node tests in its test layout. Its wheel holds only the code that makes them.

python write_suite.py FOLDER
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node


def serialised(value, port):
    if isinstance(value, onnx.TensorProto):
        return value.SerializeToString()
    if port.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, port.name).SerializeToString()
    if port.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, port.name).SerializeToString()
    if port.type.HasField("map_type"):
        return numpy_helper.from_dict(value, port.name).SerializeToString()
    return numpy_helper.from_array(np.asarray(value), port.name).SerializeToString()


def write(folder, stem, values, ports):
    folder.mkdir(parents=True, exist_ok=True)
    for index, value in enumerate(values):
        (folder / f"{stem}_{index}.pb").write_bytes(serialised(value, ports[index]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in node.collect_testcases(None):
        home = Path(sys.argv[1], case.name)
        for number, (inputs, outputs) in enumerate(case.data_sets):
            write(home / f"test_data_set_{number}", "input", inputs, case.model.graph.input)
            write(home / f"test_data_set_{number}", "output", outputs, case.model.graph.output)
        onnx.save(case.model, home / "model.onnx")
