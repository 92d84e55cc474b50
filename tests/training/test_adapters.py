"""Stand-ins for the networks of the paper's Table 2, with their inputs and outputs.

In the data a node's colour is its direction, and its class a sector of longitude. A stand-in reads the class
off the colour, so it scores well only if it is given what the real network expects.
"""

import numpy as np
import pytest
import torch
from torch import nn

import so3uformer as so3

HEIGHT, NSIDE = 64, 32
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
ANGLES = torch.arange(13) * 2 * torch.pi / 13
SECTORS = torch.stack([ANGLES.cos(), ANGLES.sin(), 0 * ANGLES])


def scores_of(rgb):
    return (2 * rgb - 1) @ SECTORS


class Sectors(so3.SphereDataset):
    rank, classes, ignore_index = 5, so3.INDOOR_CLASSES, 0

    def __len__(self):
        return 2

    def __getitem__(self, index):
        rgb = torch.tensor(0.5 + 0.5 * so3.icosphere(self.rank).points, dtype=torch.float32)
        return so3.Sample(rgb, (1 + scores_of(rgb).argmax(1)).byte())


class Sfss(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, images, second):
        assert second is None and images.shape[1:] == (3, HEIGHT, 2 * HEIGHT)
        return self.gain * scores_of(images.movedim(1, 3) * STD + MEAN).movedim(3, 1)


class HealSwin(nn.Module):
    def forward(self, cells):
        assert cells.shape[1:] == (3, 12 * NSIDE**2)
        self.seen = cells[0].T / 255
        return nn.functional.pad(scores_of(cells.mT / 255), (1, 0), value=-9).mT


class Elite360D(nn.Module):
    def forward(self, images, colours, positions):
        assert colours.shape == positions.shape == (len(images), 5120, 3)
        self.seen = colours[0] * STD + MEAN, positions[0]
        scores = scores_of(images.movedim(1, 3) * STD + MEAN).movedim(3, 1)
        return {"pred_depth": scores + 0.002 * torch.randn_like(scores)}


def adapted(name):
    if name == "sfss":
        return so3.adapt_sfss(Sfss(), HEIGHT)
    if name == "heal_swin":
        return so3.adapt_heal_swin(HealSwin(), so3.INDOOR_CLASSES, NSIDE, HEIGHT)
    centres = so3.icosphere(4).points[so3.icosphere(4).faces].mean(axis=1)
    return so3.adapt_elite360d(Elite360D(), so3.INDOOR_CLASSES[1:], centres, HEIGHT)


@pytest.mark.parametrize("height", [HEIGHT, None])
@pytest.mark.parametrize("name", ["sfss", "heal_swin", "elite360d"])
def test_each_is_scored_rightly_on_pixels_and_on_nodes_and_repeats_itself(name, height):
    state = torch.get_rng_state()
    first, second = (so3.evaluate(adapted(name), Sectors(), 2, tilts=(), height=height) for _ in range(2))
    assert min(first.base_area_miou, first.so3_area_miou) > 88
    assert np.array_equal(first.tallies, second.tallies) and torch.equal(state, torch.get_rng_state())


def test_heal_swin_gets_nested_cells_from_0_to_255():
    healpy = pytest.importorskip("healpy")
    so3.evaluate(model := adapted("heal_swin"), Sectors(), 0, tilts=(), height=HEIGHT)
    cells = np.stack(healpy.pix2vec(NSIDE, np.arange(12 * NSIDE**2), nest=True), axis=1)
    assert abs(2 * model.module.network.seen.numpy() - 1 - cells).max() < 0.01


def test_elite360d_gets_the_colours_at_its_own_positions():
    so3.evaluate(model := adapted("elite360d"), Sectors(), 0, tilts=(), height=HEIGHT)
    colours, (x, y, z) = model.module.network.seen[0], model.module.network.seen[1].T
    assert (2 * colours - 1 - torch.stack([z, x, -y], dim=1)).abs().max() < 0.01


def test_an_adapted_network_trains():
    model = adapted("sfss")
    so3.train(model, Sectors(), steps=3, batch_size=2, progress=False)
    assert model.module.network.gain > 1


def test_classes_are_matched_by_name():
    names = [name.upper() for name in so3.INDOOR_CLASSES[:0:-1]]
    model = so3.Adapter(Sfss(), names, HEIGHT, lambda network, images: network(images, None).flip(1))
    assert so3.evaluate(model, Sectors(), 0, tilts=(), height=HEIGHT).base_area_miou > 88


def test_a_class_list_that_is_off_by_one_never_passes():
    def score(model):
        return so3.evaluate(model, Sectors(), 0, tilts=(), height=HEIGHT)

    def look(network, images):
        return network(images, None)

    def bare(images):
        return scores_of(images.movedim(1, 3)).movedim(3, 1)

    with pytest.raises(ValueError, match="which lacks window"):
        so3.Adapter(Sfss(), so3.INDOOR_CLASSES[:13], HEIGHT, look)
    with pytest.raises(ValueError, match=r"with 14 names in classes, the network must give \(\d, 14,"):
        score(so3.Adapter(Sfss(), so3.INDOOR_CLASSES, HEIGHT, look))
    with pytest.raises(ValueError, match=r"so3\.Adapter fits"):
        score(bare)
    with pytest.raises(ValueError, match="off by one"):
        score(lambda images: bare(images).argmax(1))
    with pytest.raises(ValueError, match="off by one"):
        score(lambda images: (bare(images).argmax(1) + 2).clamp(max=13))
    assert score(lambda images: bare(images).argmax(1) + 1).base_area_miou > 88
    assert score(lambda images: torch.full_like(bare(images).argmax(1), 13)).base < 5
