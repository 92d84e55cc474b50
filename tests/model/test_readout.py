import numpy as np
import pytest
import torch

import so3uformer as so3


@pytest.mark.parametrize("variant", ["baseline", "paper", "steered"])
def test_the_weights_read_out_are_the_ones_that_the_network_used(variant, small):
    model, x, seen = small(variant), torch.randn(2562, 3), {}
    layer = model.decoder[0].blocks[0].attention
    layer.register_forward_pre_hook(lambda _, args: seen.update(values=layer.project(args[0])[0, :, 2]))
    layer.out.register_forward_pre_hook(lambda _, args: seen.update(mixed=args[0][0]))
    trace = so3.trace(model, x)
    assert trace.blocks == ["encoder0.0", "encoder1.0", "bottleneck.0", "decoder1.0", "decoder0.0"]
    assert trace.features["bottleneck"].shape == (42, 32)

    terms = trace.attention(-1)
    values, mixed = (
        seen[name][so3.icosphere(3).curve_position.copy()].numpy() for name in ("values", "mixed")
    )
    sphere = so3.icosphere(terms.rank)
    assert np.array_equal(terms.neighbours, sphere.neighbours(2))
    np.testing.assert_allclose(
        np.einsum("ihk,ikhd->ihd", terms.weights, values[terms.neighbours]).reshape(642, -1), mixed, atol=1e-5
    )

    real = terms.neighbours[:, None] >= 0
    raw = np.exp(terms.content + terms.bias + terms.log_area + terms.steering) * real
    np.testing.assert_allclose(terms.weights, raw / raw.sum(axis=2, keepdims=True), atol=1e-5)
    log_area = np.log(sphere.area_weights)[terms.neighbours] * real[:, 0] * (variant != "baseline")
    np.testing.assert_allclose(terms.log_area[:, 0], log_area, atol=1e-6)
    assert terms.steering.any() == (variant == "steered")
    with pytest.raises(ValueError, match="bottleneck"):
        trace.attention("middle")


def test_the_receptive_field_is_strongest_at_its_node(small):
    field = so3.receptive_field(small("paper"), torch.randn(2562, 3), node=100)
    assert field.argmax() in so3.icosphere(3).neighbours(2)[100]
    assert not field[642:].any()  # the published stem drops these nodes
