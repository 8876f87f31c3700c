import subprocess
import sys
import zipfile

import numpy as np
from huggingface_hub import hf_hub_download
from peers import assert_agrees, assert_close, onnxkit, ours, theirs

PHONEMES = [
    1,
    0,
    20,
    0,
    59,
    0,
    24,
    0,
    120,
    0,
    27,
    0,
    100,
    0,
    3,
    0,
    35,
    0,
    120,
    0,
    62,
    0,
    24,
    0,
    17,
    0,
    2,
]


def test_piper_without_noise():
    model = hf_hub_download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    )
    feed = {
        "input": np.int64([PHONEMES]),
        "input_lengths": np.int64([len(PHONEMES)]),
        "scales": np.float32([0, 1, 0]),
    }
    assert_agrees(model, feed, scaled=1e-3)


def test_kokoro_up_to_its_source_of_noise(tmp_path):
    model = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    feed = {
        "input_ids": np.int64([[0, 50, 83, 54, 156, 57, 135, 0]]),
        "style": style,
        "speed": np.float32([1]),
    }
    # The generator takes the phase of a spectrum, which is noise wherever that is silent. So the
    # graph is compared up to that spectrum, and from ONNX Runtime's phase on.
    spectrum, phase = (
        f"/decoder/decoder/generator/{name}_output_0" for name in ("STFT", "Concat_3")
    )
    front, source, back = (tmp_path / f"{name}.onnx" for name in ("front", "source", "back"))
    decoded = "/decoder/decoder/decode.3/Div_4_output_0"
    onnxkit("extract", model, "--to", decoded, "-o", front)
    assert_agrees(front, feed, scaled=1e-3)
    onnxkit("extract", model, "--to", spectrum, "--to", phase, "-o", source)
    expected = theirs(source, feed)
    assert_close(ours(source, feed, expected)[:1], expected[:1], scaled=1e-2)
    onnxkit("extract", model, "--from", "style", "--from", decoded, "--from", phase, "-o", back)
    assert_agrees(
        back, {"style": style, decoded: theirs(front, feed)[0], phase: expected[1]}, scaled=1e-3
    )


def test_silero_vad(tmp_path):
    download = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "silero-vad",
        "-d",
        tmp_path,
    ]
    subprocess.run(download, check=True)
    model = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extract(
        "silero_vad/data/silero_vad.onnx", tmp_path
    )
    for rate, samples in ((16000, 576), (8000, 288)):
        sound = np.sin(np.arange(samples, dtype=np.float32)[None] ** 1.2 / 20)
        feed = {"input": sound, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(rate)}
        assert_agrees(model, feed)
        feed["state"] = theirs(model, feed)[1]
        expected = theirs(model, feed)
        assert_close(ours(model, feed, expected), expected)
