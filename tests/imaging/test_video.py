import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.exam import checked_frames, gather_exam, without_unreadable
from curdnet_cli.imaging.images import frame_count, frames_per_second, read_frame, sweep_frames
from tests.dicom_files import dicom_dataset, save, write_dicom

H264 = Path(__file__).with_name("loop.h264")  # LOOP, as x264 encodes it
LOOP = [np.full((48, 64, 3), 20 * number, np.uint8) for number in range(12)]


def write_video(path, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, (64, 48))
    for frame in LOOP:
        writer.write(frame)
    writer.release()
    return path


def in_dicom(path, stream):
    dataset = dicom_dataset(LOOP, FrameTime=100, PhotometricInterpretation="YBR_PARTIAL_420")
    dataset.PixelData = encapsulate([stream], fragments_per_frame=2, has_bot=False)
    dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    return save(path, dataset)


WRITERS = {
    "mp4": lambda folder: write_video(folder / "a.mp4", "mp4v"),
    "avi": lambda folder: write_video(folder / "a.avi", "MJPG"),
    "h264-in-dicom": lambda folder: in_dicom(folder / "a", H264.read_bytes()),
    "mp4-in-dicom": lambda folder: in_dicom(folder / "a", WRITERS["mp4"](folder).read_bytes()),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_video_is_a_loop(tmp_path, form):
    (path,) = gather_exam([WRITERS[form](tmp_path)]).images
    assert (frame_count(path), frames_per_second(path)) == (12, 10)
    frames = [*sweep_frames(path), *((index, read_frame(path, index)) for index in (9, 0, 11))]
    assert [index for index, _ in frames] == [1, 4, 7, 10, 9, 0, 11]
    assert all(np.abs(np.asarray(frame, int) - 20 * index).max() <= 6 for index, frame in frames)


def readable(*paths):
    found = {path: checked_frames(path, None) for path in paths}
    errors = {path: one for path, one in found.items() if isinstance(one, CurdnetError)}
    return without_unreadable(gather_exam(paths), errors)


@pytest.mark.parametrize("form", WRITERS)
def test_a_video_that_was_cut_short_costs_only_itself(tmp_path, form):
    path, still = WRITERS[form](tmp_path), write_dicom(tmp_path / "still", LOOP[3])
    os.truncate(path, int(0.75 * path.stat().st_size))
    exam = readable(path, still)
    assert (exam.images, exam.unreadable) == ((still,), (path,))
    assert [notice.code for notice in exam.notices] == ["unreadable_image"]
    with pytest.raises(CurdnetError, match="cannot be read"):
        readable(path)


def test_a_mistyped_path_is_still_an_error(tmp_path):
    with pytest.raises(CurdnetError, match="does not exist"):
        readable(write_dicom(tmp_path / "a", LOOP[3]), tmp_path / "b.png")
