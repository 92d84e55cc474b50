"""The commuting square: does it matter whether you rotate first or apply f first?"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import traitlets
from scipy.special import softmax

import so3uformer as so3
from so3uformer.geometry import Equivariance, filters, node_count
from so3uformer.geometry.arrays import as_numpy
from so3uformer.geometry.rotations import node_axis

from ..charts import Bars, Chart
from ..controls import Button, Choice, Control, Play
from ..fields import Colours, Field, Labels, Scalars, component_colours
from ..frame import Frame, Globe
from ..scenes import open_models
from .automatic import AUTOMATIC, AutomaticShelf
from .looking import BUNDLED, SceneExplorer

FILTERS = {
    "northward slope": filters.northward_slope,
    "edge strength": filters.edge_strength,
    "shade by latitude": filters.shade_by_latitude,
    "blur": filters.blur,
}
_ROUNDING = 1e-4  # of float32, after many layers
_PROBES = (7, 23, 41)  # of the mesh's rotations, which together generate all 60
_SMALL = 0.1
_GLOBE = 175
_MOST_INVARIANTS = 1024  # more numbers than this are a field of the wrong length
_NODE_COUNTS = {node_count(rank) for rank in range(1, 10)}


class _Subject:
    """One function on one input. f(x) is the same at every rotation, so it is computed once."""

    def __init__(self, f: Callable[[Any], Any], x: Any, classes: tuple[str, ...] = ()) -> None:
        self.f, self.x = f, so3.rotate_nodes(x, np.eye(3))  # a checked copy
        self.output = so3.equivariance_error(f, x, np.eye(3)).output
        self.paint_input, self.paint_output = _painter(x), _painter(self.output, classes)

    def __call__(self, x: Any) -> Any:
        return self.output if bool((x == self.x).all()) else self.f(x)

    @cached_property
    def on_the_mesh(self) -> float:
        """The worst error under some symmetries of the mesh. They resample nothing, so it is all f's own."""
        symmetries = so3.icosphere(0).symmetries[list(_PROBES)]
        return max(so3.equivariance_error(self, self.x, symmetry).error for symmetry in symmetries)


