"""Sphinx's settings. Nothing here may fetch from another host."""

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


def _keep_bars(_app: Sphinx, *details: Any) -> None:
    """In a docstring |x| is a length and * a product, which reStructuredText would read as markup."""
    lines, is_example = details[-1], False
    for n, line in enumerate(lines):
        is_example = line.lstrip().startswith(">>>") or (is_example and bool(line))
        if not is_example and not line.startswith(" "):
            pieces = line.split("`")
            pieces[::2] = [piece.replace("|", r"\|").replace("*", r"\*") for piece in pieces[::2]]
            lines[n] = "`".join(pieces)
        if n > 1 and line.startswith("    ") and not lines[n - 1] and not lines[n - 2].startswith((" ", ":")):
            lines[n - 2] = lines[n - 2].removesuffix(":") + " ::" * (not lines[n - 2].endswith("::"))


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _keep_bars, priority=400)
