"""The still picture that is stored in a notebook for each view, for when there is no kernel."""

import base64
import html
import os
import weakref
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import DisplayHandle

from .frame import Shot

STILLS, PAGES = "SPHEREVIZ_STILLS", "SPHEREVIZ_PAGES"
"""If the first is 1, views are stills alone. If the second names a folder, each is also exported there."""
_CAPTION = "A saved picture. Run this cell, after those above it, to make it live."
# With no kernel, the output before this one is Jupyter's complaint that it has no such widget.
_HIDE_COMPLAINT = (
    "<style>.jp-OutputArea-child:has(+ .jp-OutputArea-child .sv-saved):not(:has(.sv-card))"
    "{display:none!important}</style>"
)
_pictures: "weakref.WeakSet[SavedPicture]" = weakref.WeakSet()
_once: list[Callable[[], None]] = []


class SavedPicture:
    """An output that the live view hides. It is drawn again after a cell, and when the user rests."""

    def __init__(self, name: str, glance: Callable[[], Shot], version: Callable[[], object]) -> None:
        """`version` changes whenever the picture does."""
        self._name, self._glance, self._version = name, glance, version
        self._handle, self._drawn = DisplayHandle(), object()

    def display(self) -> None:
        _reserve(self._handle)
        self._drawn = object()
        _pictures.add(self)

    def update(self) -> None:
        if self not in _pictures or self._drawn == (version := self._version()):
            return
        from .figures.still import lay_out

        self._drawn, shot = version, self._glance()
        kind, data = lay_out(shot).smallest_file()
        picture = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
        markup = (
            f'{_HIDE_COMPLAINT}<div class="sv-saved sv-saved-{self._name}">'
            f'<img src="{picture}" alt="{html.escape(shot.title)}"><p><em>{_CAPTION}</em></p></div>'
        )
        self._handle.update({"text/html": markup, "text/plain": _CAPTION}, raw=True)

    def forget(self) -> None:
        _pictures.discard(self)


def display_still(shot: Callable[[], Shot], text: str, export: Callable[[Path], object]) -> None:
    """A view as it is when its cell ends. The output's metadata names its exported "page", if any."""

    def draw() -> None:
        from .figures.still import lay_out

        metadata = {}
        if folder := os.environ.get(PAGES):
            metadata["page"] = f"{len(list(Path(folder).glob('*.html')))}.html"
            export(Path(folder, metadata["page"]))
        bundle = lay_out(shot(), resolution=200).mimebundle() | {"text/plain": text}
        handle.update(bundle, metadata=metadata, raw=True)

    _reserve(handle := DisplayHandle())
    _once.append(draw)


def _reserve(handle: DisplayHandle) -> None:
    handle.display({"text/plain": ""}, raw=True)
    _draw_after_each_cell()


@cache
def _draw_after_each_cell() -> None:
    def draw_all(_result: Any) -> None:
        while _once:
            _once.pop(0)()
        for picture in list(_pictures):
            picture.update()

    if shell := get_ipython():
        shell.events.register("post_run_cell", draw_all)
