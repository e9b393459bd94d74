"""Read labelled images from a folder, a zip file or a list of files."""

import os
from pathlib import Path, PurePosixPath

import numpy as np
from sklearn.utils import Bunch
from tqdm import tqdm

from rdml._typing import Array
from rdml._validation import check_count, check_size
from rdml.datasets._files import Paths, composed, open_files, search, select_images
from rdml.datasets._pixels import decode


def load_images(
    path: Paths,
    *,
    size: int | tuple[int, int] | None = None,
    color: bool = False,
    pattern: str | None = None,
    progress: bool = True,
    max_bytes: float = 4e9,
    return_X_y: bool = False,
) -> Bunch | tuple[Array, Array]:
    r"""Read each image in a folder, a zip file or a list as one row of pixels.

    Reads BMP, GIF, JPEG, PNG, PNM, TIFF and WebP, in natural order of their paths
    (2 before 10). EXIF rotation is applied. Transparent parts become white, or black
    behind a drawing that is all nearly white. Hidden and system files are passed
    over, and any other file with a warning. A zip file is read in place, never
    extracted, and its names must be UTF-8. A TIFF is refused if it holds signed or
    32-bit integers, or if Pillow would misread it.

    Parameters
    ----------
    path : path-like, or iterable of path-like
        A folder, a zip file, one image, or a list of images. A list gives one row
        for each entry, in its own order.
    size : int or (height, width), optional
        Resize to this, stretching if need be. Required if the sizes differ.
    color : bool, default=False
        Keep red, green and blue, rather than convert to gray.
    pattern : str, optional
        A regular expression whose first group is the label, as in ``r"obj(\d+)__"``.
        It is searched for in the file's name or, if it contains ``/``, in the path
        below `path` (for a list, the path as given). Images that it matches need no
        known suffix, TIFF excepted. By default the label is the name of the image's
        folder, which can be ignored for a new photo.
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
        and white is 1 (floating-point TIFF keeps its scale). ``images`` : the same
        memory, of shape (n, height, width) or (n, height, width, 3). ``target`` and
        ``filenames`` : strings, of shape (n,).
    """
    shape = _check_shape(size)
    with open_files(path) as (root, files, open_file):
        names = select_images(files, root, pattern, open_file) if root else files
        target = _labels(names, pattern, root)

        def read(name: str) -> Array:
            try:
                with open_file(name) as file:
                    return decode(file, shape, color)
            except Exception as error:  # each codec has errors of its own
                where = f"{name} in {root}" if root else name
                raise ValueError(f"Cannot read {where}: {error}") from error

        full_shape = (*shape, 3 if color else 1) if shape else read(names[0]).shape
        n_bytes = 4 * len(names) * int(np.prod(full_shape))
        check_size(f"{len(names)} images of size {full_shape[:2]}", n_bytes, max_bytes)
        images = np.empty((len(names), *full_shape), dtype=np.float32)
        bar = tqdm(names, root and root.name, delay=2, disable=not progress)
        for i, name in enumerate(bar):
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


def _labels(names: list[str], pattern: str | None, root: Path | None) -> Array:
    if pattern is not None:
        return np.array([_matched_label(name, pattern) for name in names])
    if root is None:  # abspath, because resolve would rename a linked folder
        names = [Path(os.path.abspath(name)).as_posix() for name in names]  # noqa: PTH100
    folders = [PurePosixPath(composed(name)).parent for name in names]
    top = ""
    if root:
        _check_side_by_side(list(dict.fromkeys(folders)), root)
        top = composed(root.resolve().name if root.is_dir() else root.resolve().stem)
    return np.array([folder.name or top for folder in folders])


def _check_side_by_side(folders: list[PurePosixPath], root: Path) -> None:
    """Require one parent, or offer a pattern for each level that could be a class."""
    if apart := [f for f in folders if f.parents[:] != folders[0].parents[:]]:
        levels = zip(*(folder.parts for folder in folders), strict=False)
        offers = [
            f" r'^{'[^/]+/' * depth}([^/]+)/' gives labels such as {labels[:3]}."
            for depth, level in enumerate(levels)
            if len(labels := sorted(set(level))) > 1
        ]
        raise ValueError(
            f"The class folders in {root} must lie side by side, but there are images "
            f"in both '{folders[0]}' and '{apart[0]}'. Move them, or pass a pattern."
            + "".join(reversed(offers))
        )


def _matched_label(name: str, pattern: str) -> str:
    if (match := search(pattern, name)) is None:
        raise ValueError(f"pattern {pattern!r} does not match {name}.")
    if not (match.groups() and match[1]):
        raise ValueError(f"pattern {pattern!r} has no group that labels {name}.")
    return match[1]
