"""Find the image files in a folder, a zip file or a list."""

import os
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image

from rdml.datasets._pixels import FORMATS

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Opener = Callable[[str], IO[bytes]]

SUFFIXES = (
    *(".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm"),
    *(".ppm", ".tif", ".tiff", ".webp"),
)
SYSTEM_FILES = ("__macosx", "desktop.ini", "thumbs.db")


@contextmanager
def open_files(paths: Paths) -> Iterator[tuple[Path | None, list[str], Opener]]:
    """Yield the folder or zip file if any, all the names, and a way to open one."""
    one = False
    if isinstance(paths, str | os.PathLike):
        one, paths = True, [paths]
    given = [Path(each).expanduser() for each in paths]
    if not given:
        raise ValueError("The list of image files is empty.")
    for path in given:
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder at {path}.")
    if one and path.is_dir():
        files = [
            Path(folder, name).relative_to(path).as_posix()
            for folder, _, names in os.walk(path, onerror=_raise, followlinks=True)
            for name in names
        ]
        yield path, files, lambda name: (path / name).open("rb")
    elif one and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)):
        with _open_zip(path) as archive:
            # Some Windows tools store backslashes.
            entries = {name.replace("\\", "/"): name for name in archive.namelist()}
            files = [name for name in entries if not name.endswith("/")]
            yield path, files, lambda name: archive.open(entries[name])
    else:
        files = [each.as_posix() for each in given]
        yield None, files, lambda name: Path(name).open("rb")  # noqa: SIM115


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:  # macOS and zip -r write UTF-8 without saying so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"The name {error.object!r} in {path} is not UTF-8. Extract the zip file, "
            "and pass the folder."
        ) from error
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(f"{path} is neither a folder nor a whole zip file.") from error


def _raise(error: OSError) -> None:
    raise error  # os.walk would otherwise drop an unreadable class in silence


def select_images(
    files: list[str], path: Path, pattern: str | None, open_file: Opener
) -> list[str]:
    """Return the images among a folder's or zip file's names, in natural order."""

    def is_image(name: str) -> bool:
        if name.lower().endswith(SUFFIXES):
            return True
        if not (search(pattern, name) if pattern else not PurePosixPath(name).suffix):
            return False
        try:  # a camera's raw file would pass for a TIFF of its thumbnail
            with open_file(name) as file:
                Image.open(file, formats=[kind for kind in FORMATS if kind != "TIFF"])
        except Exception:
            return False
        return True

    visible = {
        name: is_image(name)
        for name in sorted(files, key=_natural_order)
        if not any(
            part.startswith(".") or part.lower() in SYSTEM_FILES
            for part in PurePosixPath(name).parts
        )
    }
    advice = "For images with another suffix, pass a pattern that matches their names."
    if not any(visible.values()):
        raise ValueError(
            f"{path} holds no file ending in {', '.join(SUFFIXES)}. {advice}"
        )
    if others := [name for name in visible if not visible[name]]:
        warnings.warn(
            f"Passed over {len(others)} file(s) in {path} without a known image "
            f"suffix, such as {', '.join(others[:3])}. {advice}",
            stacklevel=3,
        )
    return [name for name in visible if visible[name]]


def search(pattern: str, name: str) -> re.Match[str] | None:
    """Search the file's name or, if the pattern has a slash, its whole path."""
    text = name if "/" in pattern else name.rpartition("/")[2]
    try:
        return re.search(composed(pattern), composed(text))
    except re.error as error:
        raise ValueError(f"pattern is not a regular expression: {error}") from error


def composed(name: str) -> str:
    """Spell accents one way; macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name)


def _natural_order(name: str) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", composed(name))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name
