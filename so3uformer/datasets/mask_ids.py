"""Which class each value of a mask stands for.

A palette's indices are not always the ids: editors reorder a palette, and make one up when they convert a
colour picture. So colours decide wherever they are known, and indices only where the palette was designed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Integer

from ..classes import INDOOR_CLASSES, UNLABELLED
from ..images.masks import Mask, read_mask
from ..palette import class_colours
from .class_list import ClassList, Colour

_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)


class MaskReader:
    """Reads the masks of one folder. Where one file leaves doubt, it looks at the others."""

    def __init__(
        self, classes: ClassList, ignore: int | None, every_mask: Callable[[], Sequence[Path]]
    ) -> None:
        self.classes, self.ignore, self._every_mask = classes, ignore, every_mask
        self.void = [] if ignore is None else [ignore]
        """The ids that mean no label. 255 is never a class, so it is one of them once there are any."""
        if self.void or classes.has_void:
            self.void.append(UNLABELLED)

    def ids(self, path: Path) -> tuple[Integer[np.ndarray, "height width"], list[int]]:
        """The id of each pixel, which may be no class, and the ids that transparent pixels have."""
        mask = read_mask(path)
        ids = self._from_grey(mask, path) if mask.palette is None else self._from_palette(mask, path)
        return ids, [] if mask.clear is None else np.unique(ids[mask.clear]).tolist()

    def labels(self, path: Path) -> np.ndarray:
        """The class of each pixel as uint8, or `UNLABELLED`."""
        ids, clear = self.ids(path)
        if unclear := [found for found in clear if found not in self.void]:
            raise ValueError(
                f"{path} has transparent pixels with id {unclear[0]}; if they have no label, set ignore to "
                f"{unclear[0]}, and otherwise save the mask without transparency"
            )
        ignored = np.logical_or.reduce([ids == void for void in self.void], initial=False)
        wrong = ((ids < 0) | (ids >= len(self.classes.names))) & ~ignored
        if wrong.any():
            found = ids.flat[wrong.argmax()]
            raise ValueError(
                f"{path} holds id {found}, and classes.txt names 0 to {len(self.classes.names) - 1}; "
                f"if it means no label, set ignore to {found}, and otherwise give it its class's id"
            )
        return np.where(ignored, np.uint8(UNLABELLED), ids.astype(np.uint8, copy=False))

    def _from_grey(self, mask: Mask, path: Path) -> np.ndarray:
        values, colours = mask.values, self.classes.colours
        if greys := {colour[0]: index for index, colour in enumerate(colours) if len(set(colour)) == 1}:
            levels = np.unique(values).tolist()  # a colour mask may happen to hold greys alone
            if greys.keys() >= set(levels) and max(levels) >= len(colours):
                return np.array([greys.get(level, 0) for level in range(256)], np.uint8)[values]
        white = int(values.max()) if len(self.classes.names) == 2 and not self.classes.has_void else 0
        if white not in (255, 65535) or not _is_black_and_white(values) or not self._all_black_and_white:
            return values
        if self.ignore == white:
            raise ValueError(
                f"{path} and the other masks hold only 0 and {white}, so {white} is the class "
                f"{self.classes.names[1]!r}; ignoring it would leave nothing to tell apart"
            )
        return (values > 0).astype(np.uint8)

    def _from_palette(self, mask: Mask, path: Path) -> np.ndarray:
        assert mask.palette is not None
        palette: list[Colour] = [(r, g, b) for r, g, b in mask.palette.tolist()]
        used = mask.used.tolist()
        if self.classes.colours:
            table = {colour: index for index, colour in enumerate(self.classes.colours)}
            if not mask.is_colour:
                table = {palette[index]: index for index in {*self.void, UNLABELLED} & {*used}} | table
            if unknown := [palette[index] for index in used if palette[index] not in table]:
                raise ValueError(f"{path} holds the colour {unknown[0]}, which classes.txt gives to no class")
        elif mask.is_colour:
            raise ValueError(f"{path} is a colour picture; {self._advice(palette[used[-1]])}")
        elif all(palette[index] == (index,) * 3 for index in used):
            return self._from_grey(mask, path)
        elif {*palette} <= {_BLACK, _WHITE}:
            return self._from_grey(Mask(mask.palette[mask.values, 0]), path)
        elif all(len(set(colour)) == 1 for colour in palette) and any(
            0 < grey < 32 and grey != index for index, (grey, *_) in enumerate(palette)
        ):  # what a PNG optimiser makes of a grey mask
            raise ValueError(
                f"{path} has a palette of dark greys, so its ids are unclear; save it as plain grey"
            )
        else:
            table = self._known_colours(palette, used, path)
        if not table:
            return mask.values
        return np.array([table.get(colour, 0) for colour in palette], np.uint8)[mask.values]

    def _known_colours(self, palette: list[Colour], used: list[int], path: Path) -> dict[Colour, int]:
        """The ids of a well-known set of colours, or nothing if the indices can be taken for the ids."""
        count = len(self.classes.names)
        tables = [_voc_colours()]
        if {*palette} & {*list(_our_colours(count))[: len(INDOOR_CLASSES)]}:
            tables.insert(0, _our_colours(count))
        if any(all(table.get(palette[index]) == index for index in used) for table in tables):
            return {}
        for table in tables:
            fits = all(table.get(palette[index], count) in (*range(count), UNLABELLED) for index in used)
            if fits and {*palette} <= {*table}:
                return table
        if self._share_a_designed_palette:
            return {}
        raise ValueError(
            f"{path} has a palette whose order may not be that of the ids, as an editor may have made or "
            f"reordered it; {self._advice(palette[used[-1]])}"
        )

    def _advice(self, colour: Colour) -> str:
        example = f"{self.classes.names[-1]}:{','.join(map(str, colour))}"
        return f"save the ids as plain grey, or give each class its colour in classes.txt, as in {example}"

    @cached_property
    def _all_black_and_white(self) -> bool:
        return all(mask.palette is not None or _is_black_and_white(mask.values) for mask in self._masks())

    @cached_property
    def _share_a_designed_palette(self) -> bool:
        """A palette that a converter made up differs from file to file, and has no colour to spare."""
        first, has_spare = None, False
        for mask in self._masks():
            if mask.palette is None or mask.is_colour:
                continue
            first = mask.palette if first is None else first
            if not np.array_equal(mask.palette, first):
                return False
            has_spare = has_spare or bool(np.delete(mask.palette, mask.used, axis=0).any())
        return has_spare

    def _masks(self) -> Iterator[Mask]:
        for path in self._every_mask():
            try:
                yield read_mask(path)
            except ValueError:  # it is named when its own turn comes
                continue


def _is_black_and_white(values: np.ndarray) -> bool:
    top = values.max()
    return top in (0, 255, 65535) and bool(((values == 0) | (values == top)).all())


@cache
def _our_colours(count: int) -> dict[Colour, int]:
    colours = class_colours(max(count, len(INDOOR_CLASSES))).tolist()
    return {(r, g, b): index for index, (r, g, b) in enumerate(colours)} | {_BLACK: UNLABELLED}


@cache
def _voc_colours() -> dict[Colour, int]:
    """PASCAL VOC's, which labelme and others use: the bits of an id, dealt out to red, green and blue."""

    def channel(index: int, first_bit: int) -> int:
        return sum((index >> 3 * place + first_bit & 1) << 7 - place for place in range(3))

    return {(channel(index, 0), channel(index, 1), channel(index, 2)): index for index in range(256)}
