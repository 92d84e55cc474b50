import pytest
import torch

import so3uformer as so3
from so3uformer import geometry

pytestmark = pytest.mark.cuda


@pytest.fixture(autouse=True)
def _needs_numba_cuda():
    pytest.importorskip("numba_cuda")


def assert_alike(on_gpu, on_cpu):
    """The devices round differently, so a ray that grazes an edge may fall on either side."""
    assert all(field.is_cuda for field in on_gpu)
    assert (on_gpu.labels.cpu() == on_cpu.labels).float().mean() > 0.999
    assert (on_gpu.rgb.cpu() - on_cpu.rgb).abs().mean() < 5e-4
    assert 0 <= on_gpu.rgb.min() < on_gpu.rgb.max() <= 1
    assert torch.equal(on_gpu.up.cpu(), on_cpu.up)


@pytest.mark.parametrize(("split", "rank"), [("train", 5), ("test", 6)])
def test_cuda_casts_what_the_cpu_does(split, rank):
    rooms = so3.Rooms(16, rank=rank, split=split)
    rotations = -geometry.random_rotations(16, 0).as_matrix()
    assert_alike(rooms.batch(range(16), rotations, "cuda"), rooms.batch(range(16), rotations))


def test_batches_queue_on_the_current_stream():
    rooms, stream = so3.Rooms(64), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        copies = [
            [field.clone() for field in rooms.batch(range(k, k + 8), device="cuda")] for k in range(0, 64, 8)
        ]
    stream.synchronize()
    expected = rooms.batch(range(64))
    assert_alike(type(expected)(*map(torch.cat, zip(*copies, strict=True))), expected)
