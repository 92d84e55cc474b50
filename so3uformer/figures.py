"""A matplotlib figure that is ready for a paper. Import this late: matplotlib comes with the `lab` extra."""

import io
from typing import Any

import matplotlib
from matplotlib.axes import Axes as Axes
from matplotlib.figure import Figure as Figure

_TEXT_AS_TEXT: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}


class PaperFigure(Figure):
    """Its text can be edited in a PDF or an SVG, and a notebook shows it with no pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_TEXT_AS_TEXT):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()
