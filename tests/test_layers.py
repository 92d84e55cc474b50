"""Imports point one way, as docs/architecture.md draws them, and change nothing global."""

import ast
import graphlib
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOUNDATION = {
    "atomic",
    "bundled",
    "classes",
    "figures",
    "hooks",
    "integrity",
    "jsonfiles",
    "limits",
    "modes",
    "palette",
    "parallel",
    "progress",
}
MAY_IMPORT = {
    "geometry": set(),
    "ops": set(),
    "images": {"geometry"},
    "rooms": {"geometry"},
    "nn": {"geometry", "ops"},
    "tasks": {"geometry"},
    "models": {"geometry", "ops", "nn", "tasks"},
    "datasets": {"geometry", "images", "rooms"},
    "training": {
        "geometry",
        "datasets.base",
        "datasets.adapters",
        "tasks",
        "models.base",
        "models.files",
        "models.fit",
        "models.prediction",
    },
    "studies": {"images", "datasets", "tasks", "models", "training"},
    "photos": {"geometry", "ops", "images", "nn", "tasks", "models"},
} | {name: set() for name in FOUNDATION}
VIEWERS = {"sphereviz", "IPython", "anywidget", "ipywidgets", "jupyterlab", "matplotlib", "plotly", "pyvista"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("so3uformer", "sphereviz")
    for path in (ROOT / package).rglob("*.py")
}


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def sources(layer):
    return [path for name, path in MODULES.items() if f"{name}.".startswith(f"so3uformer.{layer}.")]


@pytest.mark.parametrize("layer", sorted(MAY_IMPORT))
def test_a_layer_imports_only_from_below(layer):
    allowed = tuple(f"so3uformer.{name}." for name in MAY_IMPORT[layer] | FOUNDATION | {layer})
    assert sources(layer)
    for path in sources(layer):
        ours = [name for name in imports(path) if name.startswith("so3uformer")]
        assert not [name for name in ours if not f"{name}.".startswith(allowed)], path


def test_every_part_of_the_library_has_its_place():
    parts = {name.split(".")[1] for name in MODULES if name.startswith("so3uformer.")}
    assert parts == {*MAY_IMPORT, "cli", "__main__"}


def test_no_modules_import_each_other_even_inside_functions():
    needs = {
        module: {name if name in MODULES else name.rpartition(".")[0] for name in imports(path)}
        & MODULES.keys() - {module}
        for module, path in MODULES.items()
    }
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(MODULES)


def test_the_library_needs_no_viewer():
    for path in (ROOT / "so3uformer").rglob("*.py"):
        allowed = {"matplotlib"} if path == MODULES["so3uformer.figures"] else set()  # for Report.plot
        assert VIEWERS & {name.split(".")[0] for name in imports(path)} == allowed, path
    script = f"import sys; from so3uformer import *; assert not {VIEWERS} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_private_parts_of_torch_and_numba_are_used_in_one_module():
    private = re.compile(r"torch\._[a-zA-Z]|ops\.mkldnn|numba\.core|\b_apply\b|_orig_mod|found_inf|GOMP")
    library = {
        name: path.read_text("utf-8") for name, path in MODULES.items() if name.startswith("so3uformer")
    }
    assert [name for name, text in library.items() if private.search(text)] == ["so3uformer.hooks"]


def test_importing_changes_nothing_global():
    script = """
import os, numpy, torch, PIL.Image, numba, matplotlib
os.environ.pop("OMP_WAIT_POLICY", None)
state = lambda: (dict(os.environ), PIL.Image.MAX_IMAGE_PIXELS, torch.get_rng_state().tolist())
before = state()
import so3uformer, sphereviz
for package in so3uformer, sphereviz:
    [getattr(package, name) for name in package.__all__]
so3uformer.read_panorama(so3uformer.sample_panoramas()["lobby"])
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
