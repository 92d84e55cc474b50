"""Record the rotation demo, running in a real JupyterLab, as the README's animation.

Run with `python -m scripts.record_demo [OUT.webp]` from the repository's root. The pointer really drags the
picture, and each frame is taken once the models have answered, so the film's pace is not the demo's.
"""

import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.viewer.browser import Card, chromium, jupyter_lab

LIMIT = 1_500_000  # bytes
STEP_MS, PAUSE_MS = 110, 1600
# Round the rim of the globe, which rolls the camera until it is upside down. In widths of the picture.
PATH = 0.5 + 0.42 * np.array([(np.sin(a), -np.cos(a)) for a in np.radians(np.linspace(0, 180, 25))])
POINTER = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)])


def shot(card: Card, pointer: np.ndarray) -> Image.Image:
    """The card, with the pointer drawn in: screenshots leave it out."""
    image = Image.open(io.BytesIO(card.settle().screenshot())).convert("RGB")
    outer, inner = card.root.bounding_box(), card.canvas("Picture").bounding_box()
    tip = pointer * (inner["width"], inner["height"]) + (inner["x"] - outer["x"], inner["y"] - outer["y"])
    ImageDraw.Draw(image).polygon((tip + POINTER).ravel().tolist(), fill="black", outline="white")
    return image


def drag(card: Card) -> Iterator[Image.Image]:
    card.hover("Picture", *PATH[0])
    card.page.mouse.down()
    card.page.add_style_tag(content=".sv-tooltip, .sv-cursor { visibility: hidden }")
    for point in PATH:
        card.hover("Picture", *point)
        yield shot(card, point)
    card.page.mouse.up()


def main(out: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        jupyter_lab(browser, Path(folder)) as lab,
    ):
        frames = list(drag(lab.show("sphereviz.rotation().finish()")))
    frames = [frame.crop((0, 0, *frames[0].size)) for frame in frames]
    durations = [PAUSE_MS, *[STEP_MS] * (len(frames) - 2), 2 * PAUSE_MS]
    for quality in (88, 80, 65, 50):
        film = io.BytesIO()
        frames[0].save(
            film, "WEBP", save_all=True, append_images=frames[1:], duration=durations, quality=quality
        )
        if film.tell() <= LIMIT:
            out.parent.mkdir(parents=True, exist_ok=True)
            out.write_bytes(film.getvalue())
            return print(f"{out}: {len(frames)} frames, {film.tell() / 1e6:.2f} MB")
    raise SystemExit(f"the film is {film.tell() / 1e6:.2f} MB, over the limit")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "docs/images/demo.webp"))
