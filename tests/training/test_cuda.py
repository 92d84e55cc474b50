import math

import numpy as np
import pytest
import torch

import so3uformer as so3
from so3uformer.training.augment import node_maps
from so3uformer.training.batches import batches
from so3uformer.training.devices import Team
from so3uformer.training.step import TrainingStep
from tests.training.toy import CLASSES, Skies, feed_of

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


def tiny(variant, **overrides):
    """The real `tiny` size, so that its kernels are compiled only once."""
    torch.manual_seed(0)
    return so3.PlanarUNet() if variant == "planar" else so3.build(variant, "tiny", **overrides)


def room_batches(config, count):
    return batches(feed_of(so3.Rooms(100), "cuda:0"), config, range(count), consistency=True, team=Team())


def take_steps(variant, **settings):
    config = so3.TrainConfig(jitter=0.5, **settings)
    model = tiny(variant).cuda()
    step = TrainingStep(model, config)
    terms = [step(batch, 1e-4 * (1 + n)) for n, batch in enumerate(room_batches(config, 10))]
    return torch.stack(terms), torch.nn.utils.parameters_to_vector(model.parameters()).detach()


@pytest.mark.parametrize("variant", ["baseline", "paper", "steered", "planar", "upright"])
def test_graphed_steps_equal_eager_ones(variant):
    start = torch.nn.utils.parameters_to_vector(tiny(variant).parameters()).detach().cuda()
    (graphed, moved), (eager, expected) = (take_steps(variant, cuda_graph=on) for on in (True, False))
    torch.testing.assert_close(graphed[:, 0], eager[:, 0], rtol=5e-3, atol=0)
    # Stale inputs or a stale learning rate would be off by a half. cuDNN does not repeat itself exactly.
    assert (moved - expected).norm() < 0.1 * (expected - start).norm()


def test_a_replayed_step_never_waits_for_the_gpu_and_skips_nan():
    config, model = so3.TrainConfig(jitter=0.5), tiny("paper").cuda()
    step, stream = TrainingStep(model, config), room_batches(config, 6)
    for _ in range(5):
        step(batch := next(stream), 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        step(batch, 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    before = {name: x.clone() for name, x in model.state_dict().items()}
    assert not step(batch._replace(x=batch.x * torch.nan)).isfinite().all()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_node_maps_equal_the_cpus_but_for_near_ties():
    matrices = so3.random_rotations(3, 0).as_matrix()
    on_gpu, on_cpu = (node_maps(6, matrices, torch.device(name)).cpu() for name in ("cuda:0", "cpu"))
    assert (on_gpu != on_cpu).float().mean() < 1e-3


def test_it_trains_resumes_and_scores_as_on_the_cpu(tmp_path):
    def interrupt(run):
        if run.step == 50:
            raise KeyboardInterrupt

    test = so3.Rooms(4, split="test")
    settings = {"steps": 150, "out": tmp_path, "validation": test, "validate_every": 50, "progress": False}
    assert so3.train(tiny("steered"), so3.Rooms(600), callback=interrupt, **settings).interrupted
    run = so3.train(tiny("steered"), so3.Rooms(600), **settings)
    unbroken = so3.train(tiny("steered"), so3.Rooms(600), **settings | {"out": None})
    assert run.curve("loss")[1] == pytest.approx(unbroken.curve("loss")[1], rel=0.02)
    assert run.history[-1]["loss"] < run.history[0]["loss"]
    assert math.isfinite(so3.evaluate(run.model, test, 2, afresh=True).so3_miou)
    on_gpu = so3.evaluate(run.model, test, 2, tilts=())
    on_cpu = so3.evaluate(tmp_path / "last.safetensors", test, 2, tilts=(), device="cpu")
    assert np.abs(on_gpu.confusions - on_cpu.confusions).sum() < 0.02 * on_cpu.confusions.sum()


def test_stored_data_trains_through_workers_with_accumulation_and_recomputation():
    model = tiny("paper", classes=CLASSES)
    run = so3.train(
        model, Skies(20), steps=60, log_every=10, accumulate=2, checkpoint_blocks=True, progress=False
    )
    assert run.history[-1]["loss"] < run.history[0]["loss"] / 3


def test_digits_and_depth_train_as_graphs_on_data_that_is_drawn_there():
    torch.manual_seed(0)
    digits, rooms = so3.Digits(warp=True, rotated=True), so3.Rooms(8).with_depth()
    for data in digits, rooms:
        on_gpu, on_cpu = (data.batch(range(4), device=name) for name in ("cuda", "cpu"))
        assert all((a.cpu().float() - b).abs().mean() < 0.01 for a, b in zip(on_gpu, on_cpu, strict=True))
    for model, data in (so3.SpinNet(), digits), (tiny("upright", task=so3.Depth()), rooms):
        run = so3.train(model, data, steps=150, batch_size=32, progress=False)
        assert run.history[-1]["loss"] < run.history[0]["loss"] / 2
