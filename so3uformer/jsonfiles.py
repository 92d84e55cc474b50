"""JSON files: records of runs, results and datasets."""

import json
from pathlib import Path
from typing import Any

from .atomic import write_whole


def read_json(path: Path) -> Any:
    """The contents of a JSON file, with the file's name in any complaint."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def write_json(path: Path, value: Any) -> None:
    """`write_whole` for JSON."""
    write_whole(path, (json.dumps(plain(value), indent=1) + "\n").encode())


def plain(value: Any) -> Any:
    """`value` as it comes back from a JSON file: lists, Python's own numbers, and None for NaN."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()), parse_constant=lambda _: None)
