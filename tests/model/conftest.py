from pathlib import Path

import numpy as np
import pytest
import torch

import so3uformer as so3


@pytest.fixture
def small():
    """Builds a quick model whose every parameter is random, so that no term is switched off by its start."""

    def build(variant, **overrides):
        torch.manual_seed(0)
        sizes = {"rank": 4, "widths": (32, 32, 32), "encoder_heads": (2, 2, 2), "decoder_heads": (2, 2)}
        model = so3.build(variant, "tiny", **(sizes | overrides))
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        return model

    return build


@pytest.fixture
def published():
    """What the authors' model computes for random weights: (state dict, arrays)."""

    def read(variant):
        arrays = np.load(Path(__file__).parent / "reference" / f"{variant}_tiny.npz")
        tensors = {key: torch.tensor(arrays[key]) for key in arrays.files}
        return {key[8:]: x for key, x in tensors.items() if key.startswith("weights/")}, tensors

    return read


@pytest.fixture
def twisted_frames(monkeypatch):
    """Layers that are built from now on have each tangent frame turned by a random angle."""

    def frames(rank):
        first, second = so3.geometry.tangent_frames(so3.icosphere(rank).points).transpose(1, 0, 2)
        turn = np.random.default_rng(0).uniform(0, 2 * np.pi, (len(first), 1))
        return np.stack(
            [np.cos(turn) * first + np.sin(turn) * second, np.cos(turn) * second - np.sin(turn) * first],
            axis=1,
        )

    monkeypatch.setattr("so3uformer.nn.mesh.frames", frames)
    monkeypatch.setattr("so3uformer.ops.tables._MADE", {})
