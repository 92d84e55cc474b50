"""`classes.txt`, as people type it and as labelling tools write it. Whatever is unclear is an error."""

import re
from pathlib import Path
from typing import NamedTuple

from ..classes import UNLABELLED
from .text import read_lines

Colour = tuple[int, int, int]

_CSV_MARKS = ' \t,;"|'
_APART = r'[\s,;:="|]'
_DECORATION = re.compile(r"^[-*•]\s+|\s#\s.*")  # a bullet, or a comment at the end
_RGB = re.compile(rf"(.+?){_APART}+[(\[]?(\d{{1,3}})[\s,;]+(\d{{1,3}})[\s,;]+(\d{{1,3}})[)\]]?(?::.*)?")
_HEX = re.compile(rf"(.+?){_APART}+#([0-9a-fA-F]{{6}})")
_ID_FIRST = re.compile(rf"(?P<id>-?\d+)(?:\.0?|\))?(?P<apart>{_APART}+(?:-\s+)?)(?P<name>.+)")
_ID_LAST = re.compile(rf"(?P<name>.+?)(?P<apart>{_APART}+)(?P<id>-?\d+)(?:\.0)?")
_MORE_COLUMNS = re.compile(r'[\t"|]|[,;:=]\s*-?\d|^\d\S*[,;]')
_HEADER_WORDS = {"class", "classname", "label", "name", "category", "id", "index", "colour", "color", "rgb"}
_TITLE_WORDS = {"classes", "labels", "names", "categories", "labelmap"}
_LABELME_VOID = "__ignore__"


class ClassList(NamedTuple):
    names: tuple[str, ...]
    colours: tuple[Colour, ...] = ()
    """The colour of each class in the masks, if the file gives them."""
    has_void: bool = False
    """Whether the file says that 255 means no label, as labelme's does."""


class _Line(NamedTuple):
    place: str
    text: str
    colour: Colour | None


def read_classes(path: Path) -> ClassList:
    """One class a line: a name, perhaps with its id before or after it, and perhaps then its colour."""
    bare = ((n, _DECORATION.sub("", line).strip(_CSV_MARKS)) for n, line in read_lines(path))
    lines = [_Line(f"{path}, line {n}", *_split_colour(text)) for n, text in bare if text]
    if has_void := bool(lines) and lines[0].text == _LABELME_VOID:
        del lines[0]
    if not 2 <= len(lines) <= UNLABELLED:
        raise ValueError(f"{path} has {len(lines)} of the 2 to {UNLABELLED} class names it needs, one a line")
    lines = _in_order_of_id(lines)

    for index, line in enumerate(lines):
        earlier = lines[:index]
        for wrong, cause in (
            (not any(map(str.isalpha, line.text)) and not line.text.isdigit(), "is not a class name"),
            (line.text in (other.text for other in earlier), "is there twice"),
            (line.text == _LABELME_VOID, "is labelme's mark for no label, and belongs on the first line"),
            (_MORE_COLUMNS.search(line.text), "holds more than a name, an id and a colour"),
            (bool(line.colour) != bool(lines[0].colour), "is unlike the first: give all a colour, or none"),
            (line.colour and max(line.colour) > 255, "has a colour past 255"),
            (line.colour and line.colour in (other.colour for other in earlier), "repeats a colour"),
        ):
            if wrong:
                raise ValueError(f"{line.place}: {line.text!r} {cause}")
    colours = tuple(line.colour for line in lines if line.colour)
    return ClassList(tuple(line.text for line in lines), colours, has_void)


def _split_colour(text: str) -> tuple[str, Colour | None]:
    if match := _RGB.fullmatch(text):  # CVAT's `wall:128,0,0::` too
        return match[1], (int(match[2]), int(match[3]), int(match[4]))
    if match := _HEX.fullmatch(text):
        red, green, blue = bytes.fromhex(match[2])
        return match[1], (red, green, blue)
    return text, None


def _in_order_of_id(lines: list[_Line]) -> list[_Line]:
    """The lines with their names alone. Either all of them give an id, or none does."""
    for pattern in _ID_FIRST, _ID_LAST:
        matches = [pattern.fullmatch(line.text) for line in lines]
        found = [match for match in matches if match]
        if all(match["apart"] == " " for match in found):  # the numbers may be part of the names
            if len({match["name"] for match in found}) < len(found):  # "zone 1", "zone 2"
                continue
            near_their_place = (match and abs(int(match["id"]) - n) <= 1 for n, match in enumerate(matches))
            if not all(matches) and not (pattern is _ID_FIRST and any(near_their_place)):  # "3 seater"
                continue
        return _numbered(lines, matches)
    _check_for_header(lines)
    return lines


def _numbered(lines: list[_Line], matches: list[re.Match[str] | None]) -> list[_Line]:
    given = {int(match["id"]) for match in matches if match}
    by_id: dict[int, _Line] = {}
    for line, match in zip(lines, matches, strict=True):
        expected = min(set(range(len(lines) + 1)) - by_id.keys())
        is_shuffled = given == set(range(len(lines)))
        if not match or not (is_shuffled or int(match["id"]) == expected):
            advice = "ids run from 0 with no gap" if match else "give every line its id, and a header a #"
            raise ValueError(
                f"{line.place}: expected id {expected} and its name, not {line.text!r}; {advice}"
            )
        by_id[int(match["id"])] = line._replace(text=match["name"])
    return [by_id[index] for index in range(len(lines))]


def _check_for_header(lines: list[_Line]) -> None:
    """With no ids, a header would pass for class 0 and shift every name."""
    first, *others = (set(re.findall(r"[^\W_]+", line.text.lower())) for line in lines)
    own = first.difference(*others)
    if lines[0].text.endswith(":") or own & _TITLE_WORDS or (own and first <= _HEADER_WORDS):
        raise ValueError(
            f"{lines[0].place}: {lines[0].text!r} looks like a header; delete it or, if it is class 0, "
            "start every line with its id"
        )
