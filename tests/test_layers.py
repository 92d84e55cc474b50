"""Imports point one way, as docs/architecture.md draws them."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOUNDATION = {"atomic", "bundled", "classes", "integrity", "limits", "modes", "palette", "parallel"}
MAY_IMPORT = {
    "geometry": set(),
    "ops": set(),
    "model": {"geometry", "ops"},
    "datasets": {"geometry"},
    "weights": {"geometry", "model", "backbone"},
    "training": {"geometry", "ops", "model", "weights", "datasets.base"},
} | {name: set() for name in FOUNDATION}
VIEWERS = {"sphereviz", "IPython", "anywidget", "ipywidgets", "jupyterlab", "matplotlib", "plotly", "pyvista"}


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def sources(layer):
    return [*(ROOT / "so3uformer").glob(f"{layer}.py"), *(ROOT / "so3uformer" / layer).rglob("*.py")]


@pytest.mark.parametrize("layer", sorted(MAY_IMPORT))
def test_a_layer_imports_only_from_below(layer):
    allowed = tuple(f"so3uformer.{name}." for name in MAY_IMPORT[layer] | FOUNDATION | {layer})
    assert sources(layer)
    for path in sources(layer):
        ours = [name for name in imports(path) if name.startswith("so3uformer")]
        assert not [name for name in ours if not f"{name}.".startswith(allowed)], path


def test_the_library_needs_no_viewer():
    for path in (ROOT / "so3uformer").rglob("*.py"):
        assert not VIEWERS & {name.split(".")[0] for name in imports(path)}, path
