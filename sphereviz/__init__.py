"""Live globes, explorers and figures for fields on the sphere. Names load on first use."""

import os

import lazy_loader

# The browser shares the cores with the models. By default torch's threads spin while they wait for one that
# has lost its core, which can make a frame ten times slower. This counts only if torch is not loaded yet.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
