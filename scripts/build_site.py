"""Builds the course as static pages, with the exported explorers. The folder works with no network.

python scripts/build_site.py          writes site/, from the stored notebooks
"""

import argparse
import html
import re
from pathlib import Path
from string import Template
from typing import Any, get_args

import nbformat
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from sphereviz import cli, course

PAGE = Template(Path(__file__).with_name("site.html").read_text(encoding="utf-8"))
EXPLORERS = get_args(cli.Widget)
_EXPLORER_CALL = re.compile(rf"sphereviz\.({'|'.join(EXPLORERS)})\(")


def _mathml(latex: str, options: dict[str, Any]) -> str:
    """Browsers draw MathML themselves, so the pages need no script or font for it."""
    latex = re.sub(r"\\(sin|cos|arccos|exp|log|det)(?![a-z(])", r"\\,\g<0>\\,", latex)  # TeX's own spacing
    return convert(latex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin, renderer=_mathml, double_inline=True)


def prose(source: str) -> str:
    return _MARKDOWN.render(re.sub(r"\.ipynb\)", ".html)", source))


def code(source: str) -> str:
    return highlight(source, PythonLexer(), HtmlFormatter())


def output(result: Any) -> str:
    data = result.get("data", {})
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return f'<img alt="The output of the code above" src="data:{kind};base64,{data[kind]}">'
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    return f'<pre class="output">{html.escape(result.get("text") or data.get("text/plain", ""))}</pre>'


def cell_html(cell: Any) -> str:
    if cell.cell_type == "markdown":
        return prose(cell.source)
    whole = code(cell.source) + "".join(map(output, cell.outputs))
    if "exercise" in cell.metadata.get("tags", ()):
        return f"{code(course.blank(cell.source))}<details><summary>Solution</summary>{whole}</details>"
    if call := _EXPLORER_CALL.search(cell.source):
        whole += f'<a class="live" href="explorers/{call[1]}.html">Open this explorer</a>'
    return whole


def write_page(path: Path, title: str, body: str) -> None:
    colours = HtmlFormatter().get_style_defs(".highlight")
    path.write_text(PAGE.substitute(title=html.escape(title), colours=colours, body=body), encoding="utf-8")


def write_lessons(out: Path, notebooks: Path = course.NOTEBOOKS) -> None:
    """A page for each lesson, and an index that lists them with their opening questions."""
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for path in sorted(notebooks.glob("[0-9]*.ipynb")):
        cells = nbformat.read(path, as_version=4).cells
        title = cells[0].source.splitlines()[0].removeprefix("# ")
        question = " ".join(cells[0].source.split("**")[1].split())
        write_page(out / f"{path.stem}.html", title, "\n".join(map(cell_html, cells)))
        rows.append(f"| [{title}]({path.name}) | {question} |")
    explorers = " · ".join(f"[{name.replace('_', ' ')}](explorers/{name}.html)" for name in EXPLORERS)
    body = [
        prose("# Rotation equivariance on the sphere"),
        '<iframe title="The demo" src="explorers/rotation.html"></iframe>',
        prose("\n".join(["| lesson | its question |", "|---|---|", *rows])),
        prose(f"**Explorers:** {explorers}"),
        prose("These explorers replay recorded frames. `sphereviz lab` opens the course with live ones."),
    ]
    write_page(out / "index.html", "The course", "\n".join(body))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("site"))
    out = parser.parse_args().out
    write_lessons(out)
    for name in EXPLORERS:
        cli.export(name, out / "explorers" / f"{name}.html")
    print(f"Open {out / 'index.html'}")


if __name__ == "__main__":
    main()
