"""The contract of a model, the networks, their presets and their weight files."""
