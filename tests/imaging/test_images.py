import io
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.imaging.images import (
    MAX_FILE_BYTES,
    MAX_IMAGES_PER_CASE,
    is_image,
    read_frames,
)
from curdnet_cli.imaging.pixels import MAX_FRAMES
from tests.dicom_files import write_dicom, write_dicom_report

pytestmark = pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Image size")

GREY = np.random.default_rng(0).integers(1, 256, (21, 34), dtype=np.uint8)
WIDE = GREY.astype(np.uint16)
PICTURE = Image.fromarray(GREY)


def read(path, mask=None):
    (frame,) = read_frames(path, mask)
    assert frame.mode == "RGB"
    return np.asarray(frame)


def rgb(grey):
    return np.dstack([grey] * 3)


def reversed_palette():
    image = Image.fromarray(255 - GREY)
    image.putpalette([255 - i for i in range(256) for _ in range(3)])
    return image


FORMS = {
    "grey": (PICTURE, "png bmp tif"),
    "rgb": (PICTURE.convert("RGB"), "png bmp tif"),
    "rgba": (PICTURE.convert("RGBA"), "png bmp tif"),
    "grey-alpha": (PICTURE.convert("LA"), "png tif"),
    "unset-alpha": (Image.fromarray(np.dstack([rgb(GREY), 0 * GREY])), "png bmp tif"),
    "palette": (reversed_palette(), "png bmp tif"),
    "16-bit": (Image.fromarray(WIDE * 257), "png tif"),
    "16-bit-shifted": (Image.fromarray(WIDE << 8), "png tif"),
    "16-bit-big-endian": (Image.fromarray((WIDE << 8).astype(">u2")), "tif"),
    "12-in-16": (Image.fromarray(WIDE << 4), "png tif"),
    "8-in-16": (Image.fromarray(WIDE), "png tif"),
    "32-bit": (Image.fromarray(WIDE.astype(np.int32) * 257), "tif"),
    "float": (Image.fromarray(GREY.astype(np.float32) / 255), "tif"),
}


@pytest.mark.parametrize(
    ("form", "suffix"), [(form, s) for form, (_, kinds) in FORMS.items() for s in kinds.split()]
)
def test_every_lossless_form_gives_the_same_pixels(tmp_path, form, suffix):
    FORMS[form][0].save(path := tmp_path / f"scan.{suffix}")
    assert np.array_equal(read(path.rename(tmp_path / "no extension")), rgb(GREY))


@pytest.mark.parametrize("factor", [1, 256, 257])
def test_a_dark_16_bit_picture_is_not_brightened(tmp_path, factor):
    Image.fromarray(WIDE // 8 * factor).save(tmp_path / "dark.png")
    assert np.array_equal(read(tmp_path / "dark.png"), rgb(GREY // 8))


def test_a_16_bit_tiff_where_zero_is_white(tmp_path):
    path = tmp_path / "scan.tif"
    Image.fromarray((255 - WIDE) * 257).save(path)
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    path.write_bytes(path.read_bytes().replace(black_is_zero, white_is_zero))
    assert np.array_equal(read(path), rgb(GREY))


STORED = {
    2: GREY[:, ::-1],
    3: GREY[::-1, ::-1],
    4: GREY[::-1],
    5: GREY.T,
    6: np.rot90(GREY),
    7: GREY[::-1, ::-1].T,
    8: np.rot90(GREY, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})]
)
def test_exif_turns_the_picture_upright(tmp_path, orientation, name, options):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / name, exif=exif, **options)
    assert np.array_equal(read(tmp_path / name), rgb(GREY))


