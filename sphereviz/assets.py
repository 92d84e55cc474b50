"""The browser's half of sphereviz, as `npm run build` makes it from web/."""

from functools import cache
from pathlib import Path

WEB = Path(__file__).parent / "web"
STATIC = Path(__file__).parent / "static"


@cache
def built(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")
