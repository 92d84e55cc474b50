"""`so3uformer digits`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from .settings import Settings

Row = Literal["spin", "mirror", "paper", "planar"]


def digits(
    folder: Path | None = None,
    /,
    *,
    out: Path,
    rows: Annotated[tuple[Row, ...], Parameter(consume_multiple=True)] = ("spin",),
    trainings: Annotated[tuple[Literal["NR", "R"], ...], Parameter(consume_multiple=True)] = ("NR", "R"),
    split: Literal["val", "test"] = "test",
    settings: Settings = None,
) -> None:
    """Train on Spherical MNIST, and fill in its table of NR/NR, R/R and NR/R.

    The recipe is 12 epochs in batches of 64, which takes over an hour a run on a CPU.
    The same command again resumes; with other rows it adds them.

    Parameters
    ----------
    folder
        It holds the four IDX files of MNIST or Fashion-MNIST. By default, the 5,000 bundled digits.
    out
        The folder for digits.json and the runs.
    rows
        Spin convolutions, those with mirror symmetry, the paper's attention, or a planar U-Net.
    trainings
        On unrotated pictures, or under a fresh rotation each time.
    split
        What to score. Give val while you are still choosing.
    """
    from ..studies.digits import benchmark_digits

    print(benchmark_digits(folder, out, rows=rows, trainings=trainings, split=split, **settings or {}))
