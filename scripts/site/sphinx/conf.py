"""Sphinx's settings. Nothing here may fetch from another host."""

import re
from typing import Any

from sphinx.application import Sphinx

project = html_title = "SO3UFormer Lab"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.githubpages"]
myst_heading_anchors = 4
suppress_warnings = ["toc.not_included", "ref.python", "misc.highlighting_failure"]

default_role = "code"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
maximum_signature_line_length = 80
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files, html_js_files = ["lessons.css"], ["lessons.js"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # it would fetch each page, which fails on a disk


def _as_written(_app: Sphinx, *details: Any) -> None:
    """Our docstrings are plain text: |x| is a length, * a product, and an indented paragraph an equation."""
    lines, paragraphs = details[-1], []
    for paragraph in "\n".join(lines).split("\n\n"):
        if paragraph.startswith(" "):
            paragraphs += ["::", paragraph]
        elif paragraph.startswith(">>>"):
            paragraphs.append(paragraph)
        else:
            paragraphs.append(re.sub(r"`[^`]*`|[|*]", lambda x: x[0] if x[0][1:] else "\\" + x[0], paragraph))
    lines[:] = "\n\n".join(paragraphs).split("\n")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _as_written, priority=400)
