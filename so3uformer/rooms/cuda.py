"""The same ray caster as one CUDA thread a ray. It needs the numba-cuda package."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from jaxtyping import Float32, UInt8
from torch import Tensor

from .. import hooks
from ..geometry.arrays import upload
from .camera import render_ray
from .catalogue import draw_catalogue
from .compiler import cuda_function
from .records import CATALOGUE, SCENE
from .render import node_rays

cuda: Any = import_module("numba.cuda")  # a type checker would see only numba's own, older, module

_THREADS = 128
_render_ray = cuda_function(render_ray)


def render_rays(
    scenes: Any,
    catalogue: Any,
    frames: Any,
    directions: Any,
    order: Any,
    footprint: float,
    rgb: Any,
    labels: Any,
    depths: Any,
) -> None:
    """The kernel. Records arrive as bytes, since torch owns all the memory."""
    i = cuda.grid(1)
    if i < labels.size:
        _render_ray(
            i,
            scenes.view(SCENE),
            catalogue.view(CATALOGUE),
            frames,
            directions,
            order,
            footprint,
            rgb,
            labels,
            depths,
        )


_kernel = cuda.jit(fastmath=True, max_registers=128)(render_rays)


@cache
def _constants(seed: int, rank: int, device: torch.device) -> tuple[Any, ...]:
    arrays = draw_catalogue(seed).view(np.uint8), *node_rays(rank)[:2]
    return tuple(cuda.as_cuda_array(torch.from_numpy(array).to(device), sync=False) for array in arrays)


def cast_nodes(
    scenes: np.ndarray,
    catalogue_seed: int,
    frames: Float32[np.ndarray, "rooms 3 3"],
    rank: int,
    device: torch.device,
) -> tuple[Float32[Tensor, "rooms nodes 3"], UInt8[Tensor, "rooms nodes"], Float32[Tensor, "rooms nodes"]]:
    """As `render.cast`, queued on torch's current stream."""
    hooks.restore_row_stack()
    rays = node_rays(rank)
    rgb = torch.empty(len(scenes), len(rays.order), 3, dtype=torch.float32, device=device)
    labels = torch.empty(rgb.shape[:2], dtype=torch.uint8, device=device)
    depths = rgb.new_empty(labels.shape)
    with torch.cuda.device(rgb.device):
        catalogue, directions, order = _constants(catalogue_seed, rank, rgb.device)
        tensors = upload(scenes.view(np.uint8), rgb.device), upload(frames, rgb.device), rgb, labels, depths
        rooms, turns, *outputs = (cuda.as_cuda_array(tensor, sync=False) for tensor in tensors)
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        launch = _kernel[-(-labels.numel() // _THREADS), _THREADS, stream]
        launch(rooms, catalogue, turns, directions, order, rays.footprint, *outputs)
    return rgb, labels, depths
