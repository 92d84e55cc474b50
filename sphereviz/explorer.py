"""The widget behind every view: it carries requests from the browser, and frames back."""

import json
import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from . import assets
from .frame import VIEWS
from .page import write_page
from .saved import STILLS, SavedPicture, display_still
from .state import Changes, Drawing
from .upload import Incoming
from .wire import Blobs, encode_frame


class Explorer(Drawing, anywidget.AnyWidget):
    """A live picture of some state. Subclasses declare the state as traits, with JSON values, and `draw` it.

    Setting a trait redraws at once. The browser keeps one request in flight and merges what the user does
    meanwhile into the next, so a slow `draw` builds no queue.
    """

    view = traitlets.Enum(VIEWS, "globe").tag(sync=True)
    camera = traitlets.List(traitlets.Float(), [0.0, 20.0, 1.0], minlen=3, maxlen=3).tag(sync=True)
    """The longitude and latitude in the centre, in degrees, and the zoom."""

    _esm = assets.built("widget.js")
    _css = assets.built("style.css")
    _packet = traitlets.Dict().tag(sync=True)
    _displays = traitlets.Int().tag(sync=True)
    _name = traitlets.Unicode().tag(sync=True)

    def __init__(self, **state: Any) -> None:
        """Sets the traits and draws the first frame: call it once all that `draw` needs is in place."""
        self._start(set(self.trait_names()) - set(Explorer.class_trait_names()))
        self._serial, self._incoming, name = 0, Incoming(), secrets.token_hex(4)
        self._saved = SavedPicture(name, self.glance, lambda: (self._json, self.view, self.camera))
        self.close_with: list[ipywidgets.Widget] = []
        self._check_names(state)
        super().__init__(_name=name, **state)
        try:
            self._go_live()
        except Exception:
            self.close()
            raise
        self.on_msg(self._on_message)

    def receive(self, name: str, data: bytes) -> None:
        """Takes the file from an `Upload` control."""
        raise NotImplementedError

    def export_states(self) -> Iterable[Changes]:
        """The changes from the present state that an exported page offers.

        There a control can reach only the states that differ in its own trait, so give whole grids.
        """
        return ()

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Writes one HTML file that needs no kernel and no network, with the frames of `export_states`."""
        return write_page(Path(path).expanduser(), self, self.export_states)

    def close(self) -> None:
        """Frees the widget in the kernel and the browser. Displaying it again brings it back."""
        if self.comm is not None:
            super().close()
            for widget in [self.layout, *self.close_with]:
                widget.close()
            self.__dict__.pop("_repr_mimebundle_", None)
            self._packet = {}
            self._saved.forget()

    def __repr__(self) -> str:
        return f"<{self.title or 'sphereviz'}: a live view, drawn when this cell runs in Jupyter>"

    def _ipython_display_(self) -> None:
        if os.environ.get(STILLS) == "1":
            return display_still(self.shot, repr(self), self.export)
        bundle, metadata = self._repr_mimebundle_()
        display(bundle, metadata=metadata, raw=True)
        self._saved.display()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        with self._lock:
            self._displays += 1
            if self.comm is None:
                self._model_id, self.layout = None, ipywidgets.Layout()
                self._publish()
                self.open()
            return super()._repr_mimebundle_(**kwargs)

    def _redraw(self) -> None:
        frame, blobs = self.draw(), Blobs()
        content = json.dumps(
            encode_frame(frame, self, blobs)
        )  # a string, in which ipywidgets seeks no arrays
        self.frame, self._drawn, self._json, self._blobs = frame, self.state, content, blobs

    def _publish(self, error: Exception | None = None, request: Mapping[str, Any] | None = None) -> None:
        request = request or {}
        self._serial += 1
        self._packet = {
            "serial": self._serial,
            "reply": request.get("id"),
            "error": error and f"{type(error).__name__}: {error}",
            "frame": self._json,
            "blobs": {
                name: None if name in request.get("have", ()) else b for name, b in self._blobs.items()
            },
        }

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
            if (data := self._incoming.add(buffers, **upload)) is not None:
                self.receive(upload["name"], data)
                self._apply({})
        elif changes := request.get("changes"):
            self._check_names(changes)
            self._apply(changes)
        elif request.get("refine") and (self.frame.unfinished or self.frame.again_after):
            self.refine()
            self._redraw()
        elif request.get("keep"):
            self._saved.update()
