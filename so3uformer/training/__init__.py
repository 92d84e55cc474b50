"""The training loop, run folders, and the stress test of the paper."""
