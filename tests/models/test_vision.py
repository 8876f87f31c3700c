import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from peers import assert_agrees, assert_close, onnxkit, theirs

IMAGES = np.random.default_rng(0).standard_normal((4, 3, 224, 224), dtype=np.float32)


def test_resnet18_from_the_dynamo_exporter(tmp_path):
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    model, batch = tmp_path / "resnet18.onnx", ({0: torch.export.Dim.DYNAMIC},)
    torch.onnx.export(
        network,
        (torch.tensor(IMAGES[:2]),),
        model,
        dynamic_shapes=batch,
        input_names=["x"],
        dynamo=True,
    )
    assert_agrees(model, {"x": IMAGES[:3]})


class Bert(transformers.BertModel):
    def forward(self, ids):
        return super().forward(input_ids=ids).last_hidden_state


def shufflenet():
    network = torchvision.models.shufflenet_v2_x0_5()
    # Untrained statistics would let all rows come out the same.
    for _ in range(20):
        network(torch.tensor(IMAGES))
    return network, IMAGES


FIXED_BATCH = {
    "shufflenet": shufflenet,
    "vit": lambda: (timm.create_model("vit_tiny_patch16_224", depth=2), IMAGES),
    "torchvision_vit": lambda: (
        torchvision.models.VisionTransformer(224, 32, 2, 4, 64, 128, representation_size=8),
        IMAGES,
    ),
    "bert": lambda: (
        Bert(transformers.BertConfig(num_hidden_layers=2, hidden_size=96)),
        np.arange(5, 53).reshape(4, 12),
    ),
}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", FIXED_BATCH)
def test_a_fixed_batch_changes(name, dynamo, tmp_path):
    torch.manual_seed(0)
    network, x = FIXED_BATCH[name]()
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    fixed, changed = tmp_path / "fixed.onnx", tmp_path / "changed.onnx"
    torch.onnx.export(
        network.eval(), (torch.tensor(x[:1]),), fixed, input_names=["x"], dynamo=dynamo
    )
    rows = np.concatenate([theirs(fixed, {"x": row[None]})[0] for row in x])
    for batch, count in ((4, 4), ("batch", 3)):
        onnxkit(
            "simplify",
            fixed,
            "--input-shape",
            ",".join(map(str, (batch, *x.shape[1:]))),
            "-o",
            changed,
        )
        assert_close(theirs(changed, {"x": x[:count]}), [rows[:count]])
