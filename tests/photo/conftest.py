import dataclasses

import pytest
import torch

from so3uformer.backbone import read_backbone
from so3uformer.model.photo.network import PHOTO, PhotoModel


@pytest.fixture(scope="session")
def backbone():
    pytest.importorskip("huggingface_hub")
    return read_backbone()


@pytest.fixture
def untrained(backbone):
    """A photo model at rank 5, with two stages."""
    torch.manual_seed(0)
    sizes = {"widths": (16, 32), "depths": (1, 1), "encoder_heads": (1, 2), "decoder_heads": (1,)}
    return PhotoModel(dataclasses.replace(PHOTO, rank=5, **sizes), backbone).eval()
