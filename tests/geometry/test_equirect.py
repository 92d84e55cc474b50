import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from so3uformer import geometry as g

TURN = Rotation.from_rotvec([0.3, -1.1, 0.7]).as_matrix()
MIRROR = -TURN


def noise(*shape, dtype=np.float64):
    return (np.random.default_rng(0).random(shape) * (1 if np.dtype(dtype).kind == "f" else 200)).astype(
        dtype
    )


def rows_and_columns(directions, height, width):
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.arccos(z) / np.pi * height - 0.5, (np.arctan2(y, x) + np.pi) / (2 * np.pi) * width - 0.5


def centre_of(blob):
    directions = g.pixel_directions(len(blob))
    return np.einsum("hw,hw,hwc->c", blob, np.hypot(directions[..., 0], directions[..., 1]), directions)


def test_pixel_centres_follow_the_convention():
    np.testing.assert_allclose(
        rows_and_columns(g.pixel_directions(5), 5, 10), np.indices((5, 10)), atol=1e-14
    )


@pytest.mark.parametrize("width", [64, 67])
def test_sampling_is_bilinear_for_floats_and_nearest_for_integers(width):
    origins = g.icosphere(3).points @ TURN
    where = np.array(rows_and_columns(origins, 32, width))
    inside = (where[0] >= 0) & (where[0] <= 31)
    for dtype, order in ((np.float64, 1), (np.uint8, 0)):
        image = noise(32, width, dtype=dtype)
        expected = map_coordinates(image, where, order=order, mode="grid-wrap")
        found = g.to_sphere(image, 3, antialias=False, rotation=TURN)
        assert found.dtype == dtype
        np.testing.assert_allclose(found[inside], expected[inside], atol=1e-8)


@pytest.mark.parametrize(("height", "rank"), [(1, 0), (7, 0), (33, 4), (200, 2), (515, 3)])
def test_a_constant_stays_constant(height, rank):
    image = np.full((height, 2 * height, 3), 0.3)
    np.testing.assert_allclose(g.rotate_equirect(image, TURN), image, rtol=1e-14)
    np.testing.assert_allclose(g.to_equirect(g.to_sphere(image, rank), height), image, rtol=1e-14)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.uint8, np.int64, bool])
@pytest.mark.parametrize("columns", [0, 1, -7, 45])
def test_a_yaw_of_whole_columns_is_exactly_a_roll(dtype, columns):
    image = noise(45, 90, 2, dtype=dtype)
    rotated = g.rotate_equirect(image, g.yaw_pitch_roll(columns * 4))
    np.testing.assert_array_equal(rotated, np.roll(image, columns, axis=1), strict=True)


def test_a_mirror_flips_the_image():
    image = noise(20, 40, 3)
    np.testing.assert_array_equal(g.rotate_equirect(image, np.diag([1, -1, 1])), image[:, ::-1])


@pytest.mark.parametrize("matrix", [TURN, MIRROR])
def test_every_direction_moves_to_r_p_across_seam_and_poles(matrix):
    directions, points = g.pixel_directions(300), g.icosphere(4).points
    np.testing.assert_allclose(g.rotate_equirect(directions, matrix) @ matrix.T, directions, atol=3e-5)
    np.testing.assert_allclose(g.to_sphere(directions, 4, False, matrix) @ matrix.T, points, atol=3e-5)
    np.testing.assert_allclose(g.to_sphere(directions, 4, True, matrix) @ matrix.T, points, atol=3e-3)


@pytest.mark.parametrize("height", [64, 128])
def test_a_blob_does_not_drift_over_many_round_trips(height):
    p = np.array([-0.8, 0.0, 0.6])  # on the seam
    turned = sampled = np.exp(30 * (g.pixel_directions(height) @ p - 1))
    for _ in range(20):
        turned = g.rotate_equirect(g.rotate_equirect(turned, TURN), TURN.T)
        sampled = g.to_equirect(g.to_sphere(sampled, 4), height)
    for blob in (turned, sampled):
        assert g.geodesic_distance(centre_of(blob), p) < 0.25 * np.pi / height


def test_rows_do_not_wrap_from_zenith_to_nadir():
    sky = np.zeros((64, 128))
    sky[:32] = 1
    assert not g.rotate_equirect(sky, g.yaw_pitch_roll(pitch=3))[40:].any()
    for antialias in (False, True):
        assert not g.to_sphere(sky, 3, antialias)[g.icosphere(3).points[:, 2] < -0.4].any()


@pytest.mark.parametrize("axis", np.eye(3))
def test_detail_finer_than_the_nodes_is_filtered_in_every_direction(axis):
    sphere = g.icosphere(4)
    angle = np.arccos(g.pixel_directions(701) @ axis)
    away_from_the_centres = abs(sphere.points @ axis) < 0.99
    for period in (1.0, 0.66, 0.4):
        rings = np.sin(2 * np.pi * angle / (period * sphere.spacing))
        assert g.to_sphere(rings, 4, antialias=False).std() > 0.5
        assert abs(g.to_sphere(rings, 4)[away_from_the_centres]).max() < 0.06
    broad = np.cos(8 * angle)  # 11 spacings a period, and smooth at both centres
    np.testing.assert_allclose(g.to_sphere(broad, 4), g.to_sphere(broad, 4, antialias=False), atol=0.1)


