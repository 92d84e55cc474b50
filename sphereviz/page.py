"""One HTML file that holds an explorer's script and its precomputed frames."""

import base64
import gzip
import html
import json
import string
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from so3uformer.atomic import write_whole

from . import assets
from .state import Changes, Drawing
from .wire import Blobs, encode_frame


def checked_page(path: Path) -> Path:
    """Refuses a bad name, and makes the folder, before any frame is computed."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"an exported page is named *.html, not {path.name!r}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_page(path: Path, drawing: Drawing, states: Callable[[], Iterable[Changes]]) -> Path:
    """Writes the present frame and those of `states`. Users' text is in base64, so is never markup."""
    checked_page(path)
    content, blobs = _record(drawing, [{}, *states()])
    write_whole(path, page_of(drawing.title or "sphereviz", assets.built("page.js"), content, blobs).encode())
    return path


def page_of(title: str, script: str, content: dict[str, Any], blobs: Blobs) -> str:
    index = json.dumps({**content, "sizes": {name: len(data) for name, data in blobs.items()}})
    packed = gzip.compress(b"".join([index.encode(), b"\n", *blobs.values()]), compresslevel=6, mtime=0)
    return string.Template((assets.WEB / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title),
        style=assets.built("style.css"),
        script=script,
        data=base64.b64encode(packed).decode(),
    )


def _record(drawing: Drawing, states: list[Changes]) -> tuple[dict[str, Any], Blobs]:
    start, blobs = drawing.state, Blobs()
    distinct = {_key(start | dict(changes)): changes for changes in states}
    frames = [encode_frame(shot.frame, drawing, blobs) for shot in drawing.visit(distinct.values())]
    return {"frames": frames, "view": drawing.view, "camera": drawing.camera}, blobs


def _key(state: dict[str, Any]) -> str:
    return repr([float(value) if type(value) is int else value for _, value in sorted(state.items())])
