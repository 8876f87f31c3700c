"""Time onnxkit run --each on a folder of photos beside a script of Pillow and ONNX Runtime.

photos.py MODEL

Each is a whole process on all cores, and they take turns. The photos are made from a seed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

PHOTOS = 200
ROUNDS = 3
SIZES = [(500, 375), (1600, 1200)]
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def classify(model, folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model, options)
    for file in sorted(Path(folder).iterdir()):
        photo = Image.open(file).convert("RGB")
        photo = photo.resize((256 * photo.width // photo.height, 256), Image.Resampling.BILINEAR)
        left = round((photo.width - 224) / 2)
        pixels = np.asarray(photo.crop((left, 16, left + 224, 240)), np.float32) / 255
        batch = ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
        scores = session.run(None, {session.get_inputs()[0].name: batch})[0]
        print(f"{file.name}: {scores.argmax()}")


def write_photos(folder, width, height):
    """Shapes with grain, which compress about as photos do."""
    random = np.random.default_rng(0)
    grain = random.integers(-6, 7, (height, width, 3), np.int16)
    for number in range(PHOTOS):
        coarse = Image.fromarray(random.integers(8, 248, (30, 40, 3), np.uint8))
        pixels = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR)) + grain
        Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{number:03}.jpg", quality=90)


def timed(command):
    start = time.perf_counter()
    lines = subprocess.check_output(command, text=True).splitlines()
    return time.perf_counter() - start, [line.split()[:2] for line in lines]


def main(model):
    print("| 200 photos of | onnxkit, s | ÷ Pillow and ONNX Runtime |\n| --- | --- | --- |")
    for width, height in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write_photos(folder, width, height)
            flags = ["--resize", "256", "--normalize", "imagenet", "--top", "1", "-q"]
            commands = [
                [os.environ["ONNXKIT"], "run", model, "--each", folder, *flags],
                [sys.executable, __file__, model, folder],
            ]
            rounds = [list(map(timed, commands)) for _ in range(ROUNDS)]
        assert all(ours[1] == theirs[1] for ours, theirs in rounds), "the answers differ"
        ours, theirs = (statistics.median(r[side][0] for r in rounds) for side in (0, 1))
        print(f"| {width} x {height} | {ours:.2f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else classify(*sys.argv[1:])
