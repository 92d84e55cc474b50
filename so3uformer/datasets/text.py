"""The small text files of a dataset."""

import json
import re
from pathlib import Path
from typing import Any

from ..classes import UNLABELLED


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
    """One name a line, for ids 0, 1, 2 and so on. If every line starts with an id, it has to be that one."""
    lines = read_lines(path)
    numbered = [re.fullmatch(r"(\d+)[\s,;:.=]+(.+)", line) for _, line in lines]
    names: list[str] = []
    for index, ((number, name), match) in enumerate(zip(lines, numbered, strict=True)):
        if match and all(numbered):
            if int(match[1]) != index:
                raise ValueError(
                    f"{path}, line {number}: ids count up from 0, so this is {index}, not {match[1]}"
                )
            name = match[2]
        elif match and index == 1 and all(numbered[1:]) and match[1] == "0":
            raise ValueError(f"{path}, line {lines[0][0]}: remove the heading; each line is a class")
        if name in names:
            raise ValueError(f"{path}, line {number}: the class {name!r} is there twice")
        names.append(name)
    if not 2 <= len(names) <= UNLABELLED:
        raise ValueError(f"{path} has {len(names)} of the 2 to {UNLABELLED} class names it needs, one a line")
    return tuple(names)