class CommutingSquare(SceneExplorer):
    """What `equivariance` returns. `result` is `so3uformer.equivariance_error` for the frame on show."""

    title = "Rotate first, or apply f first?"
    hint = (
        "Drag any globe to choose the rotation R. If f is equivariant, both routes end at the same picture."
    )

    function = traitlets.Unicode()
    """A name in the menu of functions."""

    result: Equivariance
    _subject_key: object = None
    _new_shelf = AutomaticShelf
    _shelf: AutomaticShelf

    def __init__(self, functions: Mapping[str, Any], x: Any, scene: Any, rank: int, **state: Any) -> None:
        self._functions, self._x, self._rank = dict(functions), x, rank
        super().__init__(scene, None, **{"function": next(iter(functions)), **state})

    def draw(self) -> Frame:
        if self._subject_key != (self.function, self.scene):
            self._subject, self._subject_key = self._open(), (self.function, self.scene)
        subject, rotation = self._subject, self.rotation
        self.result = result = so3.equivariance_error(subject, subject.x, rotation)

        def globe(field: Field, title: str, turned: bool = False, **more: Any) -> Globe:
            return Globe(
                field, title, turned=rotation if turned else None, follows=turned, height=_GLOBE, **more
            )

        x, paint = subject.paint_input(subject.x), subject.paint_output
        first_route = [
            globe(x, "Route 1: take x,"),
            globe(paint(result.output), "→ apply f,", legend=False),
            globe(paint(result.rotated_output), "→ then rotate: R·f(x)", True, legend=False),
            globe(self._difference(), "Where the routes differ", True),
        ]
        second_route = [
            globe(x, "Route 2: take x,"),
            globe(subject.paint_input(result.rotated_input), "→ rotate,", True),
            globe(paint(result.output_of_rotated), "→ then apply f: f(R·x)", True),
        ]
        menus: list[Control] = [Choice("function", "f", list(self._functions))]
        menus += self.scene_controls() if self._x is None else []
        yaw_only = Button("Yaw only", {"yaw": 50, "pitch": 0, "roll": 0}, "A turn about the vertical")
        return Frame(
            [first_route, [*second_route, self._chart()]],
            [[*menus, *self.angle_sliders()], [Play(), yaw_only, *self.presets()]],
            self._message(),
        )

    def export_states(self) -> Iterator[dict[str, Any]]:
        turns = [*self.stored_turns((0, 50), [0], (-90, 60, 90)), *self.stored_turns([0], [45], ())]
        return ({"function": name, **turn} for name in self._functions for turn in turns)

    @property
    def _gives_labels(self) -> bool:
        return as_numpy(self.result.output).dtype.kind != "f"

    def _open(self) -> _Subject:
        if self.function not in self._functions:
            raise ValueError(
                f"there is no function {self.function!r} here; choose from: {', '.join(self._functions)}"
            )
        f = self._functions[self.function]
        if isinstance(f, str | PathLike):
            (f,) = open_models(f).values()
            self._functions[self.function] = f
        if _is_model(f):
            x = self._shelf.input_for(self.scene, f) if self._x is None else self._x
            return _model_subject(f, x)
        x = self._shelf.colours(self.scene, self._rank, False) if self._x is None else self._x
        return _function_subject(f, x)

    def _difference(self) -> Field:
        errors = self.result.node_errors
        errors = errors.reshape(-1, errors.shape[-1])[0]
        if self._gives_labels:
            return Labels(errors > 0, ("same", "different"))
        return Scalars(errors.round(2), "gap / typical |f(x)|", (0, 1), "magma")

    def _chart(self) -> Chart:
        error, floor = 100 * self.result.error, 100 * self.result.floor
        return Chart(
            [Bars([0], [error], "red"), Bars([1], [floor], "grey")],
            "Nodes that disagree" if self._gives_labels else "|f(R·x) − R·f(x)| / |f(x)|",
            x_ticks=[(0, f"error {error:.{int(error < 10)}f}%"), (1, f"floor {floor:.{int(floor < 10)}f}%")],
            caption="Floor: from resampling alone",
            x_range=(-0.6, 1.6),
            y_range=(0, max(50 if self._gives_labels else 100, 1.1 * error, 1.1 * floor)),
            y_label="%",
            stacked=True,
            height=_GLOBE,
        )

    def _message(self) -> str:
        error, floor = self.result.error, self.result.floor
        if self.rotation.magnitude() < 1e-9:
            return "Nothing is rotated yet, so the routes agree whatever f is. Drag a globe."
        if error < _ROUNDING:
            how = f"to rounding (error {error:.0e})" if error else "exactly"
            return f"The routes agree {how}: f commutes with this rotation. Does it with the others?"
        if floor < _ROUNDING:
            return (
                f"The routes differ by {error:.1%}, and resampling causes none of it: f does not commute "
                "with this rotation."
            )
        gap, own = f"The routes differ by {error:.1%}", self._subject.on_the_mesh
        if own < _ROUNDING:
            return (
                f"{gap}, but they agree on the mesh's symmetries, where nothing is resampled. So this gap is "
                "the mesh's fault: it comes from how the turned scene falls on the nodes."
            )
        verdict = "f is nearly equivariant" if own < _SMALL else "f is not equivariant"
        return f"{gap}, and by {own:.1%} on the mesh's symmetries, where nothing is resampled: {verdict}."


def _first_field(values: Any) -> np.ndarray:
    """(nodes, channels), from (nodes,) or the first of a batch."""
    values = as_numpy(values)
    return values[:, None] if values.ndim == 1 else values.reshape(-1, *values.shape[-2:])[0]


def _painter(example: Any, classes: tuple[str, ...] = ()) -> Callable[[Any], Field]:
    """Shows fields like `example`, all on one scale so that they can be compared."""
    sample = _first_field(example)
    is_float, channels = sample.dtype.kind == "f", sample.shape[1]
    if channels == 1 and not is_float:
        return lambda values: Labels(_first_field(values)[:, 0], classes)
    if channels == 1:
        # A few extreme nodes would otherwise use up the whole colour bar.
        limits = Scalars(sample[:, 0].clip(*np.percentile(sample, (1, 99)))).limits
        return lambda values: Scalars(_first_field(values)[:, 0], limits=limits)
    if channels == 3 and sample.dtype == np.uint8:
        return lambda values: Colours(_first_field(values))
    if channels == 3 and -1e-3 <= sample.min() <= sample.max() <= 1 + 1e-3:
        return lambda values: Colours(_first_field(values).clip(0, 1))
    return lambda values: component_colours(_first_field(values), of=sample)


