"""Train digits.onnx and write inputs for it. Needs PyTorch, onnx, Pillow and scikit-learn."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
TRAINING_IMAGES = 1500


def write_inputs() -> None:
    digits = load_digits()
    images, labels = digits.images[TRAINING_IMAGES:] / 16, digits.target[TRAINING_IMAGES:]
    seven = images[labels == 7][0]
    np.save(FOLDER / "seven.npy", seven[None, None].astype(np.float32))
    picture = Image.fromarray((255 * seven).round().astype(np.uint8))
    picture.resize((96, 96), Image.Resampling.BICUBIC).save(FOLDER / "seven.png")
    header = ",".join(f"pixel{i}" for i in range(64))
    rows = images[:5].reshape(-1, 64)
    np.savetxt(FOLDER / "five_digits.csv", rows, "%g", ",", header=header, comments="")


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    model = nn.Sequential()
    model.add_module("conv1", nn.Conv2d(1, 16, 3, padding=1))
    model.add_module("relu1", nn.ReLU())
    model.add_module("conv2", nn.Conv2d(16, 32, 3, padding=1))
    model.add_module("relu2", nn.ReLU())
    model.add_module("pool", nn.MaxPool2d(2))
    model.add_module("flatten", nn.Flatten())
    model.add_module("dropout", nn.Dropout(0.4))
    model.add_module("classify", nn.Linear(512, 10))
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(40):
        for batch in torch.randperm(TRAINING_IMAGES).split(50):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimiser.step()

    model.add_module("softmax", nn.Softmax(dim=1))
    images, labels = images[TRAINING_IMAGES:], labels[TRAINING_IMAGES:]
    right = (model.eval()(images).argmax(dim=1) == labels).sum()
    print(f"{right} of {len(labels)} held-out images are right")
    write_inputs()
    torch.onnx.export(
        model,
        (images[:1],),
        FOLDER / "digits.onnx",
        dynamo=False,
        opset_version=17,
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
    )


if __name__ == "__main__":
    main()
