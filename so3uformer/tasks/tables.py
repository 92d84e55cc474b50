"""A small table that prints as text and displays as HTML."""

import html
import math
from dataclasses import dataclass


def percent(value: float | None) -> str:
    """A score to one decimal, or a dash where there is none."""
    return "-" if value is None or math.isnan(value) else f"{value:.1f}"


def figure(value: float) -> str:
    """A score of any size to four digits, or a dash where there is none."""
    return "-" if math.isnan(value) else f"{value:.4g}"


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. The first column names the row; the others hold numbers."""

    header: list[str]
    rows: list[list[str]]

    def text(self) -> str:
        """Aligned columns."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in lines
        )

    def html(self) -> str:
        """A `<table>` in which every cell stays text."""

        def row(cells: list[str], tag: str) -> str:
            sides = ["left"] + ["right"] * (len(cells) - 1)
            tagged = (
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(tagged)}</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        return f'<table style="margin:0"><thead>{row(self.header, "th")}</thead><tbody>{body}</tbody></table>'
