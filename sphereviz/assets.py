"""The browser's half of sphereviz, joined into the single script that a widget or a page needs."""

import re
from functools import cache
from pathlib import Path

WEB = Path(__file__).parent / "web"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


@cache
def script(entry: str) -> str:
    """The module `entry` of web/ after all that it imports. They share one scope, so names must differ."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in sources:
            source = (WEB / name).read_text(encoding="utf-8")
            for needed in _IMPORT.findall(source):
                add(needed)
            sources[name] = _IMPORT.sub("", source)

    add(entry)
    return "\n".join(sources.values())


@cache
def style() -> str:
    return (WEB / "style.css").read_text(encoding="utf-8")
