"""Write the bundled digits, from a folder of MNIST's IDX files: `python scripts/make_digits.py FOLDER`."""

import gzip
import sys
from pathlib import Path

import numpy as np

import so3uformer as so3
from so3uformer.bundled import DATA

COUNTS = {"train": 3850, "val": 350, "test": 800}  # the second is a twelfth of the first two


def write(path: Path, array: np.ndarray) -> None:
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def main(folder: str) -> None:
    for part, splits in ("train", ["train", "val"]), ("t10k", ["test"]):
        sets = [(so3.Digits(folder, split), COUNTS[split]) for split in splits]
        write(DATA / f"digits/{part}-images-idx3-ubyte.gz", np.concatenate([d.images[:n] for d, n in sets]))
        write(DATA / f"digits/{part}-labels-idx1-ubyte.gz", np.concatenate([d.labels[:n] for d, n in sets]))


if __name__ == "__main__":
    main(*sys.argv[1:])
