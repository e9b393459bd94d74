"""Turn one image file into pixels, with black at 0 and white at 1."""

from typing import IO

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from rdml._typing import Array

FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
PLANE_BITS = {"1": 1, "L": 8, "P": 8, "RGB": 8, "RGBA": 8, "CMYK": 8}
NEARLY_WHITE = 230  # of 255; ink this pale would hardly show on white


def decode(file: IO[bytes], shape: tuple[int, int] | None, color: bool) -> Array:
    """Return pixels of shape (height, width, channels)."""
    try:
        image: Image.Image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise ValueError(
            f"it is damaged, is none of {', '.join(FORMATS)}, or is a TIFF whose "
            "samples Pillow lacks, such as 64-bit, floating-point colour, or "
            "big-endian white-is-zero."
        ) from error
    # The further frames of a phone's JPEG (MPO) are only previews and depth maps.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise ValueError("it has several frames; save each as a file of its own.")
    bits, inverted = 16, False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        bits, inverted = _check_tiff(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these, and not invert
        white = 1 if image.mode == "F" else 2**bits - 1
        values = np.asarray(image, dtype=np.float32)
        image = Image.fromarray(white - values if inverted else values)
    else:
        white = 255
        if image.has_transparency_data:
            image = _on_paper(image.convert("RGBA"))
        image = image.convert("RGB" if color else "L")
    if shape:
        image = image.resize(shape[::-1], Image.Resampling.BILINEAR)
    pixels = np.atleast_3d(np.asarray(image, dtype=np.float32) / white)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)) if color else pixels


def _check_tiff(image: TiffImagePlugin.TiffImageFile) -> tuple[int, bool]:
    """Return the depth and whether 0 is white, or refuse what would be misread."""
    tags, raw = image.tag_v2, image.info["compression"] == "raw"
    bits = tags.get(Tag.BitsPerSample, (1,))[0]
    inverted = tags.get(Tag.PhotometricInterpretation) == 0
    signed = 2 in tags.get(Tag.SampleFormat, ())
    # Pillow unpacks an uncompressed plane as if it were its mode's plainest form.
    if image.mode == "F":
        plain = tags.prefix == b"II"
    else:
        premultiplied = 1 in tags.get(Tag.ExtraSamples, ())
        plain = PLANE_BITS.get(image.mode) == bits and not (inverted or premultiplied)
    refused = {
        "signed integers, which have no agreed black": signed,
        "32-bit integers, which have no agreed white": image.mode == "I",
        "compressed big-endian floats, which Pillow misreads": (
            image.mode == "F" and not (plain or raw)
        ),
        f"planar {bits}-bit {image.mode} samples, which Pillow misreads": (
            tags.get(Tag.PlanarConfiguration) == 2
            and (not plain if raw else image.mode in ("LA", "La", "PA"))
        ),
    }
    for kind, found in refused.items():
        if found:
            raise ValueError(f"it is a TIFF of {kind}; save it as an 8- or 16-bit PNG.")
    return bits, inverted


def _on_paper(image: Image.Image) -> Image.Image:
    """Lay RGBA on white, or on black if it would not show on white."""
    rgba = np.asarray(image)
    ink = rgba[rgba[..., 3] == rgba[..., 3].max()]  # soft edges may have any colour
    pale = ink[0, 3] > 0 and ink[:, :3].min() >= NEARLY_WHITE
    paper = Image.new("RGBA", image.size, "black" if pale else "white")
    return Image.alpha_composite(paper, image)
