"""Exported models give `predict`'s answers in ONNX Runtime, at any batch size."""

import numpy as np
import onnxruntime
import pytest
import torch

import so3uformer as so3

TOY = {"rank": 3, "widths": (16, 16), "encoder_heads": (2, 2), "decoder_heads": (2,)}


class EveryLayer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Sequential(
            so3.nn.SteeredConv(3, 1, 8, mirror=False), so3.nn.Pool(3), so3.nn.Block(2, 8, 2)
        )
        self.up, self.upright = so3.nn.Direction(2, 8), so3.nn.UprightConv(2, 8, 4)
        self.last = torch.nn.Sequential(so3.nn.Lift(2), so3.nn.AreaMean(3), torch.nn.Linear(4, 2))

    def forward(self, x):
        x = self.first(x)
        return self.last(self.upright(x, up := self.up(x))), up


MODELS = {
    "baseline": lambda: so3.build("baseline", "tiny", **TOY),
    "regression": lambda: so3.build("paper", "tiny", in_channels=5, task=so3.Regression(2), **TOY),
    "planar": lambda: so3.PlanarUNet(so3.PlanarConfig(3, widths=(8, 8))),
    "module": lambda: so3.SphereModel(EveryLayer(), 3, so3.Classification(["a", "b"])),
    "steered": lambda: so3.build("steered", "tiny", **TOY),
    "upright": lambda: so3.build(
        "upright", "tiny", rank=3, widths=(16, 16), finder_widths=(16,), judge_widths=(16,)
    ),
}


def inputs(model, batch):
    """Brighter to one side, so that there is an up to find."""
    return torch.rand(batch, 642, model.in_channels) * torch.tensor(so3.icosphere(3).points[:, :1] > 0)


@pytest.mark.parametrize("name", MODELS)
def test_onnx_runtime_agrees(name, tmp_path, capfd):
    torch.manual_seed(0)
    model = MODELS[name]()
    path = so3.export_onnx(model, tmp_path / "model.onnx")
    assert [path] == list(tmp_path.iterdir()) and b"so3uformer/nn" not in path.read_bytes()
    assert capfd.readouterr() == ("", "")
    session = onnxruntime.InferenceSession(path)
    for batch in 1, 3:
        expected = model.predict(x := inputs(model, batch).numpy())
        found = dict(
            zip((output.name for output in session.get_outputs()), session.run(None, {"x": x}), strict=True)
        )
        assert abs(found["logits"] - expected.logits).max() < 1e-4 * abs(expected.logits).max()
        assert ("up" in found) == (expected.up is not None) and ("labels" in found) == (name != "regression")
        if "labels" in found:
            assert (found["labels"] == expected.labels).mean() > 0.999
        if "up" in found:
            np.testing.assert_allclose(found["up"], expected.up, atol=1e-4)


@pytest.mark.parametrize("name", ["baseline", "module", "steered"])
def test_torch_export_needs_none_of_our_operators(name):
    model = MODELS[name]().eval()
    program = torch.export.export(model, (inputs(model, 2),), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    assert not [node for node in program.graph.nodes if "so3uformer" in str(node.target)]
    with torch.no_grad():
        torch.testing.assert_close(program.module()(x := inputs(model, 3)), model(x), rtol=1e-4, atol=1e-3)
