"""One HTML file that holds an explorer's script and its precomputed frames."""

import base64
import gzip
import html
import json
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

from so3uformer.atomic import write_whole

from . import assets
from .wire import Blobs


def checked_page(path: Path) -> Path:
    """Refuses a bad name, and makes the folder, before any frame is computed."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"an exported page is named *.html, not {path.name!r}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_page(path: Path, title: str, record: Callable[[], tuple[dict[str, Any], Blobs]]) -> Path:
    """Writes what `record` returns. Users' text travels inside base64, so it cannot become markup."""
    checked_page(path)
    content, blobs = record()
    index = json.dumps({**content, "sizes": {name: len(data) for name, data in blobs.items()}})
    packed = gzip.compress(b"".join([index.encode(), b"\n", *blobs.values()]), compresslevel=6, mtime=0)
    page = string.Template((assets.WEB / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title or "sphereviz"),
        style=assets.style(),
        script=assets.script("page.js"),
        data=base64.b64encode(packed).decode(),
    )
    write_whole(path, page.encode())
    return path
