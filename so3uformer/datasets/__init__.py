"""Labelled panoramas: generated rooms, the Earth, Stanford2D3D, folders, and any torch dataset of pairs."""
