"""Finding image files and decoding them, for training and for predicting alike."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from regbench.core.errors import InputError
from regbench.core.parallel import in_parallel

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".pbm", ".pgm", ".ppm"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
MAX_PIXELS = 80_000_000
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
T = TypeVar("T")


def visible(folder: Path) -> list[Path]:
    try:
        names = [entry.name for entry in os.scandir(folder)]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}; check its rights") from None
    return [folder / n for n in sorted(names) if n[0] != "." and n.lower() not in _CLUTTER]


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """At any depth, in the order of their names. A link that leads back up is not followed."""
    if (real := folder.resolve()) not in above:
        for path in visible(folder):
            yield from files_under(path, above | {real}) if path.is_dir() else [path]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def describe(files: Sequence[Path]) -> np.ndarray:
    """(files, 3): each one's channels, height and width, from its header."""

    def shape(place: int) -> tuple[int, int, int]:
        with _opened(files[place]) as image:
            is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            width, height = image.size[::-1] if is_turned else image.size
            return 1 if image.mode.startswith(("1", "L", "I", "F")) else 3, height, width

    return np.array(_for_each(shape, len(files)))


def decode(files: Sequence[Path], into: np.ndarray, checks_depth: bool = False) -> np.ndarray:
    """Fill (files, channels, height, width) with bytes. Transparent parts become white."""
    _, channels, height, width = into.shape

    def fill(place: int) -> bool:
        with _opened(files[place]) as opened:
            # A JPEG decodes much faster at a fraction of its size.
            opened.draft(None, (2 * max(height, width),) * 2)
            image = ImageOps.exif_transpose(opened)
            if image.mode == "F":
                raise ValueError("its pixels are floats, which only an .npz file can bring")
            if is_deep := image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) // 257).clip(0, 255).astype(np.uint8))
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            image = image.convert("L" if channels == 1 else "RGB")
            pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        into[place] = pixels.reshape(height, width, -1).transpose(2, 0, 1)
        return is_deep

    if all(_for_each(fill, len(files))) and checks_depth and into.max() < 32:
        raise InputError(
            "these 16-bit images use too little of their range to be kept as bytes; scale them "
            "up to 65,535, or save them in an .npz file"
        )
    return into


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
            yield image
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        Image.DecompressionBombError,
        Image.DecompressionBombWarning,
    ) as error:
        cause = "it is no image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"cannot read {path}: {cause}; replace or remove it") from None


def _for_each(work: Callable[[int], T], count: int) -> list[T]:
    """Every file that fails is named, not just the first."""

    def attempt(place: int) -> T | InputError:
        try:
            return work(place)
        except InputError as error:
            return error

    results = in_parallel(attempt, range(count), run=32)
    if problems := [str(result) for result in results if isinstance(result, InputError)]:
        raise InputError(*problems)
    return [result for result in results if not isinstance(result, InputError)]
