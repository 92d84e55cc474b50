"""Draw the README's real photograph: tilted, labelled by `so3.segment`, and levelled by the inferred up."""

from pathlib import Path

from PIL import Image

import so3uformer as so3

OUT = Path(__file__).parent.parent / "docs" / "images" / "photograph.jpg"
GAP = 12


def main() -> None:
    level = so3.read_panorama(so3.sample_panoramas()["hotel_room"]).rgb
    result = so3.segment(so3.rotate_equirect(level, so3.yaw_pitch_roll(roll=60)), model="photo")
    panels = [result.photo, result.overlay(), result.levelled_image()]
    width, height = result.photo.size
    sheet = Image.new("RGB", (width + GAP + width // 2, height), "white")
    half = (width // 2, (height - GAP) // 2)
    sheet.paste(panels[0].resize(half, Image.Resampling.LANCZOS), (0, 0))
    sheet.paste(panels[2].resize(half, Image.Resampling.LANCZOS), (0, height - half[1]))
    sheet.paste(panels[1], (half[0] + GAP, 0))
    OUT.parent.mkdir(exist_ok=True)
    sheet.save(OUT, quality=85)
    print(f"{OUT}: turned by 60°, inferred tilt {result.tilt:.1f}°")


if __name__ == "__main__":
    main()
