"""The options that name a dataset, shared by the commands that train and score."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from .. import limits

if TYPE_CHECKING:
    from ..datasets.base import SphereDataset
    from ..training.evaluation import Draw

Split = Literal["train", "val", "test"]
_ROOM_COUNTS = {"train": 2000, "val": 50, "test": 100}


@Parameter(name="*", group="Data", negative_bool=())
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Which panoramas to use.

    Parameters
    ----------
    data
        The root of Stanford2D3D, a folder with classes.txt, images/ and masks/, one with MNIST's
        files, `digits`, `earth`, or by default generated `rooms`.
        A folder of panoramas with one of those names comes first.
    fold
        Stanford2D3D: the official fold. It is 1 unless --lists is given.
    lists
        Stanford2D3D: the folder that holds the paper's stanford2d3d_{train,val,test}.txt.
    published
        Stanford2D3D: a copy of the authors' repository. It sets their lists, tilts and fixed mask, and for
        scoring their split and their ten rotations.
    pose35
        Stanford2D3D or a folder: tilt each panorama by its Pose35 rotation while reading it.
    ignore
        A folder: the id in the masks that means "no label".
    level
        A folder: the panoramas are level, so that a model can learn from them where up is.
    fov
        A folder: the degrees from left to right of sweeps or photos whose tags do not give them.
    count
        Rooms or Earth: how many panoramas. Rooms have 2000 to train on and 100 to test on.
    data_seed
        The seed of the rooms, of the Earth's spins or of the Pose35 rotations.
    """

    data: str | None = None
    fold: Literal[1, 2, 3] | None = None
    lists: Path | None = None
    published: Path | None = None
    pose35: bool = False
    ignore: int | None = None
    level: bool = False
    fov: float | None = None
    count: int | None = None
    data_seed: int = 0

    def __post_init__(self) -> None:
        if self.count is not None:
            limits.whole_number("--count", self.count, 1, limits.PANORAMAS)
        if self.published is not None and self.data_seed:
            raise ValueError("--data-seed does not go with --published, whose tilts are those of seed 0")

    def stress_test(
        self, split: Split | None, rotations: int | None, draw: "Draw | None" = None
    ) -> tuple[Split, int, "Draw"]:
        """What to score, and under which rotations, where the command line has left that open."""
        if self.published is None:
            return split or "test", 30 if rotations is None else rotations, draw or "paper"
        return split or "val", 10 if rotations is None else rotations, draw or "published"

    @property
    def _root(self) -> Path:
        return Path(self.data or "rooms").expanduser()

    def part(self, split: Split) -> str:
        """What `open(split)` gives, in words, for a report."""
        from .. import LabelledFolder

        is_whole = self._kind() == "a folder" and not LabelledFolder.splits(self._root)
        return "the whole folder, which has no splits" if is_whole else f"{split} split"

    def open(self, split: Split, rank: int) -> "SphereDataset":
        """One split of the data. A folder that has no split subfolders gives all of its panoramas."""
        from .. import Digits, Earth, LabelledFolder, Rooms, Stanford2D3D
        from ..datasets.idx import holds_idx

        kind = self._kind()
        pose35 = self.data_seed if self.pose35 else None
        if kind == "rooms":
            count = _ROOM_COUNTS[split] if self.count is None else self.count
            return Rooms(count, seed=self.data_seed, rank=rank, split=split)
        if kind == "digits":
            return Digits(self._root if holds_idx(self._root) else None, split, rank=rank)
        if kind == "earth":
            return Earth(split, count=self.count, seed=self.data_seed, rank=rank)
        if self.published is not None:
            return Stanford2D3D.as_published(self._root, self.published, split, rank)
        if kind == "Stanford2D3D":
            return Stanford2D3D(
                self._root, split, fold=self.fold, lists=self.lists, pose35_seed=pose35, rank=rank
            )
        part = split if LabelledFolder.splits(self._root) else None
        if part is None and split != "train":
            print(
                f"{self.data} has no splits, so all of it is scored, with any that was trained on",
                file=sys.stderr,
            )
        return LabelledFolder(
            self._root,
            part,
            ignore=self.ignore,
            level=self.level,
            fov=self.fov,
            pose35_seed=pose35,
            rank=rank,
        )

    def validation(self, rank: int) -> "SphereDataset | None":
        """The validation split, or None where the data has none: the test split never stands in for it."""
        from .. import LabelledFolder

        kind = self._kind()
        if kind == "Stanford2D3D" and self.lists is None and self.published is None:
            return None
        if kind == "a folder" and "val" not in LabelledFolder.splits(self._root):
            return None
        count = None if self.count is None else min(self.count, _ROOM_COUNTS["val"])
        return replace(self, count=count).open("val", rank)

    def _kind(self) -> str:
        """What `data` names. An option that it would not use is an error, never silently dropped."""
        from ..datasets.idx import holds_idx
        from ..datasets.layout import holds_panoramas
        from ..datasets.stanford import is_stanford2d3d

        root = self._root
        if self.data is None or (
            self.data in ("rooms", "earth") and not (holds_panoramas(root) or is_stanford2d3d(root))
        ):
            kind, allowed = root.name, {"count"}
        elif not holds_panoramas(root) and (self.data == "digits" or holds_idx(root)):
            kind, allowed = "digits", set()
        elif not root.is_dir():
            raise ValueError(f"--data is rooms, earth, digits or a folder, and there is no folder {root}")
        elif is_stanford2d3d(root) and self.published is not None:
            kind, allowed = "Stanford2D3D with --published", {"published"}
        elif is_stanford2d3d(root):
            kind, allowed = "Stanford2D3D", {"fold", "lists", "pose35"}
        else:
            kind, allowed = "a folder", {"ignore", "level", "fov", "pose35"}
        for option in ("fold", "lists", "published", "pose35", "ignore", "level", "fov", "count"):
            if option not in allowed and getattr(self, option) is not getattr(DataOptions, option):
                raise ValueError(f"--{option} does not apply to {kind}")
        return kind
