"""Sound in and out."""

import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from support import identity, onnxkit, refusal, result


def tone(rate, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate // 2) / rate)


def save_wav(samples, rate=8000, form="16"):
    """The samples are [time, channels]."""
    whole = np.round(samples * 2**23).astype("<i4")
    data = {
        "16": (whole >> 8).astype("<i2"),
        "24": whole.reshape(-1, 1).view(np.uint8)[:, :3],
        "float": samples.astype("<f4"),
    }[form].tobytes()
    channels, width = samples.shape[1], len(data) // samples.size
    layout = 3 if form == "float" else 1, channels, rate, rate * channels * width
    header = b"fmt " + struct.pack("<IHHIIHH", 16, *layout, channels * width, 8 * width)
    body = b"WAVE" + header + b"data" + struct.pack("<I", len(data)) + data
    Path("a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


STEREO = np.stack([tone(8000), tone(8000, 300)], 1)


@pytest.mark.parametrize("form", ["16", "24", "float"])
def test_the_input_decides_what_becomes_of_the_channels(form):
    save_wav(STEREO, form=form)
    for kind, expected in {
        "float[t]": STEREO.mean(1),
        "float[b,t]": STEREO.mean(1)[None],
        "float[b,1,t]": STEREO.mean(1)[None, None],
        "float[b,2,t]": STEREO.T[None],
        "float[1,t,2]": STEREO[None],
    }.items():
        actual = result(identity(kind), "-i", "a.wav")
        np.testing.assert_allclose(actual, expected, atol=2**-15, err_msg=kind)


def test_resampling_keeps_a_tone_and_drops_one_that_would_alias():
    save_wav((tone(44100) + tone(44100, 12000) / 2)[:, None], 44100, "float")
    actual = result(identity("float[t]"), "-i", "a.wav", "--rate", 16000)
    np.testing.assert_allclose(actual[300:-300], tone(16000)[300:-300], atol=1e-4)


def test_the_settings_beside_the_model_are_followed():
    Path("preprocessor_config.json").write_text('{"sampling_rate": 4000, "do_normalize": true}')
    save_wav(STEREO)
    actual = result(identity("float[t]"), "-i", "a.wav")
    assert (len(actual), actual.std()) == (2000, pytest.approx(1, abs=1e-4))


def test_sound_comes_out_as_it_went_in():
    save_wav(STEREO)
    onnxkit("run", identity("float[1,2,t]"), "-i", "a.wav", "-o", "b.wav")
    with wave.open("a.wav") as before, wave.open("b.wav") as after:
        assert after.getparams() == before.getparams()
        assert after.readframes(4000) == before.readframes(4000)
    assert "--rate" in refusal("run", identity("float[t]"), "--set", "x=0,1", "-o", "b.wav")


def test_what_cannot_be_right_is_refused():
    save_wav(STEREO)
    assert "spectrogram" in refusal("run", identity("float[1,80,3000]"), "-i", "a.wav")
    assert "4,000 samples" in refusal("run", identity("float[1,512]"), "-i", "a.wav")
    assert "limit" in refusal("run", identity("float[t]"), "-i", "a.wav", "--rate", 2 * 10**9)
    Path("a.wav").write_bytes(Path("a.wav").read_bytes()[:5000])
    assert "a.wav: the sound is cut off" in refusal("run", "-i", "a.wav")
