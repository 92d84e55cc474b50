"""The batch of each step: a function of the seed and the step's number alone.

So the step's number is both the position in the data and the state of the random draws. A resumed run, or
one spread over more processes, sees the same panoramas under the same augmentation.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import tee
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int64
from torch import Tensor

from ..geometry import random_rotations
from .augment import draw_jitter, draw_rotations, jitter_colours, make_turn, node_maps
from .config import TrainConfig
from .devices import Team
from .feed import Feed

_ORDER, _AUGMENTATION, _CONSISTENCY = range(3)  # independent random streams


class Batch(NamedTuple):
    """What one step reads. The last three are one rotation: idx_proj and idx_img of Eq. 18, and R."""

    x: Float32[Tensor, "batch nodes channels"]
    targets: Tensor
    up: Float32[Tensor, "batch 3"]
    token_map: Int64[Tensor, " tokens"] | None = None
    node_map: Int64[Tensor, "1 nodes"] | None = None
    matrix: Float32[Tensor, "1 3 3"] | None = None

    def split(self, parts: int) -> list["Batch"]:
        pieces = zip(*(field.tensor_split(parts) for field in self[:3]), strict=True)
        return [self._replace(x=x, targets=targets, up=up) for x, targets, up in pieces]


def batch_indices(step: int, batch_size: int, panoramas: int, seed: int) -> list[int]:
    """A step's part of an endless chain of shuffled epochs, so that every batch is full."""
    positions = range(step * batch_size, (step + 1) * batch_size)
    return [int(_epoch_order(seed, at // panoramas, panoramas)[at % panoramas]) for at in positions]


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, panoramas: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER, epoch]).permutation(panoramas)


def batches(
    feed: Feed, config: TrainConfig, steps: range, *, consistency: bool, team: Team
) -> Iterator[Batch]:
    """This process's part of the augmented batch of each step, on the device."""
    mine = team.share(config.batch_size)
    is_turned = config.rotate != "none" or (config.flip and feed.task.mirrors)

    def draws(step: int) -> tuple[np.ndarray | None, np.ndarray]:
        rng = np.random.default_rng([config.seed, _AUGMENTATION, step])
        matrices = draw_rotations(rng, config, feed.task.mirrors)[mine]
        return matrices if is_turned else None, draw_jitter(rng, config)[mine]

    indices = (batch_indices(step, config.batch_size, len(feed), config.seed)[mine] for step in steps)
    for_turns, for_colours = tee(map(draws, steps))
    samples = feed.stream(indices, (matrices for matrices, _ in for_turns), config.workers)
    for step, (x, targets, up), (_, jitter) in zip(steps, samples, for_colours, strict=True):
        if config.jitter and x.shape[2] != 3:
            raise ValueError(f"jitter changes colours, and these inputs have {x.shape[2]} channels")
        batch = Batch(jitter_colours(x, jitter) if config.jitter else x, targets, up)
        if consistency:
            rotation = random_rotations(
                1, np.random.default_rng([config.seed, _CONSISTENCY, step])
            ).as_matrix()
            node_map, matrix = make_turn(feed.rank, rotation, feed.device)
            batch = batch._replace(
                token_map=node_maps(feed.rank - 1, rotation, feed.device)[0], node_map=node_map, matrix=matrix
            )
        yield batch
