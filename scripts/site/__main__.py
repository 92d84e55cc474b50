"""Builds the site, which runs every lesson. The folder works from a disk and from any static host.

python -m scripts.site                                             writes site/
python -m scripts.site --repository https://github.com/OWNER/NAME  with a Colab link in each lesson
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from sphereviz import cli, lessons

from .course import Repository, write_course
from .live import write_live
from .manual import build_pages, write_manual

_OURS = ".sphereviz-site"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("site"))
    parser.add_argument("--repository", help="its address on GitHub")
    options = parser.parse_args()
    out = options.out
    try:
        repository = options.repository and Repository.at(options.repository)
    except ValueError as error:
        parser.error(str(error))
    if out.exists() and any(out.iterdir()) and not (out / _OURS).exists():
        parser.error(f"{out} holds other files; name a new or an empty folder")

    with tempfile.TemporaryDirectory() as folder:  # the last site stays until this one is whole
        source, built = Path(folder, "source"), Path(folder, "site")
        ran = {}
        for script in lessons.scripts():
            print(f"Running {script.name}", flush=True)
            ran[script] = lessons.run(script, built / "notebooks" / script.name[:2])
        print("Exporting the models", flush=True)
        write_live(built / "live")
        cli.export("rotation", built / "live/stored-demo.html")
        cli.export("digits", built / "live/stored-digits.html")
        write_manual(source)
        write_course(ran, source, built, repository)
        build_pages(source, built)
        (built / _OURS).touch()
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(built, out, dirs_exist_ok=True)
    print(f"Open {out / 'index.html'}, or for the live pages: python -m http.server --directory {out}")


if __name__ == "__main__":
    main()
