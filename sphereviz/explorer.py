"""The widget behind every view: traits in, a `Frame` out, drawn by the browser."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import anywidget
import ipywidgets
import traitlets

from . import assets
from .frame import VIEWS, Frame, Shot
from .page import write_page
from .wire import Blobs, encode

UPLOAD_LIMIT = 200 * 2**20


class Explorer(anywidget.AnyWidget):
    """A live picture of some state. Subclasses declare the state as traits, with JSON values, and `draw` it.

    Setting a trait redraws at once. The browser keeps one request in flight and merges what the user does
    meanwhile into the next, so a slow `draw` builds no queue.
    """

    title = ""
    hint = ""
    """What to do, in a line under the title."""

    view = traitlets.Enum(VIEWS, "globe").tag(sync=True)
    camera = traitlets.List(traitlets.Float(), [0.0, 20.0, 1.0], minlen=3, maxlen=3).tag(sync=True)
    """The longitude and latitude in the centre, in degrees, and the zoom."""

    frame: Frame
    """What is on show."""
    recording = False
    """True while `export` draws its frames."""

    _esm = assets.script("widget.js")
    _css = assets.style()
    _packet = traitlets.Dict().tag(sync=True)
    _displays = traitlets.Int().tag(sync=True)

    def __init__(self, **state: Any) -> None:
        """Sets the traits and draws the first frame: call it once all that `draw` needs is in place."""
        self._names = sorted(set(self.trait_names()) - set(Explorer.class_trait_names()))
        self._lock = threading.RLock()  # JupyterLab may handle widget messages on a thread of their own
        self._holds, self._serial, self._upload = 1, 0, bytearray()
        self.close_with: list[ipywidgets.Widget] = []
        self._check_names(state)
        super().__init__(**state)
        try:
            self._redraw()
        except Exception:
            self.close()
            raise
        self._holds = 0
        self._publish()
        self.observe(self._on_change, self._names)
        self.on_msg(self._on_message)

    def draw(self) -> Frame:
        """The frame for the present traits."""
        raise NotImplementedError

    def refine(self) -> None:
        """One short step of the background work that an `unfinished` frame asks for."""
        raise NotImplementedError

    def receive(self, name: str, data: bytes) -> None:
        """Takes the file from an `Upload` control."""
        raise NotImplementedError

    def export_states(self) -> Iterable[Mapping[str, Any]]:
        """The changes from the present state that an exported page offers. It shows the nearest."""
        return ()

    @property
    def state(self) -> dict[str, Any]:
        """The traits that `draw` depends on."""
        return {name: getattr(self, name) for name in self._names}

    def set(self, **state: Any) -> None:
        """Sets several traits, and redraws once. If that fails, the traits keep their old values."""
        self._check_names(state)
        with self._held():
            try:
                self._apply(state)
            except Exception as error:
                self._publish(error)
                raise
            self._publish()

    def finish(self) -> Self:
        """Does now the background work that would wait for idle moments."""
        with self._held():
            while self.frame.unfinished:
                self.refine()
                self._redraw()
            self._publish()
        return self

    def shot(self) -> Shot:
        """The finished frame, as it is being looked at."""
        return Shot(self.finish().frame, self.title, self.view, self.camera)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Writes one HTML file that needs no kernel and no network, with the frames of `export_states`."""
        return write_page(Path(path).expanduser(), self.title, self._record)

    def close(self) -> None:
        """Frees the widget in the kernel and the browser. Displaying it again brings it back."""
        if self.comm is not None:
            super().close()
            for widget in [self.layout, *self.close_with]:
                widget.close()
            self.__dict__.pop("_repr_mimebundle_", None)
            self._packet = {}

    def __repr__(self) -> str:
        return f"<{self.title or 'sphereviz'}: a live view, drawn when this cell runs in Jupyter>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        if os.environ.get("SPHEREVIZ_STILLS") == "1":  # for notebooks that will be read with no kernel
            from .figures.still import plot

            return {**plot(self).mimebundle(), "text/plain": repr(self)}
        with self._lock:
            self._displays += 1
            if self.comm is None:
                self._model_id, self.layout = None, ipywidgets.Layout()
                self._publish()
                self.open()
            return super()._repr_mimebundle_(**kwargs)

    def _check_names(self, state: Mapping[str, Any]) -> None:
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

    def _assign(self, state: Mapping[str, Any]) -> None:
        with self.hold_trait_notifications():
            for name, value in state.items():
                setattr(self, name, value)

    def _apply(self, state: Mapping[str, Any]) -> None:
        try:
            self._assign(state)
            self._redraw()
        except Exception:
            self._assign(self._drawn)
            raise

    def _redraw(self) -> None:
        frame, blobs = self.draw(), Blobs()
        content = {
            **encode(frame, blobs),
            "state": encode(self.state, blobs),
            "title": self.title,
            "hint": self.hint,
        }
        self.frame, self._content, self._blobs, self._drawn = frame, content, blobs, self.state

    def _publish(self, error: Exception | None = None, request: Mapping[str, Any] | None = None) -> None:
        request = request or {}
        self._serial += 1
        self._packet = {
            "serial": self._serial,
            "reply": request.get("id"),
            "error": error and f"{type(error).__name__}: {error}",
            "frame": json.dumps(self._content),  # as one string, which ipywidgets need not search for arrays
            "blobs": {
                name: None if name in request.get("have", ()) else b for name, b in self._blobs.items()
            },
        }

    def _on_change(self, _change: object) -> None:
        with self._lock:
            if not self._holds and self.state != self._drawn:
                self.set()

    def _on_message(self, _widget: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        if "id" in request:  # so that the browser can tell long work from a kernel that has gone
            self.send({"taken": request["id"]})
        with self._held():
            if "removed" in request:
                # The last view is gone, as when its cell runs again. Inside a box, it is the box's to close.
                if request["removed"] == self._displays > 0:
                    self.close()
                return
            try:
                self._serve(request, buffers)
            except Exception as error:
                self._publish(error, request)
            else:
                self._publish(None, request)

    def _serve(self, request: dict[str, Any], buffers: list[memoryview]) -> None:
        if upload := request.get("upload"):
            if upload["size"] > UPLOAD_LIMIT:
                raise ValueError(
                    f"{upload['name']} is over the limit of {UPLOAD_LIMIT // 2**20} MB for uploads"
                )
            self._upload[upload["offset"] :] = b"".join(buffers)
            if len(self._upload) == upload["size"]:
                data, self._upload = bytes(self._upload), bytearray()
                self.receive(upload["name"], data)
                self._apply({})
        elif changes := request.get("changes"):
            self._check_names(changes)
            self._apply(changes)
        elif request.get("refine") and self.frame.unfinished:
            self.refine()
            self._redraw()

    def _record(self) -> tuple[dict[str, Any], Blobs]:
        with self._held():
            start, frames, blobs = self.state, [], Blobs()
            self.recording = True
            try:
                for changes in [{}, *self.export_states()]:
                    self._apply({**start, **changes})
                    while self.frame.unfinished:
                        self.refine()
                        self._redraw()
                    frames.append(self._content)
                    blobs |= self._blobs
            finally:
                self.recording = False
                self._apply(start)
        return {"frames": frames, "view": self.view, "camera": self.camera}, blobs