def test_jpeg_is_turned_and_loses_its_comments(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(STORED[6]).save(tmp_path / "a.jpg", exif=exif, quality=100, comment="P-4471")
    assert np.abs(read(tmp_path / "a.jpg").astype(int) - rgb(GREY)).max() <= 2
    read_frames(tmp_path / "a.jpg")[0].save(copy := io.BytesIO(), "JPEG")
    assert b"P-4471" not in copy.getvalue()


def test_transparent_parts_are_black(tmp_path):
    alpha = np.full_like(GREY, 255)
    alpha[:5] = 0
    Image.fromarray(np.dstack([GREY, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png"), rgb(GREY * (alpha > 0)))


@pytest.mark.parametrize(("pages", "chosen"), [(3, [0, 1, 2]), (20, [2, 7, 12, 17])])
def test_a_tiff_loop_gives_evenly_spaced_pages(tmp_path, pages, chosen):
    first, *rest = (Image.new("L", (8, 8), page) for page in range(pages))
    first.save(tmp_path / "loop.tif", save_all=True, append_images=rest)
    assert [f.getpixel((0, 0))[0] for f in read_frames(tmp_path / "loop.tif")] == chosen


def test_a_tiff_thumbnail_is_no_frame(tmp_path):
    thumbnail = PICTURE.resize((4, 4))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    PICTURE.save(tmp_path / "a.tif", save_all=True, append_images=[thumbnail])
    assert np.array_equal(read(tmp_path / "a.tif"), rgb(GREY))


def test_a_box_blacks_out_every_pixel_that_it_touches(tmp_path):
    PICTURE.save(tmp_path / "a.png")
    expected = GREY.copy()
    expected[:3, 17:] = 0
    assert np.array_equal(read(tmp_path / "a.png", (0.5, 0, 1, 0.1)), rgb(expected))
    with pytest.raises(CurdnetError, match="fractions"):
        read(tmp_path / "a.png", (0, 0, 34, 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), (b"", "is empty"), (b"BMI,weight\n" * 20, "is not a PNG")],
)
def test_a_file_that_is_no_image_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    assert not is_image(tmp_path / "a.png")
    with pytest.raises(CurdnetError, match=rf"a\.png {message}"):
        read_frames(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
@given(kept=st.floats(0, 0.9))
def test_a_file_that_was_cut_short_is_refused(tmp_path_factory, suffix, kept):
    PICTURE.save(path := tmp_path_factory.getbasetemp() / f"cut.{suffix}")
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(CurdnetError, match=path.name):
        read_frames(path)


@pytest.mark.parametrize("side", [5001, 12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    PICTURE.save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(CurdnetError, match=r"huge\.png has .* limit is 25,000,000"):
        read_frames(path)


def test_too_many_pages_are_refused(tmp_path):
    tags = {256: 1, 257: 1, 258: 8, 262: 1, 273: 0, 279: 1}
    page = struct.pack("<H", len(tags))
    page += b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    links = [8 + (len(page) + 4) * n for n in range(1, MAX_FRAMES + 1)] + [0]
    pages = b"".join(page + struct.pack("<I", link) for link in links)
    (tmp_path / "long.tif").write_bytes(b"II*\0\x08\0\0\0" + pages)
    with pytest.raises(CurdnetError, match=r"long\.tif has more frames than the limit of 5,000"):
        read_frames(tmp_path / "long.tif")


@pytest.mark.parametrize(("name", "size"), [("a.tif", MAX_FILE_BYTES), ("a.png", 256 << 20)])
def test_too_large_a_file_is_refused(tmp_path, name, size):
    PICTURE.save(tmp_path / name)
    os.truncate(tmp_path / name, size + 1)
    with pytest.raises(CurdnetError, match=f"{name} takes {size + 1:,} bytes"):
        read_frames(tmp_path / name)


def test_an_animated_png_is_not_cut_to_one_frame(tmp_path):
    PICTURE.save(tmp_path / "a.png", save_all=True, append_images=[PICTURE.rotate(180)])
    with pytest.raises(CurdnetError, match="animated PNG"):
        read_frames(tmp_path / "a.png")


def test_a_folder_gives_its_images_and_keeps_broken_ones(tmp_path):
    PICTURE.save(tmp_path / "b.PNG")
    write_dicom(tmp_path / "series" / "IM0001", GREY)
    write_dicom_report(tmp_path / "series" / "report.dcm")
    (tmp_path / "series" / "up").symlink_to(tmp_path)
    for name in ("a-broken.jpg", "._b.PNG", "notes.txt", "Thumbs.db"):
        (tmp_path / name).write_text("no image")
    found = [path.relative_to(tmp_path).as_posix() for path in gather_exam([tmp_path]).images]
    assert found == ["a-broken.jpg", "b.PNG", "series/IM0001"]


def test_a_folder_holds_from_one_image_up_to_the_limit(tmp_path):
    with pytest.raises(CurdnetError, match="holds no"):
        gather_exam([tmp_path])
    for number in range(MAX_IMAGES_PER_CASE):
        PICTURE.save(tmp_path / f"{number}.bmp")
    assert len(gather_exam([tmp_path]).images) == MAX_IMAGES_PER_CASE
    PICTURE.save(tmp_path / "one more.bmp")
    with pytest.raises(CurdnetError, match="more images than the limit of 200"):
        gather_exam([tmp_path])


def test_importing_the_reader_stays_light():
    code = "import sys, curdnet_cli.imaging.images; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydicom", "pandas", "torch"} & set(modules)
