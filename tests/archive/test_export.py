import io
import shutil
import zipfile

from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage.files import file_digest
from tests.served_room import refusal


def test_the_export_is_read_by_index_dataset(api, cli, dataset, tmp_path):
    assert refusal(api.get("/api/export")) == (409, "nothing_to_export")
    expected = {}
    for number, case in enumerate(dataset.cases[:12]):
        images = [tmp_path / f"scan; {at}.png" for at in range(len(case.images))]
        for source, image in zip(case.images, images, strict=True):
            shutil.copy(source, image)
        report = f'=A cyst, "simple", number {number}.\nNo stones.'
        signed = api.sign(api.draft(images), report, organ=case.organ)
        expected[signed["id"]] = (case.organ, report, sorted(map(file_digest, images)))
    api.save(api.draft(images), report="Never signed.")

    folder = tmp_path / "export"
    exported = cli.json("export-archive", folder, "--archive", tmp_path / "archive")
    assert exported["cases"] == 12
    cli("index-dataset", exported["table"], "--run", tmp_path / "run")
    indexed = read_dataset(Run(tmp_path / "run")).cases
    assert {c.id: (c.organ, c.report, sorted(c.image_digests)) for c in indexed} == expected

    with zipfile.ZipFile(io.BytesIO(api.get("/api/export").content)) as zipped:
        assert {name: zipped.read(name) for name in zipped.namelist()} == {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")
        }
    assert "already exists" in cli.error(
        "export-archive", folder, "--archive", tmp_path / "archive"
    )
    assert "no archive" in cli.error("export-archive", tmp_path / "new", "--archive", folder)