def _is_model(f: Any) -> bool:
    return "torch" in sys.modules and isinstance(f, so3.Model)  # the filters need not wait for torch


def _function_subject(f: Callable[[Any], Any], x: Any) -> _Subject:
    """A module gets a batch of one as a tensor, and so does a function that turns out to want one."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(f, torch.nn.Module)):
        try:
            return _Subject(_as_field(f), x)
        except (TypeError, AttributeError):
            if not torch or isinstance(x, torch.Tensor):
                raise
    weight = next(f.parameters(), torch.empty(0)) if isinstance(f, torch.nn.Module) else torch.empty(0)
    batch = torch.as_tensor(as_numpy(x).copy()).to(weight)
    return _Subject(_as_field(f), batch[None] if batch.ndim == 2 else batch)


def _as_field(f: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """An answer for the whole sphere, which is to stay as it is, becomes the same at every node."""

    def field(x: Any) -> Any:
        if {*(shape := np.shape(y := f(x)))[-2:]} & _NODE_COUNTS or math.prod(shape) > _MOST_INVARIANTS:
            return y
        return np.repeat(as_numpy(y).reshape(1, -1), x.shape[node_axis(x)], axis=0)

    return field


def _model_subject(model: "so3.Model", x: Any) -> _Subject:
    """Its answers at the nodes. For a whole sphere, the probability of its answer for `x`, at every node."""
    if model.task.per_node:
        return _Subject(lambda x: model.predict(x).labels, x, model.config.classes)
    chosen = int(as_numpy(model.predict(x).logits).reshape(-1, model.task.outputs)[0].argmax())

    def at_every_node(x: Any) -> np.ndarray:
        logits = as_numpy(model.predict(x).logits)
        values = softmax(logits, axis=-1) if model.config.classes else logits
        return np.repeat(values[..., None, chosen, None], x.shape[-2], axis=-2)

    subject = _Subject(at_every_node, x)
    if model.config.classes:
        name = f"probability of {model.config.classes[chosen]}"
        subject.paint_output = lambda values: Scalars(_first_field(values)[:, 0], name, (0, 1))
    return subject


def _title(f: Any) -> str:
    if isinstance(f, str | PathLike):
        return Path(f).stem
    name = f.config.name if _is_model(f) else getattr(f, "__name__", type(f).__name__)
    return name.replace("<lambda>", "your function")


def equivariance(
    f: Any = None, x: Any = None, *, scene: Any = AUTOMATIC, rank: int = 5, **state: Any
) -> CommutingSquare:
    """f(R·x) beside R·f(x), their difference, and how much of it resampling alone causes.

    Args:
        f: Any function from fields to fields, each (..., nodes, channels) or (nodes,), or to numbers that
            should not change; a model, or its name
            or path, whose labels are compared; or a mapping from titles to these. By default, a menu of four
            filters and the bundled models.
        x: The field to give `f`. By default the scene's colours in [0, 1], as a (nodes, 3) NumPy array, or as
            a (1, nodes, 3) tensor for a torch module.
        scene: As for `rotation`: a test room's index, a sample panorama's name, a `Sample` or a panorama.
            By default the Earth, or a room where a model looks at it.
        rank: The rank at which the scene is sampled. A model uses its own.
        state: Starting values of the traits `function`, `yaw`, `pitch` and `roll`.
    """
    if f is None:
        f = FILTERS | {f"{name} model": name for name in ((*BUNDLED, "upright") if x is None else ())}
    elif not isinstance(f, Mapping):
        f = {_title(f): f}
    if not f or not all(callable(one) or isinstance(one, str | PathLike) for one in f.values()):
        raise ValueError(
            "f is a function, a model, a model's name or path, or a mapping from titles to these"
        )
    start = {} if {"yaw", "pitch", "roll"} & set(state) else {"roll": 60}
    return CommutingSquare({str(k): v for k, v in f.items()}, x, scene, rank, **start, **state)
