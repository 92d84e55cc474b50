"""A lesson's text and outputs as HTML that needs no script and no network."""

import html
import re
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode


def mathml(latex: str, display: bool) -> str:
    """Browsers draw MathML themselves."""
    latex = re.sub(r"\\(sin|cos|arccos|exp|log|det)(?![a-z(])", r"\\,\g<0>\\,", latex)  # TeX's own spacing
    # Chromium ignores MathML's own way to ask for a style of letter, so use the letters of that style.
    latex = re.sub(r"(\\math(?:cal|bf|bb)) +(\w)", r"\1{\2}", latex)
    return convert(latex, display="block" if display else "inline")


def _render_math(latex: str, options: dict[str, Any]) -> str:
    """A displayed line may wrap at each \\qquad."""
    is_displayed = options["display_mode"]
    parts = latex.split(r"\qquad") if is_displayed and r"\begin" not in latex else [latex]
    return "".join(mathml(part, is_displayed) for part in parts)


_MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin, renderer=_render_math, double_inline=True)


def prose(source: str) -> str:
    return _MARKDOWN.render(source)


def frame(address: str, title: str) -> str:
    about = f'title="{html.escape(title)}" src="{html.escape(address)}"'
    return f'<iframe class="view" {about} loading="lazy" allowfullscreen></iframe>'


def output(result: NotebookNode, pages: str) -> str:
    """A view is its exported page, in the folder `pages`; anything else is a picture, HTML or text."""
    data = result.get("data", {})
    if page := result.get("metadata", {}).get("page"):
        title = data["text/plain"].strip("<>").partition(": a live")[0]
        return frame(f"{pages}/{page}", title)
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return f'<img class="figure" alt="The code draws this" src="data:{kind};base64,{data[kind]}">'
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    text = result.get("text") or data.get("text/plain", "")
    return f'<pre class="output">{html.escape(text)}</pre>' if text and result.get("name") != "stderr" else ""
