"""Folders of images: CLASS/*.jpg, with or without train/, valid/ and test/ above."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low

import numpy as np
from PIL import ExifTags, Image, ImageOps
from tqdm import tqdm

from croton_models.data.examples import SPLIT_NAMES, Examples, Splits
from croton_models.errors import InputError
from croton_models.memory import require_memory

log = logging.getLogger(__name__)

DECODED = "avif bmp gif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tga tif tiff webp"
UNDECODED = "arw cr2 cr3 dng heic heif jxl nef"  # from phones and cameras, among their JPEG files
SUFFIXES = {f".{suffix}" for suffix in f"{DECODED} {UNDECODED}".split()}
NOT_A_CLASS = {"unlabelled", "unlabeled"}
SIZES_SAMPLED = 200


def read(root: Path, shape: tuple[int, ...] | None, longest_side: int) -> Splits:
    """Decode everything under `root` to bytes. Where all images are grey, keep one channel."""
    folders = _split_folders(root) if root.is_dir() else {"train": root}
    files = {split: _image_files(folder) for split, folder in folders.items()}
    shape = shape or _usual_size(next(iter(files.values())), longest_side)
    height, width = shape[-2:]
    count = sum(map(len, files.values()))
    require_memory(
        count * 3 * height * width,
        f"{root}: {count:,} images of {width}x{height}",
        "pass a smaller --size",
    )
    mode = "L" if shape[:-2] == (1,) else "RGB"
    pixels = {split: _decode_all(paths, mode, width, height) for split, paths in files.items()}
    if len(shape) == 2 and all(_is_grey(image) for block in pixels.values() for image in block):
        pixels = {split: block[:, :1].copy() for split, block in pixels.items()}
    return {
        split: Examples(
            pixels[split],
            np.array([_label(path, folders[split]) for path in paths], object),
            np.array([str(path) for path in paths], object),
        )
        for split, paths in files.items()
    }


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _split_folders(root: Path) -> dict[str, Path]:
    children = sorted(path for path in root.iterdir() if path.is_dir() and _is_visible(path.name))
    folders: dict[str, Path] = {}
    for child in children:
        if (split := SPLIT_NAMES.get(child.name.lower())) is not None:
            if split in folders:
                raise InputError(f"{folders[split]} and {child} are the same split; keep one")
            folders[split] = child
    # Without train/ beside it, a folder called "test" among others is just a class.
    if "train" not in folders and (not folders or len(folders) < len(children)):
        return {"train": root}
    for child in children:
        if child not in folders.values():
            log.warning("ignoring %s, which is not train/, valid/ or test/", child)
    return {split: folders[split] for split in ("train", "valid", "test") if split in folders}


def _image_files(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    images: list[Path] = []
    strays: list[Path] = []
    for parent, subfolders, names in os.walk(folder, onerror=_fail, followlinks=True):
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        for name in sorted(filter(_is_visible, names)):
            path = Path(parent, name)
            (images if path.suffix.lower() in SUFFIXES else strays).append(path)
    if not images:
        raise InputError(f"{folder} holds no images (CLASS/*.jpg, *.png...) and no IDX files")
    if strays:
        log.warning("ignoring %d file(s) that are not images, such as %s", len(strays), strays[0])
    return images


def _fail(error: OSError) -> None:
    raise error  # os.walk would leave out a folder that it cannot read.


def _label(path: Path, folder: Path) -> str | None:
    below = path.parts[len(folder.parts) : -1]
    return below[0] if below and below[0].lower() not in NOT_A_CLASS else None


def _usual_size(paths: list[Path], longest_side: int) -> tuple[int, int]:
    sizes = list(map(_upright_size, paths[:: max(1, len(paths) // SIZES_SAMPLED)]))
    # Each side by itself: where all sizes differ, any one image may be a thin strip.
    usual = [median_low(sides) for sides in zip(*sizes, strict=True)]
    height, width = (max(1, round(side * min(1, longest_side / max(usual)))) for side in usual)
    if set(sizes) != {(height, width)}:
        log.warning(
            "resizing the images to %dx%d; in training, --size sets another size", width, height
        )
    return height, width


def _upright_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if on_its_side else (image.height, image.width)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    if path.suffix[1:].lower() in UNDECODED.split():
        raise InputError(f"cannot decode {path}; convert {path.suffix} files to JPEG or PNG")
    try:
        with Image.open(path) as image:
            yield image
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is damaged, or is not an image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot decode {path}: {error}") from None


def _decode_all(paths: list[Path], mode: str, width: int, height: int) -> np.ndarray:
    pixels = np.empty((len(paths), len(mode), height, width), np.uint8)
    for row, path in enumerate(tqdm(paths, "reading", leave=False, disable=None, delay=0.5)):
        with _opened(path) as image:
            image.draft(None, (2 * max(width, height),) * 2)  # A large JPEG decodes faster so.
            ImageOps.exif_transpose(image, in_place=True)
            fitted = _opaque_bytes(image)
            if (fitted.mode, fitted.size) != (mode, (width, height)):  # Each step would copy it.
                fitted = fitted.convert(mode).resize((width, height))
            interleaved = np.frombuffer(fitted.tobytes(), np.uint8).reshape(height, width, -1)
            pixels[row] = interleaved.transpose(2, 0, 1)
    return pixels


def _opaque_bytes(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ValueError("its floating-point pixels have no fixed range; use an .npz")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits instead of scaling.
        pixels = np.asarray(image)
        low, high = pixels.min(), pixels.max()
        if low < 0 or 0 < high < 2**8 or high >= 2**16:
            raise ValueError(f"its pixels from {low} to {high} do not scale to bytes; use an .npz")
        return Image.fromarray((pixels >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _is_grey(image: np.ndarray) -> bool:
    return bool((image == image[:1]).all())
