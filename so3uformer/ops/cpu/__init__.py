"""numba kernels. They are compiled on first use for each head size, and kept on disk."""
