import numpy as np
import torch

import so3uformer as so3
from so3uformer.photos.dinov2 import PATCH
from so3uformer.photos.views import Views, patch_lift


def view_directions():
    return Views(5)(torch.tensor(so3.icosphere(5).points, dtype=torch.float32)[None])


def test_the_front_view_is_the_middle_of_the_panorama_unmirrored():
    front = view_directions()[0].numpy()
    panorama = so3.pixel_directions(len(front))
    margin = (panorama.shape[1] - front.shape[1]) // 2
    assert abs(front - panorama[:, margin:-margin]).max() < 0.05


def test_patches_go_back_to_where_they_were_seen():
    patches = torch.nn.functional.avg_pool2d(view_directions().permute(0, 3, 1, 2), PATCH)
    lifted = patch_lift(4) @ patches.permute(0, 2, 3, 1).reshape(-1, 3).numpy()
    points = so3.icosphere(4).points
    errors = np.linalg.norm(lifted - points, axis=1)
    assert errors[abs(points[:, 2]) < 0.99].max() < 0.01
    assert errors.max() < 0.06  # a pole is half a patch from the nearest centre


def test_a_constant_stays_constant_across_the_seams():
    lift = patch_lift(3)
    np.testing.assert_allclose(lift @ np.ones(lift.shape[1]), 1)
