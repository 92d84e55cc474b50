"""Pose35: the paper's benchmark, in which each panorama has its own fixed tilt of up to 35°."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from ..geometry import random_tilt
from ..jsonfiles import read_json

RECORD = "pose35.json"
AUTHORS_RECORD = "pose_perturb_meta.jsonl"
"""It marks the folder that the authors' own script writes, whose tilts are those of seed 0."""
FORMAT = 1


def pose35_rotation(photo: str, seed: int = 0) -> Float[np.ndarray, "3 3"]:
    """The authors' rotation for a photograph, whose path is from the dataset's root, with `/`."""
    digest = hashlib.sha1(photo.encode(errors="surrogateescape"), usedforsecurity=False).digest()
    rng = np.random.RandomState((seed + int.from_bytes(digest[:4], "little")) % 2**32)
    return random_tilt(rng, max_degrees=35).as_matrix()


def read_record(root: Path) -> dict[str, Any] | None:
    """What a Pose35 copy says of itself, or None for any other folder."""
    if not (root / RECORD).is_file():
        return None
    record = read_json(root / RECORD)
    found = record.get("format") if isinstance(record, dict) else None
    if found != FORMAT:
        raise ValueError(f"{root / RECORD} has format {found!r}, and this version reads format {FORMAT}")
    if missing := {"source", "seed", "complete", "rotations"} - record.keys():
        raise ValueError(f"{root / RECORD} lacks {', '.join(sorted(missing))}")
    return record


def recorded_rotations(root: Path) -> dict[str, Float[np.ndarray, "3 3"]]:
    """The rotation that each photograph of a Pose35 copy was given; nothing for any other folder."""
    record = read_record(root)
    if record is None:
        return {}
    if not record["complete"]:
        raise ValueError(f"{root} is an unfinished Pose35 copy; run `so3uformer pose35` again to finish it")
    return {photo: np.array(matrix) for photo, matrix in record["rotations"].items()}
