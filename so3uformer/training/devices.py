"""Where a run computes: its device, its precision, and its place among the processes of `torchrun`."""

import atexit
import os
from dataclasses import dataclass
from typing import Any, Self, get_args

import torch
import torch.distributed as dist
from torch import Tensor

from .config import Precision, check_choice


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or a GPU if there is one. Under `torchrun`, each process takes its own GPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be cpu, cuda or cuda:N, not {str(name)!r}")
    if device.type == "cpu":
        return device
    current = torch.cuda.current_device() if torch.cuda.is_available() else 0
    index = int(os.environ.get("LOCAL_RANK", current)) if device.index is None else device.index
    if index >= torch.cuda.device_count():
        raise ValueError(f"there is no device cuda:{index}: torch sees {torch.cuda.device_count()} GPUs")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def autocast(precision: Precision, device: torch.device) -> torch.autocast:
    """The context that a forward pass runs in."""
    check_choice("precision", precision, get_args(Precision))
    native = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    enabled = precision == "bfloat16" or (precision == "auto" and native)
    # Casts of the weights must not be cached across the capture of a CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


@dataclass(frozen=True)
class Team:
    """The processes that share a run. The default is one process alone."""

    index: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        """The process group that is open, or the one that `torchrun` describes in the environment."""
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
        return cls.current()

    @classmethod
    def current(cls) -> Self:
        """The process group that is open, if any."""
        joined = dist.is_available() and dist.is_initialized()
        return cls(dist.get_rank(), dist.get_world_size()) if joined else cls()

    @property
    def leads(self) -> bool:
        """Whether this is the one process that prints and writes."""
        return self.index == 0

    def share(self, count: int) -> slice:
        """This process's part of `count` items; no item is dropped or repeated."""
        return slice(self.index * count // self.size, (self.index + 1) * count // self.size)

    def sum(self, tensor: Tensor) -> Tensor:
        """Add a tensor up over the processes, in place."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def from_leader(self, value: Any) -> Any:
        """The leader's value, in every process."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]
