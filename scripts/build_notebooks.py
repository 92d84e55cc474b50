"""Runs the lessons from their .py halves, and stores each as an .ipynb with still pictures and no widgets.

python scripts/build_notebooks.py                  every lesson, in place
python scripts/build_notebooks.py 03 04 --out DIR  two lessons, somewhere else
"""

import argparse
import base64
import io
import os
import tempfile
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from PIL import Image

from sphereviz.course import NOTEBOOKS

WIDGET = "application/vnd.jupyter.widget-view+json"


def smaller(data: dict[str, str]) -> None:
    """Stores a PNG as JPEG where that halves it, as it does for photographs but not for charts."""
    png, jpeg = base64.b64decode(data["image/png"]), io.BytesIO()
    picture = Image.open(io.BytesIO(png)).convert("RGBA")
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    picture.save(jpeg, "JPEG", quality=85, optimize=True)
    if jpeg.tell() < len(png) / 2:
        del data["image/png"]
        data["image/jpeg"] = base64.b64encode(jpeg.getvalue()).decode()


def build(source: Path, out: Path) -> Path:
    notebook = jupytext.read(source)
    metadata = {key: notebook.metadata[key] for key in ("jupytext", "kernelspec")}
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(
            notebook, store_widget_state=False, record_timing=False, coalesce_streams=True
        ).execute(cwd=folder, env=os.environ | {"SPHEREVIZ_STILLS": "1"})
    notebook.metadata = metadata | {"language_info": {"name": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # random ids would change every line of a rebuilt file
        cell.metadata.pop("lines_to_next_cell", None)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]
            for output in cell.outputs:
                if "image/png" in output.get("data", {}):
                    smaller(output.data)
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
