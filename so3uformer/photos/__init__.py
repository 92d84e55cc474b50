"""Segmenting photographs, and the `photo` model: the steered network, fed by a frozen image backbone."""