@pytest.mark.parametrize("antialias", [False, True])
def test_a_photo_is_sampled_as_its_floats_would_be(antialias):
    photo = noise(100, 200, 4, dtype=np.uint8)[..., :3]
    found = g.photo_to_sphere(photo, 3, antialias)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, g.to_sphere(photo / 255, 3, antialias), atol=1e-6)
    assert torch.equal(g.photo_to_sphere(torch.tensor(photo), 3, antialias), torch.tensor(found))


def test_a_photo_is_rotated_as_its_floats_would_be():
    photo = noise(40, 80, 4, dtype=np.uint8)
    rotated = g.rotate_photo(photo, TURN)
    assert rotated.dtype == np.uint8
    np.testing.assert_allclose(rotated, g.rotate_equirect(photo.astype(float), TURN), atol=0.5001)
    assert torch.equal(g.rotate_photo(torch.tensor(photo), TURN), torch.tensor(rotated))


def test_a_huge_photo_needs_little_extra_memory():
    photo = np.zeros((8192, 16384, 3), np.uint8)
    g.photo_to_sphere(photo[:512, :1024], 6), g.to_sphere(photo[:8, :16], 6)  # load the kernels
    tracemalloc.start()
    g.photo_to_sphere(photo, 6), g.photo_to_sphere(photo, 6, antialias=False), g.to_sphere(photo, 6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < photo.nbytes / 20


@pytest.mark.parametrize("height", [1, 2, 31, 64, 801])
def test_a_label_image_shows_each_pixels_nearest_node(height):
    sphere, directions = g.icosphere(3), g.pixel_directions(height)
    shown = sphere.points[g.to_equirect(np.arange(len(sphere)), height)]
    best = sphere.points[sphere.nearest(directions)]
    np.testing.assert_allclose(np.vecdot(shown, directions), np.vecdot(best, directions), rtol=1e-13)


@pytest.mark.parametrize("height", [40, 520])
def test_a_float_image_is_linear_in_each_triangle(height):
    drawn = g.to_equirect(g.icosphere(2).points, height)
    assert g.geodesic_distance(drawn, g.pixel_directions(height)).max() < 1e-13


def test_argmax_to_equirect_equals_the_slow_way():
    scores = np.sin(3 * g.icosphere(3).points @ (noise(3, 5) - 0.5) * 4).astype(np.float32)
    expected = g.to_equirect(scores[:, 1:], 150).argmax(axis=-1) + 1
    scores[:, 0] = -np.inf
    np.testing.assert_array_equal(g.argmax_to_equirect(scores, 150), expected.astype(np.uint8), strict=True)


OPERATIONS = {
    "bilinear": (partial(g.to_sphere, rank=1, antialias=False), (12, 24, 2)),
    "filtered": (partial(g.to_sphere, rank=1), (12, 24, 2)),
    "to_equirect": (partial(g.to_equirect, height=6), (42, 2)),
    "rotate": (partial(g.rotate_equirect, rotation=TURN), (6, 12)),
}


@pytest.mark.parametrize(("operation", "shape"), OPERATIONS.values(), ids=OPERATIONS)
class TestEveryOperation:
    @pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.bool])
    def test_tensors_give_what_arrays_give(self, operation, shape, dtype):
        x = torch.tensor(noise(*shape) * 3).to(dtype)
        expected = operation((x.double() if x.is_floating_point() else x).numpy())
        torch.testing.assert_close(operation(x), torch.tensor(expected).to(dtype))

    def test_gradients_flow(self, operation, shape):
        x = torch.tensor(noise(*shape), requires_grad=True)
        torch.testing.assert_close(operation(x), operation(x.detach()))
        assert torch.autograd.gradcheck(operation, x, fast_mode=True)

    def test_labels_are_never_blended(self, operation, shape):
        assert set(np.unique(operation((noise(*shape) > 0.5) * np.uint16(60000)))) == {0, 60000}

    def test_nan_is_named(self, operation, shape):
        with pytest.raises(ValueError, match="NaN"):
            operation(np.full(shape, np.nan))

    def test_the_input_is_left_alone(self, operation, shape):
        x = noise(*shape)
        operation(x)[:] = 0
        assert x.flags.writeable
        np.testing.assert_array_equal(x, noise(*shape))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: g.to_sphere(np.zeros((30, 40, 3)), 2), "twice as wide.*40×30"),
        (lambda: g.rotate_equirect(np.zeros((3, 32, 64)), TURN), "height, width, channels"),
        (lambda: g.to_sphere(np.zeros((0, 0, 3)), 2), "shape"),
        (lambda: g.to_sphere(np.zeros((4, 8, 3)), 10), "0 to 9"),
        (lambda: g.to_sphere(np.broadcast_to(0.0, (20000, 40000)), 2), "300 megapixels"),
        (lambda: g.to_equirect(np.zeros(12), 20000), "300 megapixels"),
        (lambda: g.to_equirect(np.zeros(12), 0), "height"),
        (lambda: g.to_equirect(np.zeros((100, 3)), 8), "100 nodes"),
        (lambda: g.to_equirect(np.zeros((1, 12, 3)), 8), "one field"),
        (lambda: g.photo_to_sphere(np.zeros((4, 8, 3)), 1), "uint8"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_result_over_the_limit_is_refused():
    with pytest.raises(ValueError, match="over the limit"):
        g.to_equirect(np.zeros((12, 14), np.float32), 12000)
    with pytest.raises(ValueError, match="over the limit"):
        g.icosphere(9).neighbours(8)
