import dataclasses

import numpy as np
import pytest
import safetensors
import torch

import so3uformer as so3
from so3uformer.photos.model import PHOTO

SHALLOW = {"widths": (8,) * 3, "depths": (1,) * 3, "encoder_heads": (1,) * 3, "decoder_heads": (1,) * 2}


def test_a_file_holds_our_part_alone_and_gives_the_same_answer(untrained, tmp_path):
    so3.save(untrained, path := tmp_path / "mine.safetensors")
    assert path.stat().st_size < 500_000
    loaded, x = so3.load(path), so3.normalise(so3.Rooms(1, rank=6)[0].rgb[None])
    assert loaded.config == untrained.config
    with torch.no_grad():
        torch.testing.assert_close(loaded(x), untrained(x))


def test_training_moves_our_part_and_leaves_the_backbone(untrained):
    backbone = [x.clone() for x in untrained.backbone.buffers()]
    before = [layer.weight.clone() for layer in untrained.project]
    so3.train(untrained, so3.Rooms(1), steps=1, batch_size=1, weight_decay=0, device="cpu", progress=False)
    assert not any(layer.weight.equal(old) for layer, old in zip(untrained.project, before, strict=True))
    assert all(map(torch.equal, backbone, untrained.backbone.buffers()))


def test_predict_commutes_with_a_rotation_of_the_mesh(untrained):
    rgb = so3.Rooms(1, rank=6)[0].rgb
    turn = next(m for m in so3.icosphere(0).symmetries if np.linalg.det(m) > 0 and 0.1 < abs(m[2, 2]) < 0.9)
    level, turned = untrained.predict(rgb), untrained.predict(so3.rotate_nodes(rgb, turn))
    assert (turned.logits - so3.rotate_nodes(level.logits, turn)).norm() < 1e-2 * level.logits.norm()


def test_new_classes_keep_all_but_the_head(untrained):
    model = untrained.with_classes(["in", "out"])
    prediction = model.predict(np.full((len(so3.icosphere(6)), 3), 0.5, np.float32))
    assert prediction.logits.shape[1] == 2 and np.isfinite(prediction.logits).all()
    assert not prediction.up.any()
    assert model.project[0].weight.equal(untrained.project[0].weight)
    assert untrained.config.classes == so3.INDOOR_CLASSES


@pytest.mark.parametrize("shape", [(642, 3), (1, 40962, 4), (3,)])
def test_a_wrong_shape_is_refused(untrained, shape):
    with pytest.raises(ValueError, match="rank 6"):
        untrained.predict(np.zeros(shape, np.float32))


@pytest.mark.parametrize(
    "change", [{"backbone_layers": (13,)}, {"backbone_layers": ()}, {"infer_up": False}, SHALLOW]
)
def test_a_config_that_cannot_work_is_refused(change):
    with pytest.raises(ValueError, match=r"backbone_layers|photo model"):
        dataclasses.replace(PHOTO, **change)


def test_a_file_names_its_guide_and_is_refused_with_another(untrained, tmp_path):
    so3.save(untrained, path := tmp_path / "mine")
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata()["guide"] == "steered"
    untrained.guide.checksum = "other weights"
    so3.save(untrained, path)
    with pytest.raises(ValueError, match="other weights of its guide, 'steered'"):
        so3.load(path)


def test_blocks_are_recomputed_and_export_is_refused(untrained, tmp_path):
    untrained.checkpoint_blocks = True
    assert untrained.network.checkpoint_blocks
    with pytest.raises(ValueError, match="needs a download"):
        so3.export_onnx(untrained, tmp_path / "photo.onnx")
