"""Generated interiors with exact labels. See docs/rooms.md."""

from .dataset import Rooms

__all__ = ["Rooms"]
