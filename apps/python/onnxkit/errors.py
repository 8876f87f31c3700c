"""Exceptions, and the logger `onnxkit`, which gets the library's warnings and notes."""

import logging

_logger = logging.getLogger("onnxkit")


class Error(RuntimeError):
    """A refusal. `hint` says what to try instead, and may be empty."""

    hint: str = ""


class FileError(Error):
    """A file cannot be opened or written."""


class InvalidModel(Error):
    """The model breaks ONNX's rules, or is no model."""


class Unsupported(Error):
    """The model is valid, but has an operator or opset that onnxkit cannot run."""


class InvalidInput(Error, ValueError):
    """A value is missing, or has a name, type or size that the model does not take."""


class OutOfMemory(Error, MemoryError):
    """A tensor does not fit into memory."""


def set_default_logger_severity(severity: int) -> None:
    """From 0, for everything, to 4. The default is 2, for warnings."""
    _logger.setLevel(logging.DEBUG + 10 * severity)


def _exception(kind: int, message: str, hint: str) -> Error:
    kinds = dict(enumerate([FileError, InvalidModel, Unsupported, InvalidInput, OutOfMemory], 1))
    error = kinds.get(kind, Error)(f"{message}\nhint: {hint}" if hint else message)
    error.hint = hint
    return error


def _log(severity: int, message: str) -> None:
    _logger.log((logging.DEBUG, logging.INFO, logging.WARNING)[severity], "%s", message)
