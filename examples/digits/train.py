"""Train digits.onnx and write seven.npy. Needs PyTorch, onnx and scikit-learn."""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
TRAINING_IMAGES = 1500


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
    seven = images[labels == 7][:1]
    np.save(FOLDER / "seven.npy", seven.numpy())
    torch.onnx.export(
        model,
        (seven,),
        FOLDER / "digits.onnx",
        dynamo=False,
        opset_version=17,
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
    )


if __name__ == "__main__":
    main()
