"""One picture of an explorer: rows of panels, the controls above them and a sentence below."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, get_args, runtime_checkable

from .charts import Chart
from .controls import Control
from .fields import Field
from .marks import Mark

View = Literal["globe", "map", "inside"]
VIEWS = get_args(View)


def checked_view(view: View) -> View:
    if view not in VIEWS:
        raise ValueError(f"view is one of {', '.join(VIEWS)}, not {view!r}")
    return view


@dataclass
class Score:
    """A large number under a globe, with a bar filled to `fraction`, if that is given."""

    text: str
    label: str = ""
    fraction: float | None = None
    colour: str = "blue"


@dataclass(eq=False)
class Globe:
    """A panel that shows a field. The globes of one frame share a camera, unless they have a `focus`."""

    field: Field
    title: str = ""
    _: KW_ONLY
    caption: str = ""
    marks: Sequence[Mark] = ()
    edges: Literal["mesh", "cells"] | None = None
    """Outline the triangles, or the cell of each node. Lines fade where they would be too dense to see."""
    backdrop: Field | None = None
    """Shows where `field` is unpainted. It may be of another rank."""
    pick: str | None = None
    """The integer trait that a click sets to the nearest node of the field's rank."""
    pen: str | None = None
    """The trait to which a drag adds a stroke, a list of [x, y, z] in the field's own frame."""
    view: View | None = None
    """Fixes the view. By default it follows the explorer's switch."""
    focus: Any = None
    """A direction, (3,), to keep in the centre, magnified by `zoom`."""
    zoom: float = 1.0
    turned: Any = None
    """The rotation (or mirror) that the field has already undergone. It is undone for display."""
    follows: bool = False
    """Turn with the scene of a `TurningExplorer`, in the browser, while Python is still computing."""
    legend: bool = True
    score: Score | None = None
    span: float = 1.0
    """Its share of the row's width."""
    height: int = 320
    """The most pixels that the picture may be tall."""


@dataclass
class Table:
    """A panel of text cells. The first column is aligned left and the others right."""

    rows: Sequence[Sequence[str]]
    title: str = ""
    _: KW_ONLY
    header: Sequence[str] = ()
    caption: str = ""
    span: float = 1.0


Panel = Globe | Chart | Table


@dataclass(eq=False)
class Frame:
    rows: Sequence[Sequence[Panel]]
    controls: Sequence[Sequence[Control]] = ()
    """Lines of controls."""
    message: str = ""
    """What this very picture means, in a sentence or two."""
    unfinished: bool = False
    """Asks for a call of the explorer's `refine` whenever the user is idle."""
    again_after: float | None = None
    """Asks for one after so many seconds, to look for news."""


@dataclass(eq=False)
class Shot:
    """A frame as it is being looked at: all that a still picture of an explorer needs."""

    frame: Frame
    title: str
    view: View
    camera: Sequence[float]
    scene: Any = None
    """The rotation of the scene, if it can be turned."""


@runtime_checkable
class Live(Protocol):
    """What has a frame on show, as every explorer does."""

    def shot(self) -> Shot: ...
