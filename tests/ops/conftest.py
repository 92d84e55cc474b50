import os

import pytest
import torch

from so3uformer.ops import backend

# Triton reads this when it is imported, so test_triton.py reruns these tests in a process that has it set.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(
    params=["interpreter"] if INTERPRETED else ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)
def device(request, monkeypatch):
    """Where to put tensors to reach each back end."""
    torch.manual_seed(0)
    if not INTERPRETED:
        return request.param
    kernels = backend._kernels
    monkeypatch.setattr(backend, "_kernels", lambda _, module: kernels("cuda", module))
    return "cpu"
