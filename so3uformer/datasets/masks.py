"""Label masks, as people save them."""

import numpy as np
from jaxtyping import Integer, UInt8
from PIL import Image

from ..palette import label_colours
from .images import StrPath, check_two_to_one, decode, pasted


def read_mask(path: StrPath, photo: Image.Image) -> Integer[np.ndarray, "height width"]:
    """The ids in a grey, palette or 16-bit mask of what `open_photo` gave, on the whole sphere."""
    image = decode(path)
    if image.format in ("JPEG", "MPO"):
        raise ValueError(f"{path} is a JPEG, which blends class ids; save masks as PNG")
    if image.mode == "P" and _may_hold_ids(image.getpalette() or []):
        raise ValueError(f"{path} has a palette of dark greys, so its ids are unclear; save it as plain grey")
    crop, corner = photo.info.get("crop", (None, None))
    if image.size == crop:  # drawn on a cropped panorama
        image = pasted(image, Image.new(image.mode, photo.size, image.getpixel((0, 0))), corner)
    check_two_to_one(image.size, path)
    ids = np.asarray(image)
    if image.mode in ("LA", "RGBA"):
        if ids[..., -1].min() < 255:
            raise ValueError(f"{path} has transparent pixels; give them the id that means no label")
        ids = ids[..., :-1]
    if ids.ndim == 3 and (ids == ids[..., :1]).all():  # WebP has no grey, and editors save grey as RGB
        ids = ids[..., 0]
    if ids.ndim == 3 or image.mode == "F":
        kind = "holds floats" if image.mode == "F" else "is a colour picture"
        raise ValueError(f"{path} {kind}; a mask holds one class id a pixel, as grey, palette or 16-bit")
    return np.asarray(image.convert("L")) // 255 if image.mode == "1" else ids


def labels_image(labels: UInt8[np.ndarray, "height width"], n_classes: int) -> Image.Image:
    """A palette image: its pixels are the class ids, and a viewer shows them in the class colours."""
    image = Image.fromarray(labels)
    image.putpalette(label_colours(n_classes).tobytes())
    return image


def _may_hold_ids(palette: list[int]) -> bool:
    """PNG optimisers turn a grey mask into a palette, whose indices are then not the ids."""
    red, green, blue = palette[0::3], palette[1::3], palette[2::3]
    return red == green == blue and any(0 < grey < 32 and grey != index for index, grey in enumerate(red))
