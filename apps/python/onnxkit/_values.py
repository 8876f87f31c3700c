"""The values that are more than a dense array of one of NumPy's own types."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxkit.errors import InvalidInput

#: ONNX's numbers for the types of ml_dtypes.
_NARROW = {
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
    "uint4": 21,
    "int4": 22,
    "float4_e2m1fn": 23,
    "float8_e8m0fnu": 24,
    "uint2": 25,
    "int2": 26,
    "float6_e2m3fn": 27,
    "float6_e3m2fn": 28,
}


def _array_for(value: Any, element: str) -> NDArray[Any]:
    """Python's own numbers and lists take the input's type. An array keeps its own."""
    if hasattr(value, "dtype"):
        return np.asarray(value)
    name = {"float": "float32", "double": "float64", "string": "object"}.get(element, element)
    if name not in np.sctypeDict:
        return np.asarray(value)
    array = np.asarray(value, name)
    if array.dtype.kind in "iub" and not np.array_equal(array, value):
        raise ValueError(f"not all of its numbers fit {element}")
    return array


def _flat_tensor(array: NDArray[Any]) -> tuple[Any, ...]:
    if array.dtype.kind in "OSUT":
        items = [x if isinstance(x, bytes) else str(x).encode() for x in array.ravel().tolist()]
        return "strings", items, array.shape
    name = array.dtype.name
    if name in _NARROW:
        bits = array.astype(np.int8) if "int" in name else array.view(f"u{array.itemsize}")
        return "bits", bits.copy(), _NARROW[name]
    if array.dtype.kind not in "biufc" or name in ("float128", "complex256"):
        raise TypeError(f"ONNX has no type like {array.dtype}")
    return "array", array.astype(array.dtype.newbyteorder("="), order="C")


def flatten(value: Any, kind: str) -> Any:
    """None, a list, or a tuple that says what it holds. `kind` is as "seq(tensor(float))"."""
    outer, _, inner = kind[:-1].partition("(")
    if value is None:
        return None
    if outer == "optional":
        return flatten(value, inner)
    if outer == "seq":
        return [flatten(item, inner) for item in value]
    if outer == "map":
        # ONNX Runtime also takes a list of one dictionary.
        (pairs,) = [value] if isinstance(value, Mapping) else value
        key, _, item = inner.partition(",")
        return "map", flatten(list(pairs), f"tensor({key})"), flatten(list(pairs.values()), item)
    return _flat_tensor(_array_for(value, inner))


def flatten_input(name: str, value: Any, kind: str) -> Any:
    try:
        return flatten(value, kind)
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InvalidInput(f"input {name!r} needs {kind}: {error}") from error


def from_bits(bits: NDArray[Any], name: str) -> NDArray[Any]:
    import ml_dtypes

    dtype = getattr(ml_dtypes, name)
    return bits.astype(dtype) if "int" in name else bits.view(dtype)


def from_strings(items: list[bytes], shape: list[int]) -> NDArray[Any]:
    return np.array([item.decode(errors="replace") for item in items], object).reshape(shape)


def from_map(keys: NDArray[Any], values: NDArray[Any]) -> dict[Any, Any]:
    return dict(zip(keys.tolist(), values.tolist(), strict=True))
