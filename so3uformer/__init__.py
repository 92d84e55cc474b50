"""Rotation-robust segmentation of 360° panoramas, and the geometry under it.

Names load on first use, so that `import so3uformer` and `so3uformer --help` do not wait for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
