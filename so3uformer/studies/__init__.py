"""Comparisons of the segmentation networks: the paper's Table 1, and the results that ship."""
