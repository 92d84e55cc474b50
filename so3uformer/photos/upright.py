"""Run a network that prefers upright pictures on a picture that is tilted in any way.

This is canonicalisation (Kaba et al. 2023): an equivariant guide infers up, the picture is turned to put
it on top, the network looks, and its answer is turned back. The whole is as equivariant as the guide.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from .. import geometry
from ..models.prediction import Output

_QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
_SYMMETRIC = 2e-3

Look = Callable[[Tensor], tuple[Tensor, Any]]
Sharpen = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From a rough up to a better one and its confidence, as `Vertical.fit` gives them."""


def run_upright(
    run: Look, x: Float[Tensor, "1 nodes 3"], guess: Float[Tensor, "1 3"], sharpen: Sharpen
) -> Output:
    """The mean of two looks by `run`: one upright about a `guess` at up, and one about the first's answer.

    The up that it returns is that of the second look, with its confidence for a length.
    """
    if guess.norm() < _SYMMETRIC:  # a blank or symmetric picture has no frame of its own
        return Output(run(x)[0], torch.zeros_like(guess))

    turn = partial(geometry.rotate_nodes, interpolate=True)  # nearest nodes would fray straight edges

    def look(frame: Float[np.ndarray, "3 3"]) -> tuple[Tensor, Tensor]:
        logits, up = run(turn(x, frame))
        return turn(logits, frame.T), (up[..., None] * up.new_tensor(frame)).sum(dim=1)

    def best(rough: Tensor) -> Tensor:
        """The sharpened up, as far as it is sure."""
        up, confidence = sharpen(rough)
        return torch.lerp(rough, up, (2 * confidence[:, None]).clamp(max=1))

    guess = best(guess)
    first, better = look(picture_frame(x[0], _unit(guess)))
    # The quarter turn puts the first look's seams in the middle of a view.
    second, last = look(_QUARTER_TURN @ picture_frame(x[0], _unit(best(better))))
    trust = max(0.0, float(_unit(guess) @ _unit(last))) ** 4  # a first look that was tilted counts for less
    up, confidence = sharpen(last)
    return Output((trust * first + second) / (trust + 1), up * confidence[:, None])


def picture_frame(x: Float[Tensor, "nodes 3"], up: Float[np.ndarray, " 3"]) -> Float[np.ndarray, "3 3"]:
    """The rotation that takes `up` to +z, and the bright side of the horizon to +x.

    Any heading would do, but one that turns with the picture puts the views' patches in the same places.
    """
    sphere = geometry.sphere_of(x)
    brightness = x.float().mean(dim=1).cpu().numpy()
    weights = sphere.area_weights * (1 - np.einsum("ic,c->i", sphere.points, up) ** 2) ** 2
    bright = np.einsum(
        "i,ic->c", weights * (brightness - np.average(brightness, weights=weights)), sphere.points
    )
    # The first two columns of Q are `up` and the part of `bright` across it, even if that part is zero.
    q, r = np.linalg.qr(np.stack([up, bright], axis=1))
    top, ahead = (q * np.where(r.diagonal() < 0, -1, 1)).T
    return np.stack([ahead, np.cross(top, ahead), top])


def _unit(up: Float[Tensor, "1 3"]) -> Float[np.ndarray, " 3"]:
    return torch.nn.functional.normalize(up[0].cpu().double(), dim=0).numpy()
