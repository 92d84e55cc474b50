"""The files of panoramas and of label masks, and their way to the sphere."""
