from functools import partial

import pytest
import torch
import torch.nn.functional as F

import so3uformer as so3
from so3uformer.training.batches import Batch
from so3uformer.training.config import PRESETS
from so3uformer.training.optimisers import Muon
from so3uformer.training.step import TrainingStep
from tests.training.toy import Skies, toy_model

TERMS = ("loss", "segmentation", "iou", "consistency", "up", "gradient_norm")


def fixed_batch():
    rotation = so3.yaw_pitch_roll(20, 50, 110)
    tokens, nodes = (torch.tensor(so3.rotation_map(rank, rotation)) for rank in (1, 2))
    matrix = torch.tensor(rotation.as_matrix()[None], dtype=torch.float32)
    return Batch(*torch.utils.data.default_collate(list(Skies(5))), tokens, nodes[None], matrix)


@pytest.mark.parametrize("accumulate", [1, 2, 5])
@pytest.mark.parametrize("recompute", [False, True])
def test_a_step_has_the_gradient_of_equation_20_written_out(accumulate, recompute):
    batch, model, reference = fixed_batch(), toy_model(consistency_weight=5.0), toy_model()
    x = so3.normalise(batch.x)
    z, up = reference.run(x)
    z_rot = reference.run(x, batch.token_map).logits
    known = batch.up.norm(dim=1) > 0
    expected = {
        "segmentation": F.cross_entropy(z.mT, batch.targets.long(), ignore_index=255),
        "consistency": ((z_rot - z[:, batch.node_map[0]].detach()) ** 2).mean(),
        "up": 0.5 * (1 - (up * batch.up).sum(1))[known].mean(),
    }
    p, truth = z.softmax(-1)[batch.targets != 255], batch.targets[batch.targets != 255]
    ious = [p[truth == c, c].sum() / ((truth == c).sum() + p[truth != c, c].sum() + 1) for c in range(3)]
    expected["iou"] = 1 - sum(ious) / 3
    expected["loss"] = sum(
        weight * term for weight, term in zip((1, 5, 0.3, 1.5), expected.values(), strict=True)
    )
    expected["loss"].backward()

    model.checkpoint_blocks = recompute
    terms = dict(
        zip(TERMS, TrainingStep(model, so3.TrainConfig(clip=0, accumulate=accumulate))(batch), strict=True)
    )
    for name, value in expected.items():
        torch.testing.assert_close(terms[name], value, rtol=1e-4, atol=0)
    for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-6)


def test_the_papers_preset_is_plain_adam():
    batch, model, reference = fixed_batch(), *(toy_model("baseline", consistency_weight=0.0) for _ in "ab")
    step = TrainingStep(model, PRESETS["paper"])
    adam = torch.optim.Adam(reference.parameters(), 1e-4)
    for _ in range(3):
        step(batch)
        adam.zero_grad()
        F.cross_entropy(
            reference(so3.normalise(batch.x)).mT, batch.targets.long(), ignore_index=255
        ).backward()
        adam.step()
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=0, atol=3e-6)


@pytest.mark.parametrize("pad", [False, True])
def test_muon_follows_torchs(pad):
    torch.manual_seed(0)
    ours = [torch.randn(shape) for shape in [(48, 16), (16, 32), (48, 16), (20, 60), (16, 16, 3, 3)]]
    theirs = [torch.nn.Parameter(matrix.flatten(1).clone()) for matrix in ours]
    start = [matrix.clone() for matrix in ours]
    muon = Muon(ours, weight_decay=0.3, pad=pad)
    reference = torch.optim.Muon(theirs, 0.1, weight_decay=0.3, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for matrix, twin in zip(ours, theirs, strict=True):
            matrix.grad = torch.randn_like(matrix)
            twin.grad = matrix.grad.flatten(1).clone()
        muon.step(torch.tensor(0.1), skip=torch.tensor(False))
        reference.step()
    for matrix, twin, before in zip(ours, theirs, start, strict=True):  # torch's iterates in bfloat16
        assert (matrix.flatten(1) - twin).norm() < 0.02 * (matrix - before).norm()


def test_compiled_steps_equal_eager_ones(monkeypatch):
    # Tracing is what can go wrong here; generating code would need a C++ compiler.
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager", fullgraph=True))
    batch = fixed_batch()
    compiled, eager = (TrainingStep(toy_model(), so3.TrainConfig(compile=on)) for on in (True, False))
    for _ in range(2):
        torch.testing.assert_close(compiled(batch), eager(batch), rtol=1e-3, atol=1e-7)


def test_gradients_are_clipped():
    model = toy_model()
    terms = TrainingStep(model, so3.TrainConfig(clip=1e-3))(fixed_batch())
    assert terms[TERMS.index("gradient_norm")] > 1e-2
    assert torch.cat([p.grad.flatten() for p in model.parameters()]).norm() == pytest.approx(1e-3, rel=1e-3)


def test_consistency_vanishes_for_a_symmetry_of_the_mesh_only():
    model, x = toy_model(), so3.normalise(fixed_batch().x)

    def loss(rotation):
        tokens, nodes = (torch.tensor(so3.rotation_map(rank, rotation)) for rank in (1, 2))
        return so3.consistency_loss(model.run(x, tokens).logits, model(x), nodes)

    assert loss(so3.icosphere(2).symmetries[17]) < 1e-6 * loss(so3.yaw_pitch_roll(20, 50, 110))


def test_a_batch_with_no_label_and_no_up_gives_zero_and_no_nan():
    batch, model = fixed_batch(), toy_model()
    batch = batch._replace(targets=torch.full_like(batch.targets, so3.UNLABELLED), up=0 * batch.up)
    terms = dict(zip(TERMS, TrainingStep(model)(batch).tolist(), strict=True))
    assert terms["segmentation"] == terms["up"] == terms["iou"] == 0
    assert all(p.isfinite().all() and p.grad.isfinite().all() for p in model.parameters())


def test_a_step_with_a_nan_gradient_changes_nothing():
    batch, model, reference = fixed_batch(), toy_model(), toy_model()
    step, clean = TrainingStep(model), TrainingStep(reference)
    assert not step(batch._replace(x=batch.x * torch.nan)).isfinite().all()
    step(batch), clean(batch)
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=0, atol=0)


def test_frozen_parameters_stay():
    model = toy_model()
    model.encoder.requires_grad_(False)
    before = {name: x.clone() for name, x in model.state_dict().items()}
    TrainingStep(model)(fixed_batch())
    moved = {name.split(".")[0] for name, x in model.state_dict().items() if not x.equal(before[name])}
    assert "encoder" not in moved and {"stem", "head"} <= moved
