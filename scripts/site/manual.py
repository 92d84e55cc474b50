"""The manual and the reference of public names, and the run of Sphinx that makes all the pages."""

import importlib
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import so3uformer

ROOT = Path(__file__).parents[2]
PACKAGES = ("so3uformer", "so3uformer.nn", "so3uformer.geometry", "so3uformer.ops", "sphereviz")
_COPIED = (
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "docs/**/*.*",
    "data/*/CREDITS.md",
    "data/fonts/LICENSE.txt",
)


def write_manual(source: Path) -> None:
    """The files keep their places, so that their links hold."""
    for path in (path for pattern in _COPIED for path in ROOT.glob(pattern)):
        (copy := source / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    shutil.copytree(Path(__file__).with_name("sphinx"), source, dirs_exist_ok=True)
    font = ROOT / "node_modules/@fontsource/stix-two-math"  # few phones have one for mathematics
    shutil.copy(font / "files/stix-two-math-latin-400-normal.woff2", source / "static/math.woff2")
    shutil.copy(font / "LICENSE", source / "static/math-licence.txt")
    (source / "reference").mkdir()
    for package in PACKAGES:
        (source / "reference" / f"{package}.rst").write_text(_reference(package), encoding="utf-8")


def _reference(package: str) -> str:
    module, lines = importlib.import_module(package), [package, "=" * len(package), ""]
    lines += [f".. automodule:: {package}", "   :no-members:", ""]
    listed_above = so3uformer.__all__ if package.startswith("so3uformer.") else ()
    for name in sorted(set(module.__all__) - set(listed_above), key=str.casefold):
        if not inspect.ismodule(thing := getattr(module, name)):
            kind = "autoclass" if inspect.isclass(thing) else "autofunction" if callable(thing) else "py:data"
            lines += [f".. {kind}:: {name}", ""]
    return "\n".join(lines)


def build_pages(source: Path, site: Path) -> None:
    """A warning, such as one of a broken link, is an error."""
    options = ["--quiet", "--fail-on-warning", "--doctree-dir", source / ".doctrees"]
    subprocess.run([sys.executable, "-m", "sphinx", *options, source, site], check=True)
