"""The training loop, its losses and checkpoints, and the scores and stress test of the paper."""
