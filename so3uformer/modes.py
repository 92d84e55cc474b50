"""Look at a network without changing it: no dropout, no new BatchNorm statistics, no gradients."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn


@contextmanager
def evaluating(function: object) -> Iterator[None]:
    """Put a module in eval mode, or every module that a function calls. Each gets its own mode back."""
    if "torch" not in sys.modules:
        yield
        return
    import torch

    were_training: list[nn.Module] = []
    thread = threading.get_ident()

    def calm(module: "nn.Module", _inputs: object = None) -> None:
        if threading.get_ident() == thread:  # another thread may be training a network of its own
            for part in module.modules():
                if part.training:
                    were_training.append(part)
                    part.training = False

    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        if isinstance(function, torch.nn.Module):
            calm(function)
        else:
            stack.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(calm))
        try:
            yield
        finally:
            for part in were_training:
                part.training = True
