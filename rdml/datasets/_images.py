"""Read labelled images from a folder or a zip file."""

import os
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image, ImageOps
from sklearn.utils import Bunch
from tqdm import tqdm

from rdml._typing import Array
from rdml._validation import check_count, check_size

FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
SUFFIXES = (
    *(".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm"),
    *(".ppm", ".tif", ".tiff", ".webp"),
)
SYSTEM_FILES = ("__macosx", "desktop.ini", "thumbs.db")
# What Pillow and zipfile raise for a damaged, encrypted or oversized file.
UNREADABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, Image.DecompressionBombError),
)


def load_images(
    path: str | os.PathLike[str],
    *,
    size: int | tuple[int, int] | None = None,
    color: bool = False,
    pattern: str | None = None,
    progress: bool = True,
    max_bytes: float = 4e9,
    return_X_y: bool = False,
) -> Bunch | tuple[Array, Array]:
    r"""Read every image under a folder, or in a zip file, as one row of pixels.

    Reads BMP, GIF, JPEG, PNG, PNM, TIFF and WebP, in natural order of their paths
    (2 before 10). EXIF rotation is applied, and transparent parts become white.
    Hidden and system files are passed over, and any other file with a warning. A
    zip file is read in place, never extracted.

    Parameters
    ----------
    path : path-like
    size : int or (height, width), optional
        Resize to this, stretching if need be. Required if the sizes differ.
    color : bool, default=False
        Keep red, green and blue, rather than convert to gray.
    pattern : str, optional
        A regular expression whose first group is the label, as in ``r"obj(\d+)__"``.
        It is searched for in the file's name or, if it contains ``/``, in the path
        below `path`. By default the label is the name of the image's folder.
    progress : bool, default=True
        Show a progress bar once reading has taken two seconds.
    max_bytes : float, default=4e9
        Refuse, before allocating it, a result larger than this.
    return_X_y : bool, default=False
        Return ``(data, target)`` alone.

    Returns
    -------
    Bunch
        ``data`` : float32 of shape (n, height · width · channels), where black is 0
        and white is 1 (floating-point TIFF keeps its values). ``images`` : the same
        memory, of shape (n, height, width) or (n, height, width, 3). ``target`` and
        ``filenames`` : strings, of shape (n,).
    """
    path, shape = Path(path).expanduser(), _check_shape(size)
    with _open_collection(path) as (files, open_file):
        names = _select_images(files, path)
        target = _labels(names, pattern, path)

        def read(name: str) -> Array:
            try:
                with open_file(name) as file:
                    return _decode(file, shape, color)
            except UNREADABLE as error:
                raise ValueError(f"Cannot read {name} in {path}: {error}") from error

        full_shape = (*shape, 3 if color else 1) if shape else read(names[0]).shape
        n_bytes = 4 * len(names) * int(np.prod(full_shape))
        check_size(f"{len(names)} images of size {full_shape[:2]}", n_bytes, max_bytes)
        images = np.empty((len(names), *full_shape), dtype=np.float32)
        for i, name in enumerate(tqdm(names, path.name, delay=2, disable=not progress)):
            pixels = read(name)
            if pixels.shape != full_shape:
                raise ValueError(
                    f"{name} has size {pixels.shape[:2]}, but {names[0]} has "
                    f"{full_shape[:2]}. Pass size=(height, width) to resize them."
                )
            images[i] = pixels

    data = images.reshape(len(images), -1)
    if return_X_y:
        return data, target
    images = images if color else images[..., 0]
    return Bunch(data=data, images=images, target=target, filenames=np.array(names))


def _check_shape(size: int | tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = list(size) if isinstance(size, tuple | list) else [size, size]
    if len(sides) != 2:
        raise ValueError(f"size must be an integer or (height, width); got {size!r}.")
    for side in sides:
        check_count("size", side)
    return sides[0], sides[1]


@contextmanager
def _open_collection(
    path: Path,
) -> Iterator[tuple[list[str], Callable[[str], IO[bytes]]]]:
    """Yield the relative names of all files, and a function that opens one."""
    if not path.exists():
        raise FileNotFoundError(f"There is no folder or zip file at {path}.")
    if path.is_dir():
        files = [
            Path(folder, name).relative_to(path).as_posix()
            for folder, _, names in os.walk(path, onerror=_raise, followlinks=True)
            for name in names
        ]
        yield files, lambda name: (path / name).open("rb")
        return
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is neither a folder nor a whole zip file.") from error
    with archive:
        # Some Windows tools store backslashes.
        entries = {name.replace("\\", "/"): name for name in archive.namelist()}
        files = [name for name in entries if not name.endswith("/")]
        yield files, lambda name: archive.open(entries[name])


def _raise(error: OSError) -> None:
    raise error  # os.walk would otherwise drop an unreadable class in silence


def _select_images(files: list[str], path: Path) -> list[str]:
    visible = [
        name
        for name in sorted(files, key=_natural_order)
        if not any(
            part.startswith(".") or part.lower() in SYSTEM_FILES
            for part in PurePosixPath(name).parts
        )
    ]
    images = [name for name in visible if name.lower().endswith(SUFFIXES)]
    others = [name for name in visible if not name.lower().endswith(SUFFIXES)]
    if not images:
        raise ValueError(f"{path} holds no file ending in {', '.join(SUFFIXES)}.")
    if others:
        warnings.warn(
            f"Passed over {len(others)} file(s) in {path} without a known image "
            f"suffix, such as {', '.join(others[:3])}.",
            stacklevel=3,
        )
    return images


def _composed(name: str) -> str:
    """Spell accents one way; macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name)


def _natural_order(name: str) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", _composed(name))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _labels(names: list[str], pattern: str | None, path: Path) -> Array:
    files = [PurePosixPath(_composed(name)) for name in names]
    if pattern is not None:
        return np.array([_matched_label(file, pattern) for file in files])
    folders = list(dict.fromkeys(file.parent for file in files))
    for folder in folders:
        if folder.parents[:] != folders[0].parents[:]:
            raise ValueError(
                f"The class folders in {path} must lie side by side, but there are "
                f"images in both '{folders[0]}' and '{folder}'. Move them, or pass a "
                "pattern: r'([^/]+)/[^/]+$' labels each image by its own folder."
            )
    return np.array([file.parent.name or path.resolve().stem for file in files])


def _matched_label(file: PurePosixPath, pattern: str) -> str:
    try:
        match = re.search(
            _composed(pattern), str(file) if "/" in pattern else file.name
        )
    except re.error as error:
        raise ValueError(f"pattern is not a regular expression: {error}") from error
    if match is None:
        raise ValueError(f"pattern {pattern!r} does not match {file}.")
    if not (match.groups() and match[1]):
        raise ValueError(f"pattern {pattern!r} has no group that labels {file}.")
    return match[1]


def _decode(file: IO[bytes], shape: tuple[int, int] | None, color: bool) -> Array:
    """Return pixels of shape (height, width, channels), with white at 1."""
    image: Image.Image = Image.open(file, formats=FORMATS)
    # The further frames of a phone's JPEG (MPO) are only previews and depth maps.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise ValueError("it has several frames; save each as a file of its own.")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 8 bits
        white = 1 if image.mode == "F" else 65535
        image = Image.fromarray(np.asarray(image, dtype=np.float32))
    else:
        white = 255
        if image.has_transparency_data:
            paper = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(paper, image.convert("RGBA"))
        image = image.convert("RGB" if color else "L")
    if shape:
        image = image.resize(shape[::-1], Image.Resampling.BILINEAR)
    pixels = np.atleast_3d(np.asarray(image, dtype=np.float32) / white)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)) if color else pixels
