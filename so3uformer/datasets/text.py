"""The small text files of a dataset."""

import json
import re
from pathlib import Path
from typing import Any

from ..classes import UNLABELLED

_CSV_MARKS = ' \t,;"'
_ID_THEN_NAME = re.compile(r'(\d+)(?:\.0?)?[\s,;:="]+(.+)')


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The line numbers and the stripped lines, less blank ones and # comments."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_classes(path: Path) -> tuple[str, ...]:
    """One name a line, for ids 0, 1, 2 and so on. If the lines start with ids, they have to be those."""
    lines = [(number, bare) for number, line in read_lines(path) if (bare := line.strip(_CSV_MARKS))]
    numbered = [_ID_THEN_NAME.fullmatch(line) for _, line in lines]
    has_ids = 2 * sum(map(bool, numbered)) > len(lines)  # a single name such as "3 seater" is not an id
    names: list[str] = []
    for (number, line), match in zip(lines, numbered, strict=True):
        place = f"{path}, line {number}"
        if has_ids and not (match and int(match[1]) == len(names)):
            raise ValueError(f"{place}: expected id {len(names)} and its name, not {line!r}; ids start at 0")
        name = match[2] if has_ids and match else line
        if not any(map(str.isalnum, name)) or name in names:
            raise ValueError(f"{place}: {name!r} is {'there twice' if name in names else 'not a class name'}")
        names.append(name)
    if not 2 <= len(names) <= UNLABELLED:
        raise ValueError(f"{path} has {len(names)} of the 2 to {UNLABELLED} class names it needs, one a line")
    return tuple(names)
