import numpy as np
import pytest
import torch

import so3uformer as so3
import sphereviz
from so3uformer.geometry import filters
from sphereviz.explorers.equivariance import FILTERS
from sphereviz.turning import mesh_symmetry

SMALL = {"rank": 3, "widths": (16, 32), "encoder_heads": (1, 2), "decoder_heads": (1,)}
FIELD = np.sin(5 * so3.icosphere(3).points)


@pytest.mark.parametrize("name", FILTERS)
def test_the_verdict_is_right_for_each_filter(name):
    explorer, is_fair = sphereviz.equivariance(function=name), name in ("blur", "edge strength")
    for rotation in so3.random_rotations(6, seed=2):
        explorer.rotation = rotation
        assert ("mesh's fault" if is_fair else "not equivariant") in explorer.frame.message
    explorer.rotation = so3.icosphere(0).symmetries[7].copy()
    assert ("routes agree" if is_fair else "does not commute") in explorer.frame.message


def test_the_numbers_are_the_librarys_and_f_of_x_is_not_recomputed():
    calls = []
    explorer = sphereviz.equivariance(lambda x: calls.append(1) or filters.northward_slope(x), FIELD)
    calls.clear()
    explorer.set(yaw=20, pitch=50)
    expected = so3.equivariance_error(filters.northward_slope, FIELD, explorer.rotation)
    assert (explorer.result.error, explorer.result.floor) == (expected.error, expected.floor)
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("f", "x", "kind"),
    [
        (np.abs, FIELD, sphereviz.Colours),
        (np.abs, FIELD[:, 0].tolist(), sphereviz.Scalars),
        (np.zeros_like, FIELD[:, 0], sphereviz.Scalars),
        (lambda x: x.argmax(axis=1), FIELD, sphereviz.Labels),
        (lambda x: x[:, 0] > 0, FIELD, sphereviz.Labels),
        (lambda x: x.argmax(-1), torch.tensor(FIELD), sphereviz.Labels),
        (torch.tanh, torch.tensor(FIELD).expand(2, -1, -1), sphereviz.Colours),
        (torch.nn.Linear(3, 8), None, sphereviz.Colours),
    ],
)
def test_any_pointwise_callable_commutes_and_is_drawn_as_what_it_returns(f, x, kind):
    explorer = sphereviz.equivariance(f, x, rank=3)
    assert explorer.result.error < 1e-6
    assert isinstance(explorer.frame.rows[1][2].field, kind)


def test_a_symmetric_model_commutes_with_a_symmetry_and_the_baseline_does_not():
    torch.manual_seed(0)
    models = {name: so3.build(name, "tiny", **SMALL) for name in ("steered", "baseline")}
    explorer = sphereviz.equivariance(models, scene="lobby")
    explorer.rotation = so3.icosphere(0).symmetries[7].copy()
    assert explorer.result.error == 0
    explorer.function = "baseline"
    assert explorer.result.error > 0.05


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"f": 3}, "f is a function"), ({"f": lambda x: x[:1000]}, "1000"), ({"function": "x"}, "no function")],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        sphereviz.equivariance(**arguments)


@pytest.mark.browser
def test_in_jupyterlab(lab):
    def gap():
        return abs(card.pixels("→ then rotate: R·f(x)") - card.pixels("→ then apply f: f(R·x)")).mean()

    card = lab.show("w = sphereviz.equivariance(rank=4); w")
    biased = gap()
    card.choose("f", "blur")
    before = card.pixels("→ rotate,")
    card.drag("→ rotate,", (0.3, 0.4), (0.7, 0.6))
    assert abs(card.pixels("→ rotate,") - before).mean() > 10
    assert gap() < biased / 4
    assert f"error {lab.value('w.result.error'):.1%}" in card.text()
    card.press("Mesh symmetry")
    assert "routes agree" in card.text("message")


@pytest.mark.browser
def test_exported(exported):
    card = exported(sphereviz.equivariance(FILTERS, rank=4))
    assert "not equivariant" in card.text("message")
    card.press("Mesh symmetry")
    card.choose("f", "edge strength")
    assert "routes agree" in card.text("message")


@pytest.mark.parametrize("pitch", [1, 4, 9, 40])
def test_the_verdict_is_the_same_at_every_angle(pitch):
    for name, verdict in ("edge strength", "mesh's fault"), ("northward slope", "not equivariant"):
        assert verdict in sphereviz.equivariance(function=name, pitch=pitch).frame.message


def test_the_probes_generate_every_rotation_of_the_mesh():
    from scipy.spatial.transform import Rotation

    from sphereviz.explorers.equivariance import _PROBES

    probes, found = Rotation.from_matrix(so3.icosphere(0).symmetries[list(_PROBES)]), {}
    pending = [Rotation.identity()]
    while pending:
        if found.setdefault(((turn := pending.pop()).as_matrix().round(5) + 0).tobytes(), turn) is turn:
            pending += [turn * probe for probe in probes]
    assert len(found) == 60


def test_torch_functions_invariants_and_modules_with_any_input():
    import torch

    x, module = (
        np.random.default_rng(0).random((162, 4)),
        torch.nn.Sequential(so3.nn.Pool(2), torch.nn.Dropout()),
    )
    fair = [(torch.sin, None), (lambda x: x.mean(axis=0), None), (lambda x: float(x.max()), x), (module, x)]
    for f, given in [*fair, (module, torch.tensor(x))]:
        square = sphereviz.equivariance(f, given, rank=2)
        square.rotation = mesh_symmetry()
        assert "routes agree" in square.frame.message
    assert "does not commute" in sphereviz.equivariance(lambda x: x[0], x).frame.message
