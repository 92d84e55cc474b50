import json
import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer.tasks.metrics import up_error
from tests.training.toy import CLASSES, Skies, toy_model


def miou_written_out(predicted, truth, weights=1.0):
    kept = (truth != 255) * weights
    ious = [
        (kept * ((predicted == c) & (truth == c))).sum() / union
        for c in range(255)
        if (union := (kept * ((predicted == c) | (truth == c))).sum())
    ]
    return 100 * np.mean(ious)


@pytest.mark.parametrize("seed", range(5))
def test_mean_iou_is_the_definition(seed):
    rng = np.random.default_rng(seed)
    predicted, truth = rng.choice([0, 3, 19, 200], (4, 50)), rng.choice([0, 3, 7, 200, 255], (4, 50))
    expected = miou_written_out(predicted, truth)
    assert so3.mean_iou(predicted, truth.astype(np.uint8), 201) == pytest.approx(expected)
    assert so3.mean_iou(torch.tensor(predicted).byte(), truth.astype(np.uint16), 255) == pytest.approx(
        expected
    )


def test_mean_iou_of_nothing_and_of_bad_labels():
    assert math.isnan(so3.mean_iou([1, 2], [255, 255], 3))
    for predicted, truth, cause in [
        ([0, 3], [0, 1], "predicted holds the label 3"),
        ([0, 1], [-1, 1], "truth holds the label -1"),
        ([0.5, 1], [0, 1], "integer"),
        ([0], [0, 1], "shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            so3.mean_iou(predicted, truth, 3)


def test_the_error_of_up():
    inferred = torch.tensor([[0, 0, 1.0], [0, 1, 1], [0, 0, -1], [0, 0, 0], [1, 0, 0]])
    true = torch.tensor([[0, 0, 1.0]] * 4 + [[0, 0, 0]])
    torch.testing.assert_close(
        up_error(inferred, true), torch.tensor([0, 45, 180, 90, math.nan]), equal_nan=True
    )


@pytest.mark.parametrize("batch_size", [None, 3])
def test_the_stress_test_is_the_papers_protocol_written_out(batch_size):
    model, skies = toy_model("baseline", rank=3), Skies(7, rank=3)
    report = so3.evaluate(model, skies.at_rank(2), 3, seed=5, tilts=(), batch_size=batch_size)
    rgb, labels, _ = (field.numpy() for field in torch.utils.data.default_collate(list(skies)))
    sphere = so3.icosphere(3)
    angles = np.random.default_rng(5).uniform(0, (360, 180, 360), (3, 3))
    by_count, by_area = [], []
    for matrix in [np.eye(3), *Rotation.from_euler("zyx", angles, degrees=True).as_matrix()]:
        nearest = (sphere.points @ matrix @ sphere.points.T).argmax(1)
        predicted = model.predict(rgb[:, nearest]).labels
        by_count.append(miou_written_out(predicted, labels[:, nearest]))
        by_area.append(miou_written_out(predicted, labels[:, nearest], sphere.area_weights))
    assert [report.base_miou, *report.rotation_mious] == pytest.approx(by_count)
    assert (report.so3_miou, report.so3_std) == pytest.approx((np.mean(by_count[1:]), np.std(by_count[1:])))
    assert (report.base_area_miou, report.so3_area_miou) == pytest.approx((by_area[0], np.mean(by_area[1:])))
    assert report.confusion.sum(1).tolist() == [(labels == c).sum() for c in range(4)]
    assert np.mean(list(report.class_iou.values())) == pytest.approx(report.base_miou)
    assert model.training


class Locked(torch.nn.Module):
    """Floor below the horizon, ceiling above, and up at the top of the picture, whatever it shows."""

    def forward(self, rgb):
        labels = np.where(so3.icosphere(3).points[:, 2] > 0, 4, 9)
        return torch.eye(14)[labels].expand(len(rgb), -1, -1), torch.eye(3)[[2] * len(rgb)]


def gravity_locked():
    return so3.SphereModel(Locked(), 3, so3.SemanticSegmentation(so3.INDOOR_CLASSES), name="<b>locked</b>")


@pytest.mark.parametrize("afresh", [False, True])
def test_a_gravity_locked_model_collapses_with_tilt(afresh):
    turns = [so3.yaw_pitch_roll(70, 0, 0), so3.yaw_pitch_roll(0, 40, 0).as_matrix(), np.diag([1, 1, -1])]
    report = so3.evaluate(gravity_locked(), so3.Rooms(3, max_tilt=0), turns, tilts=(90, 180), afresh=afresh)
    np.testing.assert_allclose(report.up_errors, np.tile([[0], [0], [40], [180]], 3), atol=1e-3)
    curve = report.tilt_curve
    assert curve[0] == report.base_miou > curve[90] > curve[180] < 0.1
    assert report.rotation_mious[0] == pytest.approx(report.base_miou, rel=0.1)
    assert ("afresh" in report.method) == afresh


def test_a_report_is_text_json_and_html_that_keeps_names_as_text():
    report = so3.evaluate(gravity_locked(), so3.Rooms(2), 2, draw="uniform")
    np.testing.assert_allclose(report.rotations, so3.random_rotations(2, 0).as_matrix())
    assert f"{report.so3_miou:.1f}" in str(report) and "2 uniform rotations" in str(report)
    assert "&lt;b&gt;locked" in report._repr_html_() and "<b>" not in report._repr_html_()
    assert json.loads(report.to_json())["so3_miou"] == report.so3_miou
    unturned = so3.evaluate(toy_model("paper"), Skies(), 0, tilts=())
    stored = json.loads(unturned.to_json(), parse_constant=pytest.fail)
    assert stored["so3_miou"] is stored["up_error"] is None and "nan" not in str(unturned)


def test_equirectangular_models_are_rotated_and_scored_in_pixels():
    def by_colour(images):
        return torch.cat([images, 0 * images[:, :1]], dim=1)

    def by_row(images):
        return torch.where(torch.arange(32) < 16, 4, 9)[:, None].expand(len(images), 32, 64)

    report = so3.evaluate(by_colour, Skies(3, rank=4), 2, height=32, tilts=())
    assert report.model == "by_colour" and min(report.base_miou, report.so3_miou) > 93

    rooms, upside_down = so3.Rooms(2, max_tilt=0), so3.yaw_pitch_roll(0, 0, 180)
    labels = np.stack([rooms.image(i, 32)[1] for i in range(2)])
    areas = np.sin((np.arange(32) + 0.5) * np.pi / 32)[:, None]
    for afresh in (False, True):
        report = so3.evaluate(by_row, rooms, upside_down, height=32, tilts=(), afresh=afresh)
        assert report.base_miou == pytest.approx(miou_written_out(by_row(labels).numpy(), labels))
        assert report.base_area_miou == pytest.approx(miou_written_out(by_row(labels).numpy(), labels, areas))
        assert report.so3_miou == 0


def test_the_ignored_class_is_never_taken_from_a_models_scores():
    def prefers_unknown(images):
        return -torch.arange(14.0)[:, None, None].expand(len(images), 14, 8, 16)

    report = so3.evaluate(prefers_unknown, so3.Rooms(1), 0, height=8, tilts=())
    assert report.confusion.sum(0).nonzero()[0].tolist() == [1]


def test_the_planar_unet_wraps_round_and_reads_nodes_where_they_are():
    torch.manual_seed(0)
    net, images = so3.PlanarUNet(so3.PlanarConfig(4, CLASSES, None, (8, 8))), torch.rand(1, 3, 32, 64)
    torch.testing.assert_close(net(images.roll(6, -1)), net(images).roll(6, -1), rtol=0, atol=1e-5)
    points = torch.tensor(so3.icosphere(4).points, dtype=torch.float32)[None]
    expected = so3.to_sphere(
        net(so3.to_equirect(points[0] / 2 + 0.5, 32).permute(2, 0, 1)[None])[0].permute(1, 2, 0).detach(),
        4,
        antialias=False,
    )
    away_from_poles = points[0, :, 2].abs() < 0.99
    found = net.predict(points[0] / 2 + 0.5).logits
    torch.testing.assert_close(found[away_from_poles], expected[away_from_poles], rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (None, {"rotations": -1}, "from 0 to"),
        (None, {"rotations": 2.5}, "whole number"),
        (None, {"rotations": [2 * np.eye(3)]}, "not orthogonal"),
        (None, {"draw": "euler"}, "paper, uniform"),
        (None, {"tilts": [200]}, "0 to 180"),
        (None, {"afresh": True}, "only be resampled"),
        (torch.sigmoid, {}, "give height="),
        (torch.sigmoid, {"height": 8}, r"scores of shape \(7, 4, 8, 16\)"),
        (lambda images: images[:, 0].long() + 9, {"height": 8}, "holds the label 9"),
    ],
)
def test_bad_requests_are_named(model, options, cause):
    with pytest.raises(ValueError, match=cause):
        so3.evaluate(model or toy_model(), Skies(), **options)


@pytest.mark.parametrize("wrapped", [False, True])
def test_scoring_changes_no_statistics_and_no_mode(wrapped):
    net = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 1), torch.nn.BatchNorm2d(4), torch.nn.Dropout(), torch.nn.Dropout().eval()
    )
    report = so3.evaluate((lambda images: net(images)) if wrapped else net, Skies(2), 1, height=8, tilts=())
    so3.equivariance_error(lambda x: net(x.mT[..., None])[..., 0].mT, Skies()[0].rgb[None], np.eye(3))
    assert [module.training for module in net] == [True, True, True, False] and not net[1].running_mean.any()
    assert (report.confusions == so3.evaluate(net.eval(), Skies(2), 1, height=8, tilts=()).confusions).all()
