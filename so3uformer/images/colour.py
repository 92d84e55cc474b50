"""From whatever a file holds to 8 bits of sRGB, in which the models were trained."""

import io
from contextlib import suppress

import numpy as np
from jaxtyping import Bool
from PIL import Image, ImageCms

from .files import TONE_MAP, StrPath


def invalidate(photo: Image.Image, where: Bool[np.ndarray, "height width"]) -> None:
    """Make a photograph RGBA, clear and black at `where` and opaque elsewhere."""
    photo.putalpha(255)
    photo.paste(0, mask=Image.fromarray(where))


def eight_bit(image: Image.Image, name: StrPath) -> Image.Image:
    """RGB, or RGBA if part is clear, in the picture's own RGB profile if it has one."""
    if image.mode == "CMYK" and (profile := _profile(image.info.get("icc_profile"), "CMYK")):
        return _converted(image, profile, "RGB")
    if image.mode == "F":
        if np.asarray(image).max() > 1 + 1e-3:
            raise ValueError(f"{name} has a high dynamic range, with values above 1; {TONE_MAP}")
        return Image.fromarray(quantised(np.asarray(image), name)).convert("RGB")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white
        grey = np.asarray(image)
        if grey.min() < 0 or grey.max() > 65535:
            raise ValueError(f"{name} holds values outside 16 bits; save it with 8 or 16 bits a channel")
        clear, image = image.info.get("transparency"), Image.fromarray((grey >> 8).astype(np.uint8))
        if clear is not None:
            image.putalpha(Image.fromarray(grey != clear))
    if image.has_transparency_data:
        image = image.convert("RGBA") if image.mode != "RGBA" else image
        alpha = image.getchannel("A")
        if alpha.getextrema() != (255, 255):
            invalidate(image, np.asarray(alpha) < 128)
            return image
    return image.convert("RGB") if image.mode != "RGB" else image


def quantised(values: np.ndarray, name: StrPath) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind != "f":
        raise ValueError(f"{name} is {values.dtype}; colour is uint8, or floats in [0, 1]")
    low, high = values.min(), values.max()
    if np.isnan(low):
        raise ValueError(f"{name} holds NaN")
    if low < -1e-3 or high > 1 + 1e-3:  # interpolation may round past the ends
        raise ValueError(f"{name} runs from {low:g} to {high:g}; floating-point colour is in [0, 1]")
    pixels = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 64):  # no second float copy of a large picture
        pixels[row : row + 64] = np.rint(values[row : row + 64].astype(np.float32) * 255)
    return pixels


def rgb_profile(image: Image.Image) -> bytes | None:
    """The ICC profile of what `eight_bit` gives."""
    return icc if _profile(icc := image.info.get("icc_profile"), "RGB ") else None


def in_srgb(photo: Image.Image, icc: bytes | None) -> Image.Image:
    """What `eight_bit` gave: itself, or a converted copy if its profile is another."""
    profile = _profile(icc, "RGB ")
    if profile is None or (profile.profile.profile_description or "").startswith("sRGB"):
        return photo
    return _converted(photo, profile, photo.mode)


def _profile(icc: bytes | None, space: str) -> ImageCms.ImageCmsProfile | None:
    """Like any viewer, this passes over one that is damaged, or is for other channels."""
    with suppress(OSError):
        if icc and (profile := ImageCms.ImageCmsProfile(io.BytesIO(icc))).profile.xcolor_space == space:
            return profile
    return None


def _converted(image: Image.Image, profile: ImageCms.ImageCmsProfile, mode: str) -> Image.Image:
    with suppress(ImageCms.PyCMSError):
        return (
            ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode=mode)
            or image
        )
    return image.convert(mode)
