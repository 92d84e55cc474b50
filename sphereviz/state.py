"""State as traits, and the frame that is drawn from it. Nothing here knows of a browser."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any, Self

import traitlets

from .frame import Frame, Shot

Changes = Mapping[str, Any]


class Drawing(traitlets.HasTraits):
    """Subclasses declare the state as traits, with JSON values, and `draw` it. Setting a trait redraws."""

    title = ""
    hint = ""
    """What to do, in a line under the title."""
    frame: Frame
    """What is on show."""
    recording = False
    """True while `visit` draws frames for a page or a film."""

    view: Any
    camera: Any

    def _start(self, names: Iterable[str]) -> None:
        """Names the traits that `draw` depends on. Nothing is drawn until `_go_live`."""
        self._names, self._holds = sorted(names), 1
        self._lock = threading.RLock()  # JupyterLab may handle widget messages on a thread of their own

    def _go_live(self) -> None:
        self._redraw()
        self._holds = 0
        self._publish()
        self.observe(self._on_change, self._names)

    def draw(self) -> Frame:
        """The frame for the present traits."""
        raise NotImplementedError

    def refine(self) -> None:
        """One short step of the background work that a frame asks for, by `unfinished` or `again_after`."""
        raise NotImplementedError

    @property
    def state(self) -> dict[str, Any]:
        """The traits that `draw` depends on."""
        return {name: getattr(self, name) for name in self._names}

    def set(self, **state: Any) -> None:
        """Sets several traits, and redraws once. If that fails, the traits keep their old values."""
        with self._held():
            self._check_names(state)
            try:
                self._apply(state)
            except Exception as error:
                self._publish(error)
                raise
            self._publish()

    def finish(self) -> Self:
        """Does now the background work that would wait for idle moments."""
        with self._held():
            self._complete()
            self._publish()
        return self

    def shot(self) -> Shot:
        """The finished frame, as it is being looked at."""
        return self.finish().glance()

    def glance(self) -> Shot:
        """The frame as it is now, finished or not."""
        return Shot(self.frame, self.title, self.view, self.camera)

    def visit(self, path: Iterable[Changes]) -> Iterator[Shot]:
        """The finished frame for each of some changes to the present state, to which it then returns."""
        with self._held():
            start, self.recording = self.state | {"view": self.view, "camera": self.camera}, True
            try:
                for changes in path:
                    self._check_names(changes)
                    self._apply({**start, **changes})
                    self._complete()
                    yield self.glance()
            finally:
                self.recording = False
                self._apply(start)

    def _publish(self, error: Exception | None = None) -> None:
        """Shows the frame, or the error, to whoever is looking."""

    def _check_names(self, state: Changes) -> None:
        known = [*self._names, "view", "camera"]
        if unknown := [name for name in state if name not in known]:
            raise ValueError(
                f"{type(self).__name__} has no setting {unknown[0]!r}; it has {', '.join(known)}"
            )

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Traits change without a redraw, and from this thread alone."""
        with self._lock:
            self._holds += 1
            try:
                yield
            finally:
                self._holds -= 1

    def _assign(self, state: Changes) -> None:
        with self.hold_trait_notifications():
            for name, value in state.items():
                setattr(self, name, value)

    def _apply(self, state: Changes) -> None:
        try:
            self._assign(state)
            self._redraw()
        except Exception:
            self._assign(self._drawn)
            raise

    def _redraw(self) -> None:
        self.frame, self._drawn = self.draw(), self.state

    def _complete(self) -> None:
        while self.frame.unfinished:
            self.refine()
            self._redraw()

    def _on_change(self, _change: object) -> None:
        with self._lock:
            if not self._holds and self.state != self._drawn:
                self.set()


def grid(**values: Iterable[Any]) -> list[dict[str, Any]]:
    """Every combination of some values for each trait."""
    return [dict(zip(values, one, strict=True)) for one in product(*values.values())]
