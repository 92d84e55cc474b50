"""Runs the lessons from their .py halves, and stores each as an .ipynb with still pictures and no widgets.

python scripts/build_notebooks.py                  every lesson, in place
python scripts/build_notebooks.py 03 04 --out DIR  two lessons, somewhere else
"""

import argparse
import base64
import io
import time
from pathlib import Path

import nbformat
from PIL import Image

from sphereviz import lessons
from sphereviz.course import NOTEBOOKS

WIDGET = "application/vnd.jupyter.widget-view+json"


def shrink(data: dict[str, str]) -> None:
    """Stores an output's picture as a 256-colour PNG, which suits charts, unless a JPEG is much smaller."""
    for kind in {"image/png", "image/jpeg"} & set(data):
        picture = Image.open(io.BytesIO(base64.b64decode(data.pop(kind)))).convert("RGB")
        png, jpeg = io.BytesIO(), io.BytesIO()
        picture.quantize().save(png, "PNG", optimize=True)
        picture.save(jpeg, "JPEG", quality=78, optimize=True)
        kind, file = ("image/jpeg", jpeg) if jpeg.tell() < 0.7 * png.tell() else ("image/png", png)
        data[kind] = base64.b64encode(file.getvalue()).decode()


def build(source: Path, out: Path) -> Path:
    notebook = lessons.run(source)
    metadata = {key: notebook.metadata[key] for key in ("jupytext", "kernelspec")}
    notebook.metadata = metadata | {"language_info": {"name": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # random ids would change every line of a rebuilt file
        cell.metadata.pop("lines_to_next_cell", None)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]
            for output in cell.outputs:
                shrink(output.get("data", {}))
    path = out / source.with_suffix(".ipynb").name
    nbformat.write(nbformat.from_dict(notebook), path)
    if out == source.parent:
        source.touch()  # jupytext refuses to open a pair whose .ipynb is the newer
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lessons", nargs="*", default=["[0-9]"], help="their numbers, such as 03")
    parser.add_argument("--out", type=Path, default=NOTEBOOKS)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for lesson in arguments.lessons:
        sources = sorted(NOTEBOOKS.glob(f"{lesson}*.py"))
        if not sources:
            parser.error(f"no lesson starts with {lesson}")
        for source in sources:
            start = time.perf_counter()
            path = build(source, arguments.out)
            print(
                f"{path}  {path.stat().st_size / 1e3:.0f} kB  {time.perf_counter() - start:.0f} s", flush=True
            )


if __name__ == "__main__":
    main()
