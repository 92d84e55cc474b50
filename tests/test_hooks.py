"""With a private part of torch or numba gone, the plain path gives the same results."""

import numpy as np
import pytest
import torch

import so3uformer as so3
from so3uformer import hooks
from tests.training.toy import toy_model, toy_train


@pytest.fixture
def probes():
    cached = hooks.onednn_dtypes, hooks.openmp_team, hooks.fused_steps_can_skip
    yield lambda: [probe.cache_clear() for probe in cached]
    for probe in cached:
        probe.cache_clear()


def gone(*_):
    raise AttributeError


def test_training_without_any_hook(probes, monkeypatch):
    expected = toy_train(steps=3).curve("loss")[1]
    monkeypatch.setattr(hooks, "onednn_linear", gone)
    monkeypatch.setattr(hooks.ctypes, "CDLL", gone)
    monkeypatch.setattr(hooks, "fused_steps_can_skip", lambda: False)
    monkeypatch.setattr("so3uformer.ops.tables._FOLLOWS_MOVES", False)
    probes()
    assert not hooks.onednn_dtypes() and hooks.openmp_team() is None
    model = toy_model()
    assert any(True for _ in model.buffers())
    assert toy_train(model, steps=3).curve("loss")[1] == pytest.approx(expected, rel=1e-4)
    assert np.array_equal(so3.rotation_map(6, np.eye(3)), np.arange(40962))


def test_the_plain_update_and_the_plain_skip(monkeypatch):
    monkeypatch.delattr(torch, "_foreach_mul_")
    hooks.scale_and_subtract([x := torch.ones(2)], torch.tensor(3.0), [torch.ones(2)])
    assert x.tolist() == [2, 2]
    monkeypatch.setattr(hooks, "fused_steps_can_skip", lambda: False)
    x.requires_grad_().grad = torch.ones(2)
    for skip, left in (True, 2), (False, 1):
        hooks.step_unless(torch.optim.SGD([x], lr=1), torch.tensor(skip))
        assert x.tolist() == [left] * 2


def test_numba_is_given_only_options_that_it_knows():
    assert hooks.numba_options(_nrt=False, no_such_option=1) == {"_nrt": False}
