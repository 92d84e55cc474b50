"""One U-shaped spherical transformer, of which `baseline`, `paper` and `steered` are presets."""
