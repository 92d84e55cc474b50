"""GPano and the other tags of a panorama: what a camera wrote, and what a 360° viewer needs."""

import base64
import io
import math
import re
from dataclasses import dataclass
from typing import Any, Self
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from PIL import ExifTags, Image

from .colour import rgb_profile
from .files import EXIF_GROUPS, decode, encode

CROP = (
    "CroppedAreaImageWidthPixels", "CroppedAreaImageHeightPixels", "CroppedAreaLeftPixels",
    "CroppedAreaTopPixels", "FullPanoWidthPixels", "FullPanoHeightPixels",
)  # fmt: skip
_POSE = ("PosePitchDegrees", "PoseRollDegrees")
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_GPANO = "http://ns.google.com/photos/1.0/panorama/"
_OURS = "urn:so3uformer:1"
_STILL_TRUE = (
    "PoseHeadingDegrees",
    "FirstPhotoDate",
    "LastPhotoDate",
    "CaptureSoftware",
    "StitchingSoftware",
)
# Other schemas describe the old pixels, or point at data after them: depth, gain maps, a second eye.
_DESCRIPTIVE = (
    "http://purl.org/dc/", "http://ns.adobe.com/xap/1.0/", "http://ns.adobe.com/photoshop/",
    "http://ns.adobe.com/exif/", "http://iptc.org/",
)  # fmt: skip
_TAG = ExifTags.Base
_KEPT_EXIF = _TAG.Make, _TAG.Model, _TAG.DateTime, _TAG.Artist, _TAG.Copyright, _TAG.ImageDescription
_STALE_EXIF = _TAG.MakerNote, _TAG.ExifImageWidth, _TAG.ExifImageHeight, _TAG.ExifInteroperabilityOffset
_MOST_XMP, _MOST_MASK = 65_000, 30_000  # bytes: a JPEG segment holds 65,504


@dataclass(frozen=True)
class Tags:
    xmp: bytes = b""
    exif: Image.Exif | None = None
    icc: bytes | None = None

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        return cls(image.info.get("xmp") or b"", image.getexif(), rgb_profile(image))

    def text(self, name: str, prefix: str = "GPano") -> str | None:
        """XMP gives a tag as an attribute or as an element."""
        found = re.search(rf"""{prefix}:{name}\s*(?:=\s*["']|>)([^"'<]*)""".encode(), self.xmp)
        return found and found[1].decode(errors="replace").strip()

    def number(self, name: str) -> float | None:
        found = re.match(r"[-+]?\d{1,12}(\.\d+)?", (self.text(name) or "").replace(",", "."))
        return found and float(found[0])

    @property
    def tilt(self) -> float:
        """The degrees by which the pixels are tilted. Programs disagree on the direction."""
        pitch, roll = (math.radians(self.number(name) or 0) for name in _POSE)
        return math.degrees(math.acos(math.cos(pitch) * math.cos(roll)))

    @property
    def pose(self) -> bytes:
        """XMP with the pose alone."""
        return _packet({f"GPano:{name}": str(self.number(name) or 0) for name in _POSE})

    def shown(self) -> Image.Image | None:
        """The mask that `for_viewers` wrote, if any."""
        text = self.text("Shown", "so3uformer")
        return decode(io.BytesIO(base64.b64decode(text))).convert("1") if text else None

    def for_viewers(self, size: tuple[int, int], shown: Image.Image | None) -> dict[str, Any]:
        """Pillow's options for a whole sphere with no pitch or roll, and with what else these tags say.

        A JPEG has no transparency, so the mask of what is `shown` goes into a tag of our own.
        """
        values = dict(zip(CROP, (*size, 0, 0, *size), strict=True)) | dict.fromkeys(_POSE, 0)
        about = {"ProjectionType": "equirectangular", "UsePanoramaViewer": "True"} | values
        properties = {f"GPano:{name}": str(value) for name, value in about.items()}
        if shown is not None:
            properties["so3uformer:Shown"] = base64.b64encode(_small_png(shown)).decode()
        xmp = _packet(properties, self.xmp)
        options: dict[str, Any] = {"xmp": xmp if len(xmp) <= _MOST_XMP else _packet(properties)}
        return options | {"icc_profile": self.icc} | ({"exif": _descriptive(self.exif)} if self.exif else {})


def _descriptive(old: Image.Exif) -> bytes:
    """Date, place, camera and author. A maker's note may hold the old tilt, for its own viewer to undo."""
    exif = Image.Exif()
    exif.update({tag: old[tag] for tag in _KEPT_EXIF if tag in old})
    for group in EXIF_GROUPS:
        if kept := {tag: value for tag, value in old.get_ifd(group).items() if tag not in _STALE_EXIF}:
            exif[group] = kept
    return exif.tobytes()


def _packet(properties: dict[str, str], old: bytes = b"") -> bytes:
    start, end = old.find(b"<rdf:RDF"), old.rfind(b"</rdf:RDF>")
    wrapped = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">%s</rdf:RDF></x:xmpmeta>'
    try:
        document = minidom.parseString(wrapped % old[start:end])
    except ExpatError:  # there was none, or no program could have read it
        document = minidom.parseString(wrapped % f'<rdf:RDF xmlns:rdf="{_RDF}">'.encode())
    root = document.getElementsByTagName("rdf:RDF")[0]
    for description in (node for node in root.childNodes if isinstance(node, minidom.Element)):
        for attribute in filter(_is_stale, list(description.attributes.values())):
            description.removeAttributeNode(attribute)
        for child in filter(_is_stale, list(description.childNodes)):
            description.removeChild(child)
    ours = root.appendChild(document.createElement("rdf:Description"))
    for name, value in (
        {"rdf:about": "", "xmlns:GPano": _GPANO, "xmlns:so3uformer": _OURS} | properties
    ).items():
        ours.setAttribute(name, value)
    assert document.documentElement is not None
    return document.documentElement.toxml().encode()


def _is_stale(node: Any) -> bool:
    space = node.namespaceURI or ""
    if space == _GPANO:
        return node.localName not in _STILL_TRUE
    return not space.startswith(("http://www.w3.org/", *_DESCRIPTIVE))


def _small_png(shown: Image.Image) -> bytes:
    while len(content := encode(shown.convert("1"), "PNG", optimize=True, compress_type=-1)) > _MOST_MASK:
        shown = shown.reduce(2).point(lambda share: 255 * (share == 255))
    return content
