"""Classify the example's handwritten digit: python classify.py"""

from pathlib import Path

import numpy as np
import onnxkit

digits = Path(__file__).parents[1] / "digits"
session = onnxkit.InferenceSession(digits / "digits.onnx")
(probabilities,) = session.run(None, {"image": np.load(digits / "seven.npy")})
print(f"This is a {probabilities.argmax()}")
