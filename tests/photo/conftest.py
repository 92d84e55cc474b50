import dataclasses

import pytest
import torch

from so3uformer.photos.download import read_backbone
from so3uformer.photos.model import PHOTO, PhotoModel


@pytest.fixture(scope="session")
def backbone():
    pytest.importorskip("huggingface_hub")
    return read_backbone()


@pytest.fixture
def untrained(backbone):
    """A photo model at rank 6, with three stages."""
    torch.manual_seed(0)
    sizes = {"widths": (16,) * 3, "depths": (1,) * 3, "encoder_heads": (1,) * 3, "decoder_heads": (1,) * 2}
    return PhotoModel(
        dataclasses.replace(PHOTO, rank=6, **sizes),
    ).eval()
