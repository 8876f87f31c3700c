"""Time onnxkit generate beside ONNX Runtime on the same files, and print a Markdown table.

generate.py [MODEL...]

The two take turns, so both see the same noise. It needs tests/models on the module path.
"""

import re
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from compare import row
from language import PeerDecoder, exported
from peers import onnxkit

MODELS = ["distilgpt2", "smollm2", "smollm2_genai", "smollm2_genai_int4"]
PROMPT = "The ferry was late again, so we walked round the harbour and bought bread. " * 8
NEW_TOKENS = 64
ROUNDS = 3


def time_peer(peer, prompt):
    """Milliseconds to the first new token, and for each later one."""
    peer.restart()
    marks, unread = [time.perf_counter()], prompt
    for _ in range(NEW_TOKENS):
        unread = [peer.read(unread).argmax()]
        marks.append(time.perf_counter())
    first, *later = 1e3 * np.diff(marks)
    return first, np.mean(later)


def race(folder, threads):
    peer, rounds = PeerDecoder(folder, threads), []
    flags = ["--prompt", PROMPT, "--max-tokens", NEW_TOKENS, "--ignore-eos", "--threads", threads]
    for _ in range(ROUNDS):
        made = onnxkit("generate", folder, *flags)
        ours = made["prompt_ms"], made["ms_per_token"]
        rounds.append([ours, time_peer(peer, made["prompt_tokens"])])
    return len(made["prompt_tokens"]), *np.median(rounds, axis=0)


def main(names):
    folders = [exported(name) for name in names]
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'This processor'};", end=" ")
    print(f"ONNX Runtime {onnxruntime.__version__}, called from a Python loop.\n")
    times = ["Prompt, ms", "÷ ONNX Runtime", "New token, ms", "÷ ONNX Runtime"]
    row("Model", "Threads", "Prompt tokens", *times, heading=True)
    for folder in folders:
        for threads in (1, 2):
            length, ours, theirs = race(folder, threads)
            first, each = ours / theirs
            figures = f"{ours[0]:.0f}", f"{first:.2f}", f"{ours[1]:.2f}", f"{each:.2f}"
            row(folder.name, threads, length, *figures)


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
