"""The icosphere, its tangent planes, rotations and equirectangular maps. See docs/conventions.md.

Geometry is NumPy float64, computed once per rank and shared as read-only arrays. Fields (images and values on
nodes) may be NumPy or torch and come back as the same kind. Names load on first use: numba and SciPy take
longer to import than most of this takes to run.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
