"""Tone-map the CC0 Poly Haven panoramas in two packages to data/panoramas: the hotel room and the outdoors.

pip install OpenEXR
npm pack @pmndrs/assets@1.7.0 && tar xzf pmndrs-assets-1.7.0.tgz
apt-get download blender-data && dpkg-deb -x blender-data_*.deb .
python scripts/make_panoramas.py .
"""

import argparse
import base64
import io
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image
from scipy import ndimage

from so3uformer.bundled import DATA

OUTDOORS_FROM_NPM = ("city", "dawn", "forest", "night", "park", "sky", "sunrise", "sunset", "venice")
FROM_BLENDER = {
    "hotel_room": "interior",
    "outdoors/car_park": "city",
    "outdoors/garden": "forest",
    "outdoors/golf_course": "night",
    "outdoors/quay": "sunset",
}
BLENDER = "usr/share/blender/datafiles/studiolights/world"


def mend_halos(radiance: np.ndarray) -> np.ndarray:
    """Fill the black rings that resizing left round every lamp in the packages' copies."""
    near_lamp = ndimage.maximum_filter(radiance.max(axis=2), 7, mode=("nearest", "wrap")) > 25 * np.median(
        radiance
    )
    closed = ndimage.grey_closing(radiance, (3, 3, 1), mode=("nearest", "wrap", "nearest"))
    return np.where(near_lamp[..., None], closed, radiance)


def tone_map(radiance: np.ndarray) -> np.ndarray:
    """Expose the sphere's log-mean luminance to 0.25, roll off the highlights, and encode as 8-bit sRGB."""
    radiance = radiance.clip(1e-5)
    area = np.sin((np.arange(len(radiance)) + 0.5) / len(radiance) * np.pi)
    key = np.exp(np.average(np.log(radiance @ [0.2126, 0.7152, 0.0722]).mean(axis=1), weights=area))
    linear = 1 - np.exp(-0.25 * radiance / key)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.round(255 * encoded).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("unpacked", type=Path, help="the folder that both packages were unpacked in")
    folder = parser.parse_args().unpacked
    files = {name: (folder / BLENDER / f"{file}.exr").read_bytes() for name, file in FROM_BLENDER.items()}
    for name in OUTDOORS_FROM_NPM:
        module = (folder / f"package/hdri/{name}.exr.js").read_bytes()
        files[f"outdoors/{name}"] = base64.b64decode(module.partition(b"base64,")[2])
    for name, data in files.items():
        radiance = OpenEXR.File(io.BytesIO(data)).channels().popitem()[1].pixels[..., :3].astype(np.float64)
        Image.fromarray(tone_map(mend_halos(radiance))).save(
            DATA / f"panoramas/{name}.jpg", quality=93, subsampling=0
        )


if __name__ == "__main__":
    main()
