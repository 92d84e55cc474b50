"""The `photo` model: the steered network, fed with the features of a frozen image backbone."""
