"""Pretrained language models as their usual exporters write them, and ONNX Runtime's loop."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

HOME = Path(os.environ.get("ONNXKIT_CACHE", Path.home() / ".cache/onnxkit"), "language")
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def run_exporter(package, module, *arguments):
    """Each pins its own transformers, and so gets an environment on top of this one."""
    python = HOME / f".{package}/bin/python"
    if not python.exists():
        subprocess.check_call(
            [sys.executable, "-m", "venv", "--system-site-packages", python.parents[1]]
        )
    subprocess.check_call([python, "-m", "pip", "install", "-q", package], stdout=sys.stderr)
    # ONNX comes first, so that the environment's C++ library is the one that is loaded.
    start = f"import onnx, runpy; runpy.run_module('{module}', run_name='__main__')"
    subprocess.check_call([python, "-c", start, *arguments], stdout=sys.stderr)


def optimum(repo, folder):
    run_exporter(
        "optimum-onnx", "optimum.commands.optimum_cli", "export", "onnx", "-m", repo, folder
    )


def genai(precision, repo, folder):
    flags = ["-m", repo, "-o", folder, "-p", precision, "-e", "cpu", "-c", HOME / ".downloads"]
    flags += ["--extra_options", "hf_token=false"]
    run_exporter("onnxruntime-genai", "onnxruntime_genai.models.builder", *flags)


MODELS = {
    "distilgpt2": ("distilbert/distilgpt2", optimum),
    "t5_small": ("google-t5/t5-small", optimum),
    "smollm2": (SMOLLM2, optimum),
    "smollm2_genai": (SMOLLM2, partial(genai, "fp32")),
    "smollm2_genai_int4": (SMOLLM2, partial(genai, "int4")),
}


def exported(name):
    """The model's folder, which is made on first use."""
    folder, unfinished = HOME / name, HOME / ".unfinished"
    if not folder.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        repo, export = MODELS[name]
        export(repo, unfinished)
        unfinished.rename(folder)
    return folder


class PeerDecoder:
    """A decoder under ONNX Runtime, with its cache handed from call to call."""

    def __init__(self, folder, threads=0):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self.names = [given.name for given in self.session.get_inputs()]
        self.pasts = [
            output.name.replace("present", "past_key_values")
            for output in self.session.get_outputs()[1:]
        ]
        _, heads, _, size = self.session.get_inputs()[self.names.index(self.pasts[0])].shape
        if (config := folder / "genai_config.json").exists():
            size = json.loads(config.read_text())["model"]["decoder"]["head_size"]
        self.empty = np.zeros((1, heads, 0, size), np.float32)
        self.restart()

    def restart(self):
        self.seen, self.cache = 0, [self.empty] * len(self.pasts)

    def read(self, tokens):
        """The logits for the token after these."""
        first, self.seen = self.seen, self.seen + len(tokens)
        feed = dict(zip(self.pasts, self.cache, strict=True)) | {
            "input_ids": np.int64([tokens]),
            "attention_mask": np.ones((1, self.seen), np.int64),
            "position_ids": np.arange(first, self.seen)[None],
        }
        logits, *self.cache = self.session.run(None, {name: feed[name] for name in self.names})
        return logits[0, -1]
