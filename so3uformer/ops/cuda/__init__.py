"""Triton kernels. None uses atomics, so results repeat from run to run."""
