"""Image files as machines export them, read to 8-bit RGB frames."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import TiffImageFile

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging import dicom, pixels

MAX_FILE_BYTES = 2 * 1024**3
MAX_IMAGES_PER_CASE = 200

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture's width and height."""

_SIGNATURES = {
    "JPEG": re.compile(rb"\xff\xd8\xff"),
    "PNG": re.compile(rb"\x89PNG\r\n\x1a\n"),
    # Before TIFF, because a DICOM preamble may be a TIFF header.
    "DICOM": dicom.SIGNATURE,
    "TIFF": re.compile(rb"II[*+]\0|MM\0[*+]"),
    "BMP": re.compile(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", re.DOTALL),
}
_SUFFIXES = {".bmp", ".dcm", ".dicom", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}
_TIFF_SUBFILE_TYPE, _TIFF_PHOTOMETRIC = 254, 262

# Odd EXIF is harmless, and a picture that Pillow finds too large is refused here anyway.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")


def read_frames(path: Path, mask: Box | None = None) -> list[Image.Image]:
    """The picture in a file, or the chosen frames of a loop, with `mask` blacked out."""
    if mask is not None:
        check_box(mask)
    try:
        kind = _check_file(path)
        frames = dicom.read_frames(path) if kind == "DICOM" else _read_with_pillow(path, kind)
    except CurdnetError:
        raise
    except Image.DecompressionBombError:
        raise pixels.too_many_pixels(path) from None
    except Exception as error:  # decoders raise all sorts on a damaged file
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise CurdnetError(
            f"{path} cannot be read as an image ({cause}). Check the file, or export it again."
        ) from error
    if mask is not None:
        for frame in frames:
            _black_out(frame, mask)
    return frames


def check_box(box: Box) -> None:
    if len(box) != 4 or not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise CurdnetError(
            f"The mask {list(box)} is not a box. Give left, top, right and bottom as fractions "
            "from 0 to 1: [0, 0, 1, 0.1] hides the top tenth."
        )


def is_image(path: Path) -> bool:
    """Whether a file starts as an image does. DICOM reports and DICOMDIR files are no images."""
    try:
        kind = _format(path) if path.is_file() else None
    except OSError:
        return False
    return dicom.holds_image(path) if kind == "DICOM" else kind is not None


def find_images(paths: Iterable[Path | str]) -> list[Path]:
    """The image files of one case: files as given, and what folders hold at any depth."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            inside = list(islice(_images_under(path), MAX_IMAGES_PER_CASE + 1))
            if not inside:
                raise CurdnetError(f"{path} holds no PNG, JPEG, BMP, TIFF or DICOM image.")
            found += inside
        else:
            found.append(path)
        if len(found) > MAX_IMAGES_PER_CASE:
            raise CurdnetError(
                f"With {path}, the case has more images than the limit of {MAX_IMAGES_PER_CASE}. "
                "Give the images of one exam only."
            )
    return found


def _images_under(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in parents:  # a link that leads back up
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):  # thumbnails, and the ._ twins that macOS leaves
            continue
        if path.is_dir():
            yield from _images_under(path, (*parents, real))
        elif is_image(path) or _is_broken_image(path):
            yield path


def _is_broken_image(path: Path) -> bool:
    """Such a file stays in its case, so that reading names it and no view is lost in silence."""
    try:
        return path.suffix.lower() in _SUFFIXES and not (path.is_file() and _format(path))
    except OSError:
        return True


def _format(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(dicom.SIGNATURE_BYTES)
    return next((name for name, pattern in _SIGNATURES.items() if pattern.match(start)), None)


def _check_file(path: Path) -> str:
    if not path.is_file():
        raise CurdnetError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    size = path.stat().st_size
    kind = _format(path)
    if kind is None:
        what = "not a PNG, JPEG, BMP, TIFF or DICOM image" if size else "empty"
        raise CurdnetError(f"{path} is {what}. Check the file, or export it again.")
    limit = MAX_FILE_BYTES if kind in ("DICOM", "TIFF") else pixels.MAX_BYTES_READ_WHOLE
    if size > limit:
        raise CurdnetError(
            f"{path} takes {size:,} bytes, and the limit for {kind} is {limit >> 20:,} MiB. "
            "Export a smaller picture or a shorter loop."
        )
    return kind


def _read_with_pillow(path: Path, kind: str) -> list[Image.Image]:
    # From an open file, Pillow reads pixels and does not map them, which it gets wrong for a
    # turned TIFF.
    with path.open("rb") as file, Image.open(file, formats=[kind]) as image:
        if kind == "PNG" and getattr(image, "is_animated", False):
            raise CurdnetError(f"{path} is an animated PNG. Export the loop as DICOM or TIFF.")
        pages = _tiff_pages(image) if isinstance(image, TiffImageFile) else [0]
        frames = []
        for index in pixels.choose_frames(path, len(pages)):
            image.seek(pages[index])
            pixels.check_pixels(path, *image.size)
            frames.append(_to_rgb(image))
        return frames


def _tiff_pages(image: TiffImageFile) -> list[int]:
    """The pages that are no thumbnails. Counting stops just past the limit."""
    pages = []
    for page in range(2 * pixels.MAX_FRAMES + 1):
        try:
            image.seek(page)
        except EOFError:
            break
        if not image.tag_v2.get(_TIFF_SUBFILE_TYPE, 0) & 1:
            pages.append(page)
        if len(pages) > pixels.MAX_FRAMES:
            break
    return pages or [0]


def _to_rgb(source: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(source)
    if image.mode == "F":
        samples = np.nan_to_num(np.asarray(image)).clip(0, 65535)
        whole = np.rint(samples * 255 if samples.max() <= 1 else samples).astype(np.uint16)
        image = Image.fromarray(pixels.to_8_bits(whole))
    elif image.mode.startswith("I"):
        image = Image.fromarray(pixels.to_8_bits(np.asarray(image)))
        # Pillow turns a white-is-zero TIFF round only up to 8 bits.
        if isinstance(source, TiffImageFile) and source.tag_v2.get(_TIFF_PHOTOMETRIC) == 0:
            image = ImageOps.invert(image)
    elif image.has_transparency_data:
        image = image.convert("RGBA")
        # Some screen grabbers leave the alpha channel at zero throughout.
        if image.getchannel("A").getbbox():
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info = {}  # comments and EXIF may name the patient, and would follow into saved copies
    return image


def _black_out(frame: Image.Image, box: Box) -> None:
    """Pixels that the box only touches go too."""
    left, top, right, bottom = (round(v * n, 6) for v, n in zip(box, frame.size * 2, strict=True))
    frame.paste(0, (math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))
